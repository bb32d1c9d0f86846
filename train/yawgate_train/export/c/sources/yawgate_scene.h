/* Part of yawgate.c: the steps that each frame goes through, as in Python's tracking/scene.py. */

typedef struct {
    float min_size;
    track_pool pool;
    background_model background;
    detector detector;
    reference_frame reference;
    double keyframe_time, check_time;
    detection detections[DETECTION_CAPACITY]; /* a workspace, too large for the stack */
} scene;

static void start_scene(scene *s, const view *image, double time) {
    clear_pool(&s->pool);
    s->keyframe_time = s->check_time = NEVER;
    init_background(&s->background, image);
    init_detector(&s->detector, &s->background);
    set_reference(&s->reference, image, time);
}

static double get_keyframe_interval(const track_list *tracks) {
    int is_turning = 0;
    for (int i = 0; i < tracks->count; i++) is_turning |= tracks->items[i]->yaw.is_turning;
    const int is_busy = tracks->count >= YAWGATE_MIN_CROWD_TRACKS || (tracks->count && !is_turning);
    return is_busy ? YAWGATE_BUSY_INTERVAL_S : YAWGATE_IDLE_INTERVAL_S;
}

/* Lists the tracks that need no inference on this frame as `visible`, and the others as
 * `candidates`. Those of them that get inference at their predicted box are `searched`. */
static void plan_inference(scene *s, const view *image, double time, int is_keyframe,
                           track_list *visible, track_list *candidates, track_list *searched) {
    end_expired_tracks(&s->pool, time);
    visible->count = candidates->count = searched->count = 0;
    for (int i = 0; i < s->pool.tracks.count; i++) {
        track *t = s->pool.tracks.items[i];
        t->is_visible = can_skip(&t->skip_check, image, predict_box(t, time),
                                 time - t->observed_time, is_keyframe);
        append_track(t->is_visible ? visible : candidates, t);
        if (t->is_visible) {
            t->visible_time = time;
            continue;
        }
        t->skip_check.count = 0;
        if (!t->is_lost || is_keyframe) append_track(searched, t);
    }
}

/* Whether a lone visitor is all there is, so that the motion check can wait. */
static int can_defer_check(const scene *s, double time) {
    const track *t = s->pool.tracks.items[0];
    return s->pool.tracks.count == 1 && time - s->check_time < YAWGATE_MAX_SKIP_S && t->id &&
           !t->is_lost && !t->is_static;
}

/* Updates the background. Returns `mask` with the cells of the people at `heads`, or null. */
static const uint8_t *check_motion(scene *s, const view *image, const box_list *heads, double time,
                                   uint8_t *mask) {
    memset(mask, 0, MAX_GRID_CELLS);
    for (int i = 0; i < heads->count; i++) {
        fill_mask(&s->background, mask, get_hair_region(heads->boxes[i]), 1);
        fill_mask(&s->background, mask, get_body_region(heads->boxes[i]), 1);
    }
    const uint8_t *people = heads->count ? mask : NULL;
    if (update_background(&s->background, image, people, time - s->check_time)) {
        int has_static_track = 0;
        s->detector.full_frame_count = 0;
        for (int i = 0; i < s->pool.tracks.count; i++) {
            track *t = s->pool.tracks.items[i];
            t->was_occluded |= t->is_lost; /* the change may be someone close to the lens */
            has_static_track |= t->is_static;
        }
        if (has_static_track || is_reference_dark(&s->reference))
            set_reference(&s->reference, image, time);
    }
    s->check_time = time;
    return people;
}

/* Writes the verified heads other than `known`, and returns the count. */
static NO_INLINE int detect_heads(scene *s, inference_context *context, double time,
                                  const box_list *known, const uint8_t *people, detection *found) {
    proposal proposals[MAX_CANDIDATES];
    prediction heads[MAX_CANDIDATES];
    int count = propose_new_heads(&s->detector, &s->background, context, time, known, people,
                                  s->min_size, proposals);
    int kept_count = 0;
    for (int i = 0; i < count; i++)
        if (has_room(&s->pool, proposals[i].box)) proposals[kept_count++] = proposals[i];
    count = verify_proposals(context, proposals, kept_count, known->boxes, known->count,
                             s->min_size, heads);
    for (int i = 0; i < count; i++) init_detection(&found[i], &context->image, &heads[i]);
    return count;
}

