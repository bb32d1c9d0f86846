/* Part of yawgate.c: assigns detections to tracks, as in Python's tracking/association.py. */

/* The limit holds inside the regions, and again outside them. */
enum {
    TRACK_CAPACITY = 2 * YAWGATE_MAX_TRACKS,
    DETECTION_CAPACITY = TRACK_CAPACITY + MAX_CANDIDATES
};

typedef struct {
    square boxes[TRACK_CAPACITY];
    int count;
} box_list;

typedef struct {
    track *items[TRACK_CAPACITY];
    int count;
} track_list;

static void append_track(track_list *list, track *t) { list->items[list->count++] = t; }
static void append_box(box_list *list, square box) { list->boxes[list->count++] = box; }

typedef struct {
    track *track;
    const detection *detection; /* null if none is admissible */
    float cost, distance;
} match;

/* The region that a head may fill with its hair. */
static yawgate_box get_hair_region(square head) {
    return scale_region(head, (yawgate_box)YAWGATE_HAIR_REGION);
}

/* Whether `head` touches one of the other heads, or the body under it. */
static NO_INLINE int is_occluded(square head, const box_list *others) {
    for (const square *other = others->boxes; other < others->boxes + others->count; other++)
        if (!is_same_head(head, *other) &&
            (compute_intersection(to_box(head), get_hair_region(*other)) > 0 ||
             compute_intersection(to_box(head), get_body_region(*other)) > 0))
            return 1;
    return 0;
}

static float compute_center_distance(square a, square b) {
    return hypotf(get_center_x(a) - get_center_x(b), get_center_y(a) - get_center_y(b));
}

static NO_INLINE float compute_motion_cost(const track *t, square box, double time, int is_missing,
                                           float size_tolerance) {
    const float elapsed = (float)(time - t->observed_time);
    const square predicted = predict_box(t, time);
    const float offset_if_stopped =
        compute_center_distance(box, t->box) +
        YAWGATE_STOP_PENALTY * compute_center_distance(t->box, predicted);
    const float offset =
        minimum(compute_center_distance(box, predicted), offset_if_stopped) / t->mean_size;
    const float over_mean = logf(box.size / t->mean_size), over_last = logf(box.size / t->box.size);
    float growth = fabsf(over_last) < fabsf(over_mean) ? over_last : over_mean;
    growth -= clamp(growth, 0, YAWGATE_GROWTH_RATE * elapsed);
    if (!is_missing)
        return squared(offset / (YAWGATE_POSITION_TOLERANCE + YAWGATE_MAX_SPEED * elapsed)) +
               squared(growth / size_tolerance);
    return squared(offset / YAWGATE_LOST_POSITION_TOLERANCE) + squared(growth / size_tolerance) +
           squared(t->mean_speed * elapsed / YAWGATE_MAX_HIDDEN_TRAVEL);
}

/* Whether `box` is where a standing visitor's occluded head would be. */
static int may_reappear(const track *t, square box, double time) {
    return t->lease.is_occluded && t->mean_speed < YAWGATE_WALKING_SPEED &&
           compute_motion_cost(t, box, time, 1, YAWGATE_LOST_SIZE_TOLERANCE) < 1;
}

static float get_missing_tolerance(const track *t, const prediction *head,
                                   const box_list *occluders) {
    if (!t->lease.is_occluded) return YAWGATE_VERIFIED_APPEARANCE_DISTANCE;
    if (!(t->was_occluded && is_occluded(head->box, occluders)))
        return YAWGATE_STANDING_APPEARANCE_TOLERANCE;
    const float turn = wrap_angle(head->yaw - t->stable_yaw);
    const float change = minimum(1, squared(t->mean_speed / YAWGATE_WALKING_SPEED) +
                                        squared(turn / YAWGATE_TURN_DEG));
    return (1 - change) * YAWGATE_STANDING_APPEARANCE_TOLERANCE +
           change * YAWGATE_WALKING_APPEARANCE_TOLERANCE;
}

/* The cheapest match of a track among the detections that are not taken. */
static NO_INLINE match find_best_match(track *t, const detection *detections,
                                       const uint8_t *is_taken, int count, double time,
                                       const box_list *occluders, int is_lone) {
    const double max_dropout =
        t->was_occluded || t->was_exposed ? YAWGATE_MAX_DROPOUT_S : YAWGATE_MAX_LONE_DROPOUT_S;
    const int is_missing = t->is_lost && time - t->visible_time > max_dropout;
    const float size_tolerance = is_missing ? YAWGATE_LOST_SIZE_TOLERANCE
                                 : is_lone  ? YAWGATE_LONE_SIZE_TOLERANCE
                                            : YAWGATE_ASSOCIATION_SIZE_TOLERANCE;
    match best = {t, NULL, 1, 0};
    for (int i = 0; i < count; i++) {
        const detection *found = &detections[i];
        float cost =
            is_taken[i] ? 1
                        : compute_motion_cost(t, found->head.box, time, is_missing, size_tolerance);
        if (cost >= 1) continue;
        float distance = compute_appearance_distance(&t->appearance, &found->appearance);
        float tolerance = YAWGATE_APPEARANCE_TOLERANCE;
        if (is_missing) {
            distance = minimum(
                distance, compute_appearance_distance(&t->stable_appearance, &found->appearance));
            tolerance = get_missing_tolerance(t, &found->head, occluders);
        }
        cost += squared(distance / tolerance);
        if (cost < best.cost) best = (match){t, found, cost, distance};
    }
    /* A tentative track may be a duplicate, and must not take a visitor's head. */
    best.cost = best.detection ? best.cost + (float)!t->id : INFINITY;
    return best;
}

/* Writes the matches greedily, by lowest cost, and returns the count. No two are on one head. */
static NO_INLINE int associate(const track_list *tracks, const detection *detections, int count,
                               double time, const box_list *occluders, match *matches) {
    const int is_lone = tracks->count == 1 && occluders->count <= 1;
    uint8_t is_taken[DETECTION_CAPACITY] = {0};
    for (int i = 0; i < tracks->count; i++)
        matches[i] = find_best_match(tracks->items[i], detections, is_taken, count, time, occluders,
                                     is_lone);
    int match_count = 0;
    for (; match_count < tracks->count; match_count++) {
        match *pending = matches + match_count, *end = matches + tracks->count, *best = pending;
        for (match *m = pending; m < end; m++)
            if (m->cost < best->cost) best = m;
        const match chosen = *best;
        if (!chosen.detection) break;
        *best = *pending, *pending = chosen;
        for (int i = 0; i < count; i++)
            if (is_same_head(detections[i].head.box, chosen.detection->head.box)) is_taken[i] = 1;
        for (match *m = pending + 1; m < end; m++)
            if (m->detection && is_taken[m->detection - detections])
                *m = find_best_match(m->track, detections, is_taken, count, time, occluders,
                                     is_lone);
    }
    return match_count;
}
