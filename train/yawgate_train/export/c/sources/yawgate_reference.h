/* Part of yawgate.c: tells a poster from a head that has moved, as in Python's
 * tracking/reference.py. */

enum {
    REFERENCE_SIDE = YAWGATE_REFERENCE_CROP_WIDTH,
    REFERENCE_SIZE = REFERENCE_SIDE * REFERENCE_SIDE
};
static const crop_geometry reference_crop = YAWGATE_REFERENCE_CROP;

/* An upright copy of a frame from before any visitor. */
typedef struct {
    uint8_t *pixels;
    view image;
    double time;
} reference_frame;

static void set_reference(reference_frame *reference, const view *image, double time) {
    for (int y = 0; y < image->height; y++) {
        const uint8_t *source = image->origin + y * image->down;
        uint8_t *row = reference->pixels + y * image->width;
        if (image->right == 1)
            memcpy(row, source, (size_t)image->width);
        else
            for (int x = 0; x < image->width; x++) row[x] = source[x * image->right];
    }
    reference->image = (view){reference->pixels, 1, image->width, image->width, image->height, 0};
    reference->time = time;
}

enum { HEAD_SAMPLES = YAWGATE_HEAD_SAMPLES, SCENERY_SAMPLES = YAWGATE_SCENERY_SAMPLES };

/* Evenly spaced pixels in a box: each of the rows at each of the columns. */
typedef struct {
    int rows[SCENERY_SAMPLES], columns[SCENERY_SAMPLES], row_count, column_count;
} sample_grid;

static NO_INLINE sample_grid create_grid(yawgate_box box, int count) {
    sample_grid grid = {.row_count = count, .column_count = count};
    for (int i = 0; i < count; i++) {
        const float fraction = ((float)i + 0.5f) / (float)count;
        grid.rows[i] = (int)(box.y + box.h * fraction),
        grid.columns[i] = (int)(box.x + box.w * fraction);
    }
    return grid;
}

/* Writes the pixels of the grid, shifted by `right` and `down`. Returns the count. */
static NO_INLINE int sample_image(const view *image, const sample_grid *grid, int right, int down,
                                  float *samples) {
    ptrdiff_t columns[SCENERY_SAMPLES];
    for (int x = 0; x < grid->column_count; x++)
        columns[x] = clamp_int(grid->columns[x] + right, 0, image->width - 1) * image->right;
    for (int y = 0; y < grid->row_count; y++) {
        const uint8_t *row =
            image->origin + clamp_int(grid->rows[y] + down, 0, image->height - 1) * image->down;
        for (int x = 0; x < grid->column_count; x++) *samples++ = row[columns[x]];
    }
    return grid->row_count * grid->column_count;
}

static NO_INLINE int is_reference_dark(const reference_frame *reference) {
    const sample_grid grid = create_grid(get_bounds(&reference->image), SCENERY_SAMPLES);
    float samples[SCENERY_SAMPLES * SCENERY_SAMPLES];
    return compute_mean(samples, sample_image(&reference->image, &grid, 0, 0, samples)) <
           YAWGATE_MAX_DARK_LEVEL;
}

/* Whether `change` correlates with `gradient`, at a factor of over `min_shift`. */
static NO_INLINE int is_shift(const float *change, const float *gradient, int count,
                              float min_shift, float min_correlation) {
    float product = 0, energy = 0;
    for (int i = 0; i < count; i++)
        product += gradient[i] * change[i], energy += gradient[i] * gradient[i];
    return fabsf(product) > min_shift * energy &&
           fabsf(compute_correlation(change, gradient, count)) > min_correlation;
}

static NO_INLINE int has_matching_quadrants(const float *a, const float *b) {
    enum { HALF = REFERENCE_SIDE / 2 };
    int similar_count = 0;
    for (int quadrant = 0; quadrant < 4; quadrant++) {
        float part_a[HALF * HALF], part_b[HALF * HALF];
        for (int y = 0; y < HALF; y++) {
            const int start = (quadrant / 2 * HALF + y) * REFERENCE_SIDE + quadrant % 2 * HALF;
            memcpy(part_a + y * HALF, a + start, HALF * sizeof *a);
            memcpy(part_b + y * HALF, b + start, HALF * sizeof *b);
        }
        const float correlation = compute_correlation(part_a, part_b, HALF * HALF);
        if (correlation > YAWGATE_MIN_BEST_CORRELATION) return 1;
        similar_count += correlation > YAWGATE_MIN_SECOND_CORRELATION;
    }
    return similar_count > 1;
}

