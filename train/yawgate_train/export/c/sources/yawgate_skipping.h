/* Part of yawgate.c: decides when a head needs no inference, as in Python's tracking/skipping.py.
 */

enum { SKIP_SIDE = YAWGATE_SAMPLES_PER_SIDE };

/* Sparse samples of a head at its last inference. A `count` of 0 allows no skip. */
typedef struct {
    uint8_t samples[SKIP_SIDE * SKIP_SIDE];
    int count;
    float energy;
} skip_check;

static NO_INLINE int sample_box(const view *image, square box, uint8_t *samples) {
    const int step = box.size >= SKIP_SIDE ? (int)box.size / SKIP_SIDE : 1;
    const int left = round_within(box.x, image->width), top = round_within(box.y, image->height);
    const int right = clamp_int(left + step * SKIP_SIDE, 0, image->width);
    const int bottom = clamp_int(top + step * SKIP_SIDE, 0, image->height);
    int count = 0;
    for (int y = top; y < bottom; y += step)
        for (int x = left; x < right; x += step)
            samples[count++] = image->origin[x * image->right + y * image->down];
    return count;
}

static void init_skip_check(skip_check *check, const view *image, square box) {
    int sum = 0, squared_sum = 0;
    check->count = sample_box(image, box, check->samples);
    for (int i = 0; i < check->count; i++)
        sum += check->samples[i], squared_sum += check->samples[i] * check->samples[i];
    check->energy = (float)squared_sum - (float)(sum * sum) / maximum(1, (float)check->count);
}

/* Whether `box` still shows what it did `age` seconds ago. On a keyframe, it must not have moved.
 */
static int can_skip(const skip_check *check, const view *image, square box, double age,
                    int is_keyframe) {
    uint8_t samples[SKIP_SIDE * SKIP_SIDE];
    if (!check->count || (is_keyframe && age >= YAWGATE_MAX_SKIP_S) ||
        sample_box(image, box, samples) != check->count)
        return 0;
    int change = 0;
    for (int i = 0; i < check->count; i++)
        change += (samples[i] - check->samples[i]) * (samples[i] - check->samples[i]);
    const float max_change = is_keyframe ? YAWGATE_MAX_STILL_CHANGE : YAWGATE_MAX_MOVING_CHANGE;
    return (float)change < max_change * max_change * check->energy;
}
