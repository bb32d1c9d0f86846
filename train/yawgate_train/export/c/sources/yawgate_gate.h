/* Part of yawgate.c: turns tracked heads into visits and events, as in Python's gate/gate.py. */

typedef struct {
    yawgate_limits limits;
    visit visits[VISIT_CAPACITY];
    int visit_count;
    event_list events;
} gate;

/* The lease of the track with this id, or null if that track has ended. */
static NO_INLINE id_lease *find_lease(const track_list *tracks, int id) {
    for (int i = 0; i < tracks->count; i++)
        if (tracks->items[i]->id == id) return &tracks->items[i]->lease;
    return NULL;
}

static int is_visitor_occluded(const visit *v, const track_list *tracks) {
    const id_lease *lease = find_lease(tracks, v->id);
    return lease && lease->is_occluded;
}

static void remove_visit(gate *g, visit *v, const track_list *tracks, double time) {
    id_lease *lease = find_lease(tracks, v->id);
    if (lease) lease->is_revoked = 1;
    end_visit(v, time, &g->limits, &g->events);
    memmove(v, v + 1, (size_t)(g->visits + --g->visit_count - v) * sizeof *v);
}

static void close_gate(gate *g, const track_list *tracks, double time) {
    while (g->visit_count) remove_visit(g, g->visits, tracks, time);
}

static int count_others(const gate *g, int id, const track_list *tracks, double time) {
    int count = 0;
    for (const visit *v = g->visits; v < g->visits + g->visit_count; v++)
        count += v->id != id && (time - v->last_seen_time <= YAWGATE_DROPOUT_TOLERANCE_S ||
                                 is_visitor_occluded(v, tracks));
    return count;
}

/* Appends the events of the next frame, and sets each head's `is_facing`. */
static void update_gate(gate *g, yawgate_tracked_head *heads, int head_count,
                        const track_list *tracks, double time) {
    for (yawgate_tracked_head *head = heads; head < heads + head_count; head++) {
        const id_lease *lease = find_lease(tracks, head->id);
        visit *v = g->visits, *end = v + g->visit_count;
        while (v < end && v->id != head->id) v++;
        if (head->is_static || v == g->visits + VISIT_CAPACITY) continue;
        if (v == end) start_visit(v, head, lease, time, &g->events), g->visit_count++;
        observe_visit(v, &head->head, lease, time, &g->limits, &g->events);
        head->is_facing = v->is_facing;
    }
    for (visit *v = g->visits; v < g->visits + g->visit_count;) {
        const double elapsed = time - v->last_seen_time;
        if (elapsed > YAWGATE_VISIT_TIMEOUT_S && !is_visitor_occluded(v, tracks)) {
            remove_visit(g, v, tracks, time);
            continue;
        }
        if (elapsed > YAWGATE_DROPOUT_TOLERANCE_S) interrupt_visit(v, time, &g->events);
        v++;
    }
    for (yawgate_event *event = g->events.items; event < g->events.items + g->events.count; event++)
        if (event->type == YAWGATE_FACING) event->others = count_others(g, event->id, tracks, time);
}
