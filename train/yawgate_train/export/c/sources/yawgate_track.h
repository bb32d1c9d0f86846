/* Part of yawgate.c: the state of one head, as in Python's tracking/track.py. */

typedef struct {
    prediction head;
    descriptor appearance;
} detection;

static void init_detection(detection *found, const view *image, const prediction *head) {
    found->head = *head;
    compute_descriptor(image, head->box, &found->appearance);
}

/* What the tracker and the gate share about one id. */
typedef struct {
    int is_occluded, unverified_count, is_revoked;
} id_lease;

/* A track that may be the reflection of `source`, which is null once that track has ended. */
typedef struct {
    int is_active, is_proven;
    const struct track *source;
    float start_x, source_start_x;
    double deadline;
} mirror_pair;

typedef struct track {
    int id; /* 0 while the track is tentative */
    prediction head;
    square box;
    descriptor appearance, stable_appearance;
    float stable_yaw, mean_size, mean_speed, velocity_x, velocity_y;
    double start_time, observed_time, visible_time;
    int is_lost, is_static, is_in_background, was_occluded, was_exposed, moved_count;
    int is_visible; /* in the frame being processed */
    confirmation confirmation;
    id_lease lease;
    mirror_pair mirror;
    skip_check skip_check;
    angle_filter yaw, pitch, roll;
} track;

static void init_track(track *t, const detection *found, double time) {
    memset(t, 0, sizeof *t);
    t->head = found->head, t->box = found->head.box;
    t->appearance = t->stable_appearance = found->appearance;
    t->stable_yaw = found->head.yaw, t->mean_size = t->box.size,
    t->mean_speed = YAWGATE_INITIAL_SPEED;
    t->start_time = t->observed_time = t->visible_time = time;
    t->confirmation = create_confirmation(&found->head);
    t->yaw = create_angle_filter(found->head.yaw);
    t->pitch = create_angle_filter(found->head.pitch);
    t->roll = create_angle_filter(found->head.roll);
}

/* The box at `time`, at constant velocity. */
static NO_INLINE square predict_box(const track *t, double time) {
    const float elapsed =
        minimum((float)(time - t->observed_time), (float)YAWGATE_MAX_EXTRAPOLATION_S);
    return (square){t->box.x + t->velocity_x * elapsed, t->box.y + t->velocity_y * elapsed,
                    t->box.size};
}

static float move_on_grid(float from, float to, float step) {
    return rintf(YAWGATE_BOX_STEPS_PER_PIXEL * (from + step * (to - from))) /
           YAWGATE_BOX_STEPS_PER_PIXEL;
}

static void update_track_box(track *t, square box, double elapsed) {
    const int is_steady = elapsed >= YAWGATE_MAX_SKIP_S || !t->yaw.is_turning;
    const int is_still = is_steady && hypotf(t->velocity_x, t->velocity_y) <
                                          YAWGATE_MAX_STANDING_SPEED * t->box.size;
    const float distance = compute_distance(t->box, box), seconds = (float)elapsed;
    if (distance < (is_still ? YAWGATE_BOX_JITTER : YAWGATE_BOX_JITTER / 3)) {
        t->velocity_x = t->velocity_y = 0; /* the box stays, so that resampling adds no jitter */
        return;
    }
    /* Small corrections overshoot, and a box that took them whole would oscillate. */
    const float step = distance < YAWGATE_BOX_JITTER ? 0.5f : 1;
    box = (square){move_on_grid(t->box.x, box.x, step), move_on_grid(t->box.y, box.y, step),
                   move_on_grid(t->box.size, box.size, step)};
    if (seconds > 0) {
        const float gain = minimum(YAWGATE_MAX_VELOCITY_GAIN, YAWGATE_VELOCITY_RATE_HZ * seconds);
        t->velocity_x +=
            gain * ((get_center_x(box) - get_center_x(t->box)) / seconds - t->velocity_x);
        t->velocity_y +=
            gain * ((get_center_y(box) - get_center_y(t->box)) / seconds - t->velocity_y);
    }
    t->box = box;
}

/* Takes the associated detection, whose appearance is at `distance` from the track's. */
static void update_track(track *t, const view *image, const detection *found, float distance,
                         double time) {
    const double elapsed = time - t->observed_time;
    const prediction head = t->head = found->head;
    update_track_box(t, head.box, elapsed);
    if (distance < YAWGATE_MAX_STABLE_DISTANCE)
        t->stable_appearance = t->appearance, t->stable_yaw = head.yaw;
    const float gain = compute_decay_gain(elapsed, YAWGATE_APPEARANCE_TIME_CONSTANT_S);
    for (int i = 0; i < DESCRIPTOR_SIZE; i++)
        t->appearance.cells[i] += gain * (found->appearance.cells[i] - t->appearance.cells[i]);
    t->mean_size += gain * (t->box.size - t->mean_size);
    const float speed = hypotf(t->velocity_x, t->velocity_y) / t->box.size;
    t->mean_speed +=
        compute_decay_gain(elapsed, YAWGATE_SPEED_TIME_CONSTANT_S) * (speed - t->mean_speed);
    update_angle_filter(&t->yaw, head.yaw, (float)elapsed, head.spread);
    update_angle_filter(&t->pitch, head.pitch, (float)elapsed, head.spread);
    update_angle_filter(&t->roll, head.roll, (float)elapsed, head.spread);
    t->observed_time = time;
    t->is_lost = t->was_occluded = t->was_exposed = t->lease.is_occluded = 0;
    init_skip_check(&t->skip_check, image, t->box);
}

/* The smoothed pose, extrapolated from the last observation to `time`. */
static prediction get_smoothed_pose(const track *t, double time) {
    prediction head = t->head;
    head.box = predict_box(t, time);
    head.yaw = extrapolate_angle(&t->yaw, (float)(time - t->observed_time));
    head.pitch = t->pitch.angle, head.roll = t->roll.angle;
    return head;
}
