/* Part of yawgate.c: one visitor, from `arrived` to `left`, as in Python's gate/visit.py. */

/* A visit outlasts its track for a moment. A frame may end all of them, and then start as many. */
enum { VISIT_CAPACITY = 3 * YAWGATE_MAX_TRACKS, EVENT_CAPACITY = 4 * VISIT_CAPACITY };

typedef struct {
    yawgate_event items[EVENT_CAPACITY];
    int count;
} event_list;

typedef struct {
    int id, is_facing, has_faced, was_sweeping, unverified_count;
    yawgate_head head;
    double arrival_time, last_seen_time, last_accepted_time, longest_run;
    double run_start;     /* of the current run of confident poses within the limits, or NaN */
    float closest_yaw[2]; /* among the low-confidence poses, and the confident ones; NaN if none */
    pose_window window;
    rejection_analysis rejection;
} visit;

static NO_INLINE yawgate_event *add_event(event_list *events, const visit *v,
                                          yawgate_event_type type, double time) {
    yawgate_event *event = &events->items[events->count++];
    *event = (yawgate_event){.type = type, .id = v->id, .time = time, .head = v->head};
    return event;
}

static void start_visit(visit *v, const yawgate_tracked_head *head, const id_lease *lease,
                        double time, event_list *events) {
    *v = (visit){.id = head->id,
                 .unverified_count = lease->unverified_count,
                 .head = head->head,
                 .arrival_time = time,
                 .last_seen_time = time,
                 .last_accepted_time = NEVER,
                 .run_start = (double)NAN,
                 .closest_yaw = {NAN, NAN},
                 .rejection.required_angles = {INFINITY, INFINITY, INFINITY}};
    add_event(events, v, YAWGATE_ARRIVED, time);
}

static void turn_away(visit *v, double time, event_list *events) {
    if (v->is_facing) add_event(events, v, YAWGATE_TURNED_AWAY, time);
    v->is_facing = 0, v->run_start = (double)NAN;
}

/* Requires a whole new dwell, since the head was not observed continuously. */
static void interrupt_visit(visit *v, double time, event_list *events) {
    v->window.count = 0;
    turn_away(v, time, events);
}

static void extend_run(visit *v, double time, const yawgate_limits *limits, event_list *events) {
    v->last_accepted_time = time;
    if (isnan(v->run_start)) v->run_start = time;
    const double duration = time - v->run_start;
    const int sweeping = !v->is_facing && is_sweeping(&v->window, v->run_start);
    if (duration >= v->longest_run) v->longest_run = duration, v->was_sweeping = sweeping;
    if (v->is_facing || duration < limits->dwell || sweeping) return;
    v->is_facing = v->has_faced = 1;
    add_event(events, v, YAWGATE_FACING, time);
}

static float compute_excess(float yaw, float pitch, const yawgate_limits *limits) {
    return maximum(fabsf(yaw) - limits->max_yaw, fabsf(pitch) - limits->max_pitch);
}

/* Whether the limits apply to the head's door angles, and not to the camera's. */
static int uses_door_angles(const yawgate_head *head, const yawgate_limits *limits) {
    if (isnan(head->door_yaw) || limits->facing == YAWGATE_FROM_CAMERA) return 0;
    return limits->facing == YAWGATE_FROM_DOOR ||
           compute_excess(head->door_yaw, head->door_pitch, limits) <=
               compute_excess(head->yaw, head->pitch, limits);
}

/* Takes a frame that shows this visitor. */
static void observe_visit(visit *v, const yawgate_head *head, const id_lease *lease, double time,
                          const yawgate_limits *limits, event_list *events) {
    double elapsed = time - v->last_seen_time;
    if (lease->unverified_count != v->unverified_count) {
        v->unverified_count = lease->unverified_count;
        interrupt_visit(v, time, events);
    }
    if (elapsed > YAWGATE_VISIT_TIMEOUT_S) /* time without frames is no dwell */
        v->run_start = (double)NAN, v->window.count = 0, elapsed = 0;
    v->head = *head, v->last_seen_time = time;

    const int is_door = uses_door_angles(head, limits);
    const float yaw = is_door ? head->door_yaw : head->yaw,
                pitch = is_door ? head->door_pitch : head->pitch;
    const float tolerance = v->is_facing ? YAWGATE_HYSTERESIS_DEG : 0;
    const int is_within =
        fabsf(yaw) <= limits->max_yaw + tolerance && fabsf(pitch) <= limits->max_pitch + tolerance;
    const float spread = head->score >= limits->min_score ? head->spread : INFINITY;
    const int is_confident = spread <= limits->max_spread;
    if (!(fabsf(yaw) >= fabsf(v->closest_yaw[is_confident]))) v->closest_yaw[is_confident] = yaw;
    const pose_sample sample = {time, head->yaw, {fabsf(yaw), fabsf(pitch), spread}};
    const int is_window_full = add_to_window(&v->window, sample, limits->dwell);
    if (!v->has_faced) {
        add_rejected_sample(&v->rejection, &sample, (float)elapsed, limits);
        if (is_window_full) add_rejected_window(&v->rejection, &v->window, limits);
    }

    if (is_within && is_confident)
        extend_run(v, time, limits, events);
    else if (is_confident || !v->is_facing ||
             time - v->last_accepted_time > YAWGATE_DROPOUT_TOLERANCE_S)
        turn_away(v, time, events);
}

static NO_INLINE void end_visit(visit *v, double time, const yawgate_limits *limits,
                                event_list *events) {
    turn_away(v, time, events);
    yawgate_visit *summary = &add_event(events, v, YAWGATE_LEFT, time)->visit;
    *summary = (yawgate_visit){.faced = v->has_faced,
                               .seconds = (float)(v->last_seen_time - v->arrival_time),
                               .closest_yaw = v->closest_yaw[!isnan(v->closest_yaw[1])],
                               .longest_dwell = (float)v->longest_run,
                               .required_angle = NAN};
    if (!v->has_faced) explain_rejection(&v->rejection, v->was_sweeping, limits, summary);
}
