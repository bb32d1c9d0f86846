/* Part of yawgate.c: recognizes a reflection in a glass door, as in Python's
 * tracking/reflection.py. */

/* Writes the differences down the columns, then along the rows. Returns the count. */
static int compute_gradients(const float *crop, int width, int size, float *gradients) {
    int count = 0;
    for (int i = width; i < size; i++) gradients[count++] = crop[i] - crop[i - width];
    for (int i = 1; i < size; i++)
        if (i % width) gradients[count++] = crop[i] - crop[i - 1];
    return count;
}

static NO_INLINE int is_mirror_image(const view *image, const track *t, const track *source) {
    enum { SIZE = YAWGATE_REFLECTION_CROP_SIZE };
    static const crop_geometry geometry = YAWGATE_REFLECTION_CROP;
    const float rise = (get_center_y(t->box) - get_center_y(source->box)) / source->box.size;
    if (t == source ||
        hypotf(rise, logf(t->box.size / source->box.size)) > YAWGATE_MAX_MIRROR_ERROR)
        return 0;
    float crop[SIZE], flipped[SIZE];
    extract_float_crop(image, &geometry, to_box(t->box), crop);
    for (int i = 0; i < SIZE; i++)
        flipped[i] = crop[i + geometry.width - 1 - 2 * (i % geometry.width)];
    extract_float_crop(image, &geometry, to_box(source->box), crop);
    if (compute_deviation(flipped, SIZE) >=
        YAWGATE_MAX_CONTRAST_RATIO * compute_deviation(crop, SIZE))
        return 0;
    float gradients[2][2 * SIZE];
    const int count = compute_gradients(flipped, geometry.width, SIZE, gradients[0]);
    compute_gradients(crop, geometry.width, SIZE, gradients[1]);
    return compute_correlation(gradients[0], gradients[1], count) > YAWGATE_MIN_MIRROR_CORRELATION;
}

/* Whether a tentative track is, or may yet prove to be, a reflection of a visible one. */
static int is_reflection(const view *image, track *t, const track_list *visible, double time) {
    mirror_pair *pair = &t->mirror;
    for (int i = 0; !pair->is_active && i < visible->count; i++) {
        const track *source = visible->items[i];
        if (is_mirror_image(image, t, source))
            *pair = (mirror_pair){1,
                                  0,
                                  source,
                                  get_center_x(t->box),
                                  get_center_x(source->box),
                                  time + YAWGATE_DECISION_TIMEOUT_S};
    }
    const track *source = pair->source;
    if (source && !source->is_lost) {
        const float travel = (get_center_x(t->box) - pair->start_x) / t->box.size;
        const float source_travel =
            (get_center_x(source->box) - pair->source_start_x) / source->box.size;
        const int is_axis_fixed = fabsf(travel + source_travel) < YAWGATE_MAX_MIRROR_ERROR;
        if (is_axis_fixed) {
            /* Correlation varies with the boxes' alignment, so the axis alone sustains a proof. */
            pair->is_proven = pair->is_proven || (travel * source_travel < 0 &&
                                                  minimum(fabsf(travel), fabsf(source_travel)) >
                                                      YAWGATE_MIN_MIRRORED_TRAVEL &&
                                                  is_mirror_image(image, t, source));
            if (pair->is_proven) pair->deadline = time + YAWGATE_DECISION_TIMEOUT_S;
        }
    }
    return pair->is_active && time < pair->deadline;
}
