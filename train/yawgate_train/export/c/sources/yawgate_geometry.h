/* Part of yawgate.c: boxes, as in Python's geometry.py. */

typedef struct {
    float x, y, size;
} square;

static inline float get_center_x(square box) { return box.x + box.size / 2; }
static inline float get_center_y(square box) { return box.y + box.size / 2; }

static inline square square_from_center(float x, float y, float size) {
    return (square){x - size / 2, y - size / 2, size};
}

static inline square to_square(yawgate_box box) {
    const float size = maximum(box.w, box.h);
    return (square){box.x + (box.w - size) / 2, box.y + (box.h - size) / 2, size};
}

static inline yawgate_box to_box(square box) {
    return (yawgate_box){box.x, box.y, box.size, box.size};
}

/* `region` is in box sizes, from the top left corner of `head`. */
static inline yawgate_box scale_region(square head, yawgate_box region) {
    const float size = head.size;
    return (yawgate_box){head.x + region.x * size, head.y + region.y * size, region.w * size,
                         region.h * size};
}

/* The region in which the body under a head may be. */
static inline yawgate_box get_body_region(square head) {
    return scale_region(head, (yawgate_box)YAWGATE_BODY_REGION);
}

/* False for NaN. */
static inline int is_valid_box(yawgate_box box) {
    const float limit = YAWGATE_MAX_COORDINATE;
    return box.w > 0 && box.h > 0 && box.w < limit && box.h < limit && fabsf(box.x) < limit &&
           fabsf(box.y) < limit;
}

static inline int is_valid_min_size(float size) {
    return size >= YAWGATE_READER_MIN_SIZE && size < YAWGATE_MAX_COORDINATE;
}

/* A correction is the shift to the right and down, in box sizes, and the log scale. */
static inline square apply_correction(square box, const float correction[3]) {
    const float size = box.size * expf(correction[2]), inset = (box.size - size) / 2;
    return (square){box.x + correction[0] * box.size + inset,
                    box.y + correction[1] * box.size + inset, size};
}

/* The length of the correction that takes `a` to `b`. */
static inline float compute_distance(square a, square b) {
    const float growth = (b.size - a.size) / 2, log_scale = logf(b.size / a.size);
    const float right = (b.x + growth - a.x) / a.size, down = (b.y + growth - a.y) / a.size;
    return sqrtf(right * right + down * down + log_scale * log_scale);
}

static inline float compute_intersection(yawgate_box a, yawgate_box b) {
    const float width = minimum(a.x + a.w, b.x + b.w) - maximum(a.x, b.x);
    const float height = minimum(a.y + a.h, b.y + b.h) - maximum(a.y, b.y);
    return width > 0 && height > 0 ? width * height : 0;
}

/* The intersection as a fraction of the smaller box. */
static inline float compute_overlap(yawgate_box a, yawgate_box b) {
    return compute_intersection(a, b) / minimum(a.w * a.h, b.w * b.h);
}

static inline int is_same_head(square a, square b) {
    const float size = maximum(a.size, b.size);
    return compute_intersection(to_box(a), to_box(b)) > YAWGATE_SAME_HEAD_OVERLAP * size * size;
}

static inline int is_known_head(square box, const square *known, int count) {
    for (int i = 0; i < count; i++)
        if (is_same_head(box, known[i])) return 1;
    return 0;
}
