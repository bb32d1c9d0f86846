/* Part of yawgate.c: the calls of yawgate_door.h, with what Python's tracking/tracker.py adds to
 * the scene: timestamps, ids and regions. */

yawgate_door_config yawgate_door_default_config(int width, int height) {
    const yawgate_limits limits = {YAWGATE_GATE_MAX_YAW,    YAWGATE_GATE_MAX_PITCH,
                                   YAWGATE_GATE_DWELL_S,    YAWGATE_GATE_MIN_SCORE,
                                   YAWGATE_GATE_MAX_SPREAD, YAWGATE_FROM_DOOR};
    return (yawgate_door_config){.width = width,
                                 .height = height,
                                 .min_size = YAWGATE_FINDER_SMALLEST_HEAD,
                                 .limits = limits};
}

const char *yawgate_get_event_name(yawgate_event_type type) {
    static const char names[][12] = {"arrived", "facing", "turned_away", "left"};
    return (unsigned)type < (unsigned)COUNT_OF(names) ? names[type] : "";
}

const char *yawgate_get_blocked_by_name(yawgate_blocked_by reason) {
    static const char names[][9] = {"", "yaw", "pitch", "unsure", "sweeping", "dwell"};
    return (unsigned)reason < (unsigned)COUNT_OF(names) ? names[reason] : "";
}

struct yawgate_door {
    int is_valid; /* false after a failed yawgate_door_init */
    int width, height;
    yawgate_calibration calibration;
    const yawgate_engine *engine;
    void *scratch;
    view upright; /* only its size and orientation are used between frames */
    double time;  /* of the last frame; NEVER before a scene has started */
    int last_id, is_in_seconds, gap_count;
    scene scene;
    gate gate;
    yawgate_tracked_head heads[TRACK_CAPACITY];
    int head_count;
};

typedef char door_state_fits[sizeof(yawgate_door) <= YAWGATE_DOOR_STATE_BYTES ? 1 : -1];

static int is_in_range(float value, float upper_bound) {
    return value >= 0 && value <= upper_bound;
}

/* Returns NULL, or what is wrong. */
static const char *validate_config(const yawgate_door_config *config) {
    if (!config) return "config is a null pointer";
    const yawgate_limits *limits = &config->limits;
    if (!YAWGATE_CAN_FIND) return "a model without an encoder finds no heads";
    if (config->width < 1 || config->width > YAWGATE_DOOR_MAX_SIDE || config->height < 1 ||
        config->height > YAWGATE_DOOR_MAX_SIDE)
        return "width and height must be from 1 to " TO_STRING(YAWGATE_DOOR_MAX_SIDE) " pixels";
    if (!is_valid_min_size(config->min_size))
        return "min_size must be " TO_STRING(YAWGATE_READER_MIN_SIZE) " pixels or more";
#define CHECK_LIMIT(name, bound)                                                                   \
    if (!is_in_range((float)limits->name, bound))                                                  \
    return #name " must be from 0 to " TO_STRING(bound)
    CHECK_LIMIT(max_yaw, YAWGATE_MAX_YAW_BOUND);
    CHECK_LIMIT(max_pitch, YAWGATE_MAX_PITCH_BOUND);
    CHECK_LIMIT(dwell, YAWGATE_DWELL_BOUND);
    CHECK_LIMIT(min_score, YAWGATE_MIN_SCORE_BOUND);
    CHECK_LIMIT(max_spread, YAWGATE_MAX_SPREAD_BOUND);
#undef CHECK_LIMIT
    if ((unsigned)limits->facing > YAWGATE_FROM_EITHER) return "facing must be a yawgate_direction";
    if (config->engine && !(config->engine->run && config->engine->workspace))
        return "the engine needs run and workspace";
    if (config->calibration && !is_valid_rotation(config->calibration->rotate))
        return "the calibration's rotate must be 0, 90, 180 or 270";
    return NULL;
}

size_t yawgate_door_bytes(const yawgate_door_config *config) {
    if (validate_config(config)) return YAWGATE_DOOR_STATE_BYTES; /* yawgate_door_init says why */
    const int scale = get_base_scale(1, 1, config->min_size);
    return YAWGATE_DOOR_BYTES_AT_SCALE(config->width, config->height, scale);
}

const char *yawgate_door_init(yawgate_door *door, size_t bytes, const yawgate_door_config *config) {
    if (!door || (uintptr_t)door % sizeof(double))
        return "door is null, or not aligned for a double";
    const char *error = validate_config(config);
    if (bytes >= sizeof *door) memset(door, 0, sizeof *door);
    if (error) return error;
    const size_t used_bytes = yawgate_door_bytes(config);
    if (bytes < used_bytes) return "bytes is less than yawgate_door_bytes(config)";

    const int width = door->width = config->width, height = door->height = config->height;
    door->calibration = config->calibration ? *config->calibration : yawgate_built_in;
    door->engine = config->engine, door->time = NEVER, door->gate.limits = config->limits;
    scene *s = &door->scene;
    s->min_size = config->min_size;
    door->scratch = door + 1;
    s->reference.pixels = (uint8_t *)door + used_bytes - (size_t)width * (size_t)height;
    const yawgate_frame frame = {s->reference.pixels, width, height, (size_t)width};
    open_view(&frame, &door->calibration, &door->upright);
    const yawgate_box bounds = get_bounds(&door->upright);
    if (!copy_regions(&s->pool.regions.watched, config->roi, config->roi_count, bounds) ||
        !copy_regions(&s->pool.regions.ignored, config->ignore, config->ignore_count, bounds))
        return "roi and ignore take up to " TO_STRING(
            YAWGATE_DOOR_MAX_REGIONS) " boxes each, in pixels of the upright frame";
    door->is_valid = 1;
    return NULL;
}