static void continue_track(inference_context *context, const match *m, double time) {
    track *t = m->track;
    if (t->is_lost || time - t->visible_time > YAWGATE_MAX_DROPOUT_S)
        t->lease.unverified_count += m->distance > YAWGATE_VERIFIED_APPEARANCE_DISTANCE;
    if (!is_confirmed(&t->confirmation))
        update_confirmation(&t->confirmation, context, &m->detection->head,
                            time - t->observed_time);
    update_track(t, &context->image, m->detection, m->distance, time);
}

/* Starts a track for `found`, unless it is a `visible` track's head or there is no room. */
static void start_track(scene *s, const view *image, const detection *found, double time,
                        track_list *visible) {
    const square box = found->head.box;
    for (int i = 0; i < visible->count; i++)
        if (is_same_head(box, visible->items[i]->box)) return;
    if (box.size < s->min_size || !has_room(&s->pool, box)) return;
    track *t = s->pool.tracks.items[s->pool.tracks.count++];
    init_track(t, found, time);
    t->is_static = t->is_in_background = reference_shows_head(&s->reference, image, box);
    append_track(visible, t);
}

static void update_static_tracks(scene *s, const view *image, double time) {
    int is_idle = 1;
    for (int i = 0; i < s->pool.tracks.count; i++) {
        track *t = s->pool.tracks.items[i];
        if (t->is_visible && t->is_static) {
            t->moved_count =
                reference_shows_head(&s->reference, image, t->box) ? 0 : t->moved_count + 1;
            t->is_static = t->moved_count < YAWGATE_MIN_MOVED_CHECKS;
        }
        is_idle &= t->is_static && !t->is_lost && !t->moved_count;
    }
    if (time - s->reference.time > YAWGATE_REFERENCE_MAX_AGE_S && is_idle &&
        !count_mask_cells(&s->background, s->background.foreground, NULL))
        set_reference(&s->reference, image, time);
}

/* Runs inference and detection, and appends the tracks that they show to `visible`. */
static NO_INLINE void observe_frame(scene *s, inference_context *context, double time,
                                    int is_check_due, const track_list *candidates,
                                    const track_list *searched, track_list *visible) {
    const view *image = &context->image;
    box_list known = {.count = 0}, occluders = {.count = 0};
    for (int i = 0; i < visible->count; i++)
        append_box(&known, predict_box(visible->items[i], time));
    for (int i = 0; i < s->pool.tracks.count; i++)
        if (!s->pool.tracks.items[i]->is_lost)
            append_box(&occluders, predict_box(s->pool.tracks.items[i], time));
    uint8_t mask[MAX_GRID_CELLS];
    const uint8_t *people = is_check_due ? check_motion(s, image, &occluders, time, mask) : NULL;

    const int followed_count =
        follow_tracks(&s->background, context, searched, &known, time, s->detections);
    int found_count = 0;
    match matches[TRACK_CAPACITY];
    detection *found = s->detections + followed_count;
    int match_count =
        associate(candidates, s->detections, followed_count, time, &occluders, matches);
    if (is_check_due) {
        for (int i = 0; i < match_count; i++) append_box(&known, matches[i].detection->head.box);
        found_count = detect_heads(s, context, time, &known, people, found);
    }
    if (found_count)
        match_count = associate(candidates, s->detections, followed_count + found_count, time,
                                &occluders, matches);

    for (int i = 0; i < match_count; i++) {
        continue_track(context, &matches[i], time);
        append_track(visible, matches[i].track);
    }
    for (int i = 0; i < found_count; i++) start_track(s, image, &found[i], time, visible);
    for (int i = 0; i < visible->count; i++)
        visible->items[i]->is_visible = 1, visible->items[i]->visible_time = time;
    mark_lost_tracks(&s->pool, &s->background, image, visible, time);
    if (is_check_due) update_static_tracks(s, image, time);
}

/* Lists the confirmed tracks that the frame shows. */
static void update_scene(scene *s, inference_context *context, double time, track_list *confirmed) {
    const int is_keyframe = time - s->keyframe_time >= get_keyframe_interval(&s->pool.tracks);
    track_list visible, candidates, searched;
    plan_inference(s, &context->image, time, is_keyframe, &visible, &candidates, &searched);
    const int needs_inference = is_keyframe || searched.count;
    if (is_keyframe) s->keyframe_time = time;
    if (needs_inference)
        observe_frame(s, context, time, is_keyframe && !can_defer_check(s, time), &candidates,
                      &searched, &visible);
    confirmed->count = 0;
    for (int i = 0; i < visible.count; i++) {
        track *t = visible.items[i];
        if (t->id || (needs_inference && is_ready(&s->pool, &context->image, t, &visible, time)))
            append_track(confirmed, t);
    }
}
