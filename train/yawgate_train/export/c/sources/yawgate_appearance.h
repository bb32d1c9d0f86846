/* Part of yawgate.c: compares small crops, as in Python's tracking/appearance.py. */

enum { DESCRIPTOR_SIZE = YAWGATE_APPEARANCE_CROP_SIZE, MAX_SMALL_CROP_SIZE = 1024 };

/* The log gray levels of a head and its chest, row by row. */
typedef struct {
    float cells[DESCRIPTOR_SIZE];
} descriptor;

static void extract_float_crop(const view *image, const crop_geometry *geometry, yawgate_box box,
                               float *crop) {
    uint8_t pixels[MAX_SMALL_CROP_SIZE];
    extract_crop(image, geometry, box, pixels);
    for (int i = 0; i < geometry->width * geometry->height; i++) crop[i] = pixels[i];
}

static NO_INLINE float compute_mean(const float *values, int count) {
    return sum_powers(values, count, 0, 1) / (float)count;
}

static NO_INLINE float compute_deviation(const float *values, int count) {
    return sqrtf(sum_powers(values, count, compute_mean(values, count), 2) / (float)count);
}

/* The normalized cross-correlation, or 0 if one vector is constant. */
static NO_INLINE float compute_correlation(const float *a, const float *b, int count) {
    const float mean_a = compute_mean(a, count), mean_b = compute_mean(b, count);
    float aa = 0, bb = 0, ab = 0;
    for (int i = 0; i < count; i++) {
        const float x = a[i] - mean_a, y = b[i] - mean_b;
        aa += x * x, bb += y * y, ab += x * y;
    }
    return aa * bb > 0 ? ab / sqrtf(aa * bb) : 0;
}

static void compute_descriptor(const view *image, square box, descriptor *result) {
    static const crop_geometry geometry = YAWGATE_APPEARANCE_CROP;
    extract_float_crop(image, &geometry, to_box(box), result->cells);
    for (int i = 0; i < DESCRIPTOR_SIZE; i++)
        result->cells[i] = logf(result->cells[i] + YAWGATE_BLACK_OFFSET);
}

static NO_INLINE float compute_appearance_distance(const descriptor *a, const descriptor *b) {
    float sum = 0;
    for (int i = 0; i < DESCRIPTOR_SIZE; i++)
        sum += minimum(fabsf(a->cells[i] - b->cells[i]), YAWGATE_MAX_CELL_DIFFERENCE);
    const float correlation = compute_correlation(a->cells, b->cells, YAWGATE_HEAD_CELLS);
    return sum / DESCRIPTOR_SIZE + YAWGATE_CORRELATION_WEIGHT * (1 - correlation);
}
