/* Part of yawgate.c: the life cycle of tracks, as in Python's tracking/pool.py. */

typedef struct {
    regions regions;
    track storage[TRACK_CAPACITY];
    track_list tracks; /* oldest first. The items after `count` are the free storage. */
} track_pool;

static void clear_pool(track_pool *pool) {
    for (int i = 0; i < TRACK_CAPACITY; i++) pool->tracks.items[i] = &pool->storage[i];
    pool->tracks.count = 0;
}

static void end_track(track_pool *pool, int index) {
    track **items = pool->tracks.items, *ended = items[index];
    memmove(items + index, items + index + 1,
            (size_t)(--pool->tracks.count - index) * sizeof *items);
    items[pool->tracks.count] = ended;
    for (int i = 0; i < pool->tracks.count; i++)
        if (items[i]->mirror.source == ended) items[i]->mirror.source = NULL;
}

static int is_expired(const track *t, double time) {
    const double elapsed = time - t->visible_time;
    const double timeout =
        t->lease.is_occluded ? YAWGATE_OCCLUDED_TRACK_TIMEOUT_S : YAWGATE_LOST_TRACK_TIMEOUT_S;
    return elapsed > timeout || t->mean_speed * (float)elapsed > YAWGATE_MAX_HIDDEN_TRAVEL;
}

static void end_expired_tracks(track_pool *pool, double time) {
    for (int i = pool->tracks.count - 1; i >= 0; i--)
        if (pool->tracks.items[i]->is_lost && is_expired(pool->tracks.items[i], time))
            end_track(pool, i);
}

/* Whether a head in `box` can get a track. Static heads count as outside the regions. */
static NO_INLINE int has_room(const track_pool *pool, square box) {
    const int count = pool->tracks.count;
    if (count < YAWGATE_MAX_TRACKS || count == TRACK_CAPACITY) return count < TRACK_CAPACITY;
    int inside_count = 0;
    for (int i = 0; i < count; i++)
        inside_count += is_included(&pool->regions, pool->tracks.items[i]->box) &&
                        !pool->tracks.items[i]->is_static;
    return (is_included(&pool->regions, box) ? inside_count : count - inside_count) <
           YAWGATE_MAX_TRACKS;
}

static void mark_lost_tracks(track_pool *pool, const background_model *background,
                             const view *image, const track_list *visible, double time) {
    box_list occluders = {.count = 0};
    for (int i = 0; i < visible->count; i++) append_box(&occluders, visible->items[i]->box);
    for (int i = pool->tracks.count - 1; i >= 0; i--) {
        track *t = pool->tracks.items[i];
        if (t->is_visible) continue;
        const square box = predict_box(t, time);
        const int is_behind_person =
            is_known_head(box, occluders.boxes, occluders.count) || is_occluded(box, &occluders);
        t->is_lost = 1;
        t->was_occluded |= is_behind_person && !t->was_exposed;
        t->was_exposed |=
            t->is_in_background || compute_coverage(background, box, background->foreground) <
                                       YAWGATE_MIN_COVERED_FRACTION;
        t->lease.is_occluded = t->was_occluded || !t->was_exposed;
        /* Whoever enters next at the same edge is someone else. */
        if (!is_in_frame(image, box) || (is_behind_person && !t->id)) end_track(pool, i);
    }
}

/* Whether a tentative track may get an id. */
static int is_ready(const track_pool *pool, const view *image, track *t, const track_list *visible,
                    double time) {
    if (is_reflection(image, t, visible, time)) return 0;
    if (time - t->start_time < YAWGATE_REAPPEARANCE_DELAY_S)
        for (int i = 0; i < pool->tracks.count; i++)
            if (pool->tracks.items[i]->id && may_reappear(pool->tracks.items[i], t->box, time))
                return 0;
    const int is_cut =
        compute_overlap(to_box(t->box), get_bounds(image)) < YAWGATE_MIN_IN_FRAME_FRACTION;
    return is_confirmed(&t->confirmation) && !(is_cut && time == t->start_time);
}