/* Whether a small shift, by one Lucas-Kanade step, explains the change. It standardizes both. */
static NO_INLINE int has_swayed(float *a, float *b, square box) {
    enum { INNER = REFERENCE_SIDE - 2, COUNT = INNER * INNER };
    const float cell_size = box.size * (1 + 2 * reference_crop.left) / REFERENCE_SIDE;
    const float min_shift = maximum(YAWGATE_MIN_SWAY * box.size, YAWGATE_MIN_SWAY_PX) / cell_size;
    const float epsilon = 1e-12f; /* for a flat crop */
    standardize(a, REFERENCE_SIZE, epsilon, a), standardize(b, REFERENCE_SIZE, epsilon, b);
    for (int is_vertical = 0; is_vertical < 2; is_vertical++) {
        const int step = is_vertical ? REFERENCE_SIDE : 1;
        float change[COUNT], gradient[COUNT];
        for (int k = 0; k < COUNT; k++) {
            const int i = (k / INNER + 1) * REFERENCE_SIDE + k % INNER + 1;
            change[k] = a[i] - b[i];
            gradient[k] = (a[i + step] + b[i + step] - a[i - step] - b[i - step]) / 4;
        }
        if (is_shift(change, gradient, COUNT, min_shift, YAWGATE_MIN_SWAY_CORRELATION)) return 1;
    }
    return 0;
}

/* Sets the shift, in pixels, at which `old_image` best matches the head in `box` of `image`. */
static NO_INLINE void find_shift(const view *old_image, const view *image, square box, int *right,
                                 int *down) {
    enum { COUNT = HEAD_SAMPLES * HEAD_SAMPLES, LIMIT = YAWGATE_MAX_CAMERA_SHIFT_PX };
    const sample_grid grid = create_grid(to_box(box), HEAD_SAMPLES);
    float head[COUNT], patch[COUNT], best = -INFINITY;
    sample_image(image, &grid, 0, 0, head);
    for (int y = -LIMIT; y <= LIMIT; y++)
        for (int x = -LIMIT; x <= LIMIT; x++) {
            sample_image(old_image, &grid, x, y, patch);
            const float mean = compute_mean(patch, COUNT);
            float product = 0, energy = 1;
            for (int i = 0; i < COUNT; i++)
                product += (patch[i] - mean) * head[i], energy += squared(patch[i] - mean);
            const float correlation = product / sqrtf(energy);
            if (correlation > best) best = correlation, *right = x, *down = y;
        }
}

/* Whether the scenery beside `head` and its body has shifted, as the head has. */
static NO_INLINE int has_camera_moved(const view *old_image, const view *image, square head,
                                      int right, int down) {
    enum { CAPACITY = SCENERY_SAMPLES * SCENERY_SAMPLES };
    const yawgate_box body = get_body_region(head);
    sample_grid grid = create_grid(get_bounds(image), SCENERY_SAMPLES);
    grid.column_count = 0;
    for (const int *x = grid.columns; x < grid.columns + SCENERY_SAMPLES; x++)
        if ((float)*x < body.x || (float)*x > body.x + body.w)
            grid.columns[grid.column_count++] = *x;
    if (!grid.column_count) return 0;

    float change[CAPACITY], first[CAPACITY], second[CAPACITY];
    const int count = sample_image(image, &grid, 0, 0, change);
    sample_image(old_image, &grid, 0, 0, first),
        sample_image(old_image, &grid, right, down, second);
    const float residual = 1 - compute_correlation(change, first, count);
    if (1 - compute_correlation(change, second, count) < YAWGATE_MAX_SHIFTED_RESIDUAL * residual)
        return 1;
    for (int i = 0; i < count; i++) change[i] -= first[i];
    for (int y = 0, x = 1; y < 2; y++, x--) {
        sample_image(old_image, &grid, x, y, first), sample_image(old_image, &grid, -x, -y, second);
        for (int i = 0; i < count; i++) first[i] = (first[i] - second[i]) / 2;
        if (is_shift(change, first, count, YAWGATE_MAX_STEADY_CAMERA_SHIFT_PX,
                     YAWGATE_MIN_CAMERA_CORRELATION))
            return 1;
    }
    return 0;
}

/* Whether the head in `box` of `image` is the same in the reference, against its background. */
static NO_INLINE int reference_shows_head(const reference_frame *reference, const view *image,
                                          square box) {
    float crop[REFERENCE_SIZE], old_crop[REFERENCE_SIZE];
    extract_float_crop(image, &reference_crop, to_box(box), crop);
    extract_float_crop(&reference->image, &reference_crop, to_box(box), old_crop);
    const int is_similar = has_matching_quadrants(crop, old_crop);
    const int is_in_place = !has_swayed(crop, old_crop, box);
    if (is_similar && is_in_place) return 1;
    int right = 0, down = 0;
    find_shift(&reference->image, image, box, &right, &down);
    /* Rain or snow may cover every quadrant of a head that is where it was. */
    if (is_in_place && right >= -1 && right <= 1 && down >= -1 && down <= 1) return 1;
    const yawgate_box shifted = {box.x + (float)right, box.y + (float)down, box.size, box.size};
    extract_float_crop(&reference->image, &reference_crop, shifted, old_crop);
    return (is_similar || has_matching_quadrants(crop, old_crop)) &&
           has_camera_moved(&reference->image, image, box, right, down);
}
