/* Part of yawgate.c: an upright view of a frame, without a copy, and crops from it. */

/* The upright pixel (x, y) is origin[x * right + y * down]. */
typedef struct {
    const uint8_t *origin;
    ptrdiff_t right, down;
    int width, height;
    int is_transposed; /* its rows are the frame's columns */
} view;

static int is_valid_rotation(int rotate) { return rotate >= 0 && rotate <= 270 && !(rotate % 90); }

/* Returns false for an invalid frame or rotation. */
static int open_view(const yawgate_frame *frame, const yawgate_calibration *calibration, view *v) {
    const int limit = (int)YAWGATE_MAX_COORDINATE;
    if (!frame || !frame->pixels || frame->width <= 0 || frame->height <= 0 ||
        frame->width >= limit || frame->height >= limit || frame->stride < (size_t)frame->width ||
        frame->stride > (size_t)PTRDIFF_MAX / (size_t)frame->height ||
        !is_valid_rotation(calibration->rotate))
        return 0;
    *v = (view){frame->pixels, 1, (ptrdiff_t)frame->stride, frame->width, frame->height, 0};
    for (int rotate = calibration->rotate; rotate; rotate -= 90) {
        const uint8_t *bottom_left = v->origin + (v->height - 1) * v->down;
        *v = (view){bottom_left, -v->down, v->right, v->height, v->width, !v->is_transposed};
    }
    if (calibration->mirror) {
        v->origin += (v->width - 1) * v->right;
        v->right = -v->right;
    }
    return 1;
}

static yawgate_box get_bounds(const view *v) {
    return (yawgate_box){0, 0, (float)v->width, (float)v->height};
}

/* Measures a box from the opposite edge, along each axis that the view reverses. */
static yawgate_box flip_box(const view *v, yawgate_box box) {
    if (v->right < 0) box.x = (float)v->width - box.x - box.w;
    if (v->down < 0) box.y = (float)v->height - box.y - box.h;
    return box;
}

static yawgate_box transpose_box(const view *v, yawgate_box box) {
    return v->is_transposed ? (yawgate_box){box.y, box.x, box.h, box.w} : box;
}

static yawgate_box to_view(const view *v, yawgate_box box) {
    return flip_box(v, transpose_box(v, box));
}

static yawgate_box to_frame(const view *v, yawgate_box box) {
    return transpose_box(v, flip_box(v, box));
}

/* As Python's Cropper. The offsets are how far the crop extends past the box, in box sizes. */
typedef struct {
    int width, height;
    float left, right, up, down;
    int samples; /* along each side of a pixel: YAWGATE_SAMPLES or YAWGATE_FINE_SAMPLES */
} crop_geometry;

/* The pixel under one of `count` samples. Past the frame's edge, the edge pixels repeat. */
static inline int get_sample_index(int index, int count, float before, float after, float start,
                                   float size, int limit) {
    const float offset = ((float)index + 0.5f) * (1 + before + after) / (float)count - before;
    const float whole = floorf(start); /* in the sum, it would cost the fraction's precision */
    const float position = whole + floorf(offset * size + (start - whole));
    return position >= (float)limit ? limit - 1 : position > 0 ? (int)position : 0;
}

/* Each pixel is the mean of n x n samples. */
static inline void sample_crop(const view *v, const crop_geometry *g, yawgate_box box, int n,
                               uint8_t *restrict crop) {
    ptrdiff_t columns[YAWGATE_MAX_CROP_WIDTH * YAWGATE_FINE_SAMPLES];
    for (int i = 0; i < n * g->width; i++)
        columns[i] =
            v->right * get_sample_index(i, n * g->width, g->left, g->right, box.x, box.w, v->width);
    for (int y = 0; y < g->height; y++) {
        const uint8_t *rows[YAWGATE_FINE_SAMPLES];
        for (int i = 0; i < n; i++)
            rows[i] = v->origin + v->down * get_sample_index(n * y + i, n * g->height, g->up,
                                                             g->down, box.y, box.h, v->height);
        for (int x = 0; x < g->width; x++) {
            int sum = 0;
            for (int i = 0; i < n; i++)
                for (int k = 0; k < n; k++) sum += rows[i][columns[n * x + k]];
            *crop++ = (uint8_t)(sum / (n * n));
        }
    }
}

/* A constant sample count in each branch lets the compiler unroll the loops. */
static NO_INLINE void extract_crop(const view *v, const crop_geometry *geometry, yawgate_box box,
                                   uint8_t *crop) {
    if (geometry->samples == YAWGATE_FINE_SAMPLES)
        sample_crop(v, geometry, box, YAWGATE_FINE_SAMPLES, crop);
    else
        sample_crop(v, geometry, box, YAWGATE_SAMPLES, crop);
}