/* False once several steps in a row are too long to be in seconds. */
static int check_time_unit(yawgate_door *door, double step) {
    if (door->is_in_seconds || !(step > 0) || isinf(step)) return 1;
    door->is_in_seconds = step < 1;
    door->gap_count = step > (double)YAWGATE_MIN_MILLISECOND_STEP
                          ? clamp_int(door->gap_count + 1, 0, INT16_MAX)
                          : 0;
    return door->gap_count <= YAWGATE_MAX_CONSECUTIVE_GAPS;
}

static void reset_tracker(yawgate_door *door) {
    door->scene.pool.tracks.count = door->head_count = 0;
    door->time = NEVER;
}

/* Gives ids to the `confirmed` tracks, and lists those in the regions by id. */
static void report_heads(yawgate_door *door, const track_list *confirmed, double time) {
    door->head_count = 0;
    for (int i = 0; i < confirmed->count; i++) {
        track *t = confirmed->items[i];
        if (!t->id || t->lease.is_revoked) {
            t->id = door->last_id = door->last_id % INT32_MAX + 1;
            t->lease = (id_lease){0, 0, 0};
        }
        const prediction pose = get_smoothed_pose(t, time);
        if (pose.box.size < door->scene.min_size ||
            !is_included(&door->scene.pool.regions, pose.box))
            continue;
        yawgate_tracked_head *slot = door->heads + door->head_count++;
        for (; slot > door->heads && slot[-1].id > t->id; slot--) *slot = slot[-1];
        *slot = (yawgate_tracked_head){t->id, 0, t->is_static,
                                       to_head(&door->upright, &door->calibration, &pose)};
    }
}

/* Fills in each event's `crop`, and returns the count. */
static int finish_events(yawgate_door *door, const yawgate_event **events) {
    event_list *list = &door->gate.events;
    for (yawgate_event *event = list->items; event < list->items + list->count; event++) {
        const yawgate_box box = event->head.box;
        const float margin = YAWGATE_CROP_MARGIN * box.w;
        const int left = round_within(box.x - margin, door->width),
                  top = round_within(box.y - margin, door->height);
        const int right = round_within(box.x + box.w + margin, door->width);
        const int bottom = round_within(box.y + box.h + margin, door->height);
        event->crop =
            (yawgate_box){(float)left, (float)top, (float)(right - left), (float)(bottom - top)};
    }
    *events = list->items;
    return list->count;
}

int yawgate_door_update(yawgate_door *door, const yawgate_frame *frame, double time,
                        const yawgate_event **events) {
    if (!YAWGATE_CAN_FIND || !door || !door->is_valid || !events) return YAWGATE_DOOR_BAD_FRAME;
    inference_context context = {.engine = door->engine, .scratch = door->scratch};
    if (!open_view(frame, &door->calibration, &context.image) || frame->width != door->width ||
        frame->height != door->height)
        return YAWGATE_DOOR_BAD_FRAME;
    const double step = time - door->time;
    if (!isfinite(time) || !check_time_unit(door, step)) return YAWGATE_DOOR_BAD_TIME;
    if (step > YAWGATE_MAX_FRAME_GAP_S) door->scene.pool.tracks.count = 0;
    if (step < 0 || isinf(door->time)) start_scene(&door->scene, &context.image, time);
    door->time = time;

    track_list confirmed;
    update_scene(&door->scene, &context, time, &confirmed);
    if (context.has_failed) {
        reset_tracker(door);
        return YAWGATE_DOOR_ENGINE_FAILED;
    }
    door->gate.events.count = 0;
    /* After a backward step or a failure, no track of the open visits remains. */
    if (step < 0 || isinf(step)) close_gate(&door->gate, &door->scene.pool.tracks, time);
    report_heads(door, &confirmed, time);
    update_gate(&door->gate, door->heads, door->head_count, &door->scene.pool.tracks, time);
    return finish_events(door, events);
}

int yawgate_door_close(yawgate_door *door, double time, const yawgate_event **events) {
    if (!door || !door->is_valid || !events) return YAWGATE_DOOR_BAD_FRAME;
    if (!isfinite(time)) return YAWGATE_DOOR_BAD_TIME;
    door->gate.events.count = door->head_count = 0;
    close_gate(&door->gate, &door->scene.pool.tracks, time);
    return finish_events(door, events);
}

int yawgate_door_is_open(const yawgate_door *door, double time) {
    if (!door || !door->is_valid || !(time - door->time <= YAWGATE_MAX_OPEN_WITHOUT_FRAMES_S))
        return 0;
    for (int i = 0; i < door->gate.visit_count; i++)
        if (door->gate.visits[i].is_facing) return 1;
    return 0;
}

int yawgate_door_get_heads(const yawgate_door *door, const yawgate_tracked_head **heads) {
    if (!door || !door->is_valid || !heads) return 0;
    *heads = door->heads;
    return door->head_count;
}
