/* Part of yawgate.c: proposes heads over an image pyramid, as in Python's detection/proposals.py.
 */

/* The tracker verifies the proposals of two regions together, with some foreground blobs. */
enum {
    MAX_PROPOSALS = YAWGATE_MAX_PROPOSALS,
    MAX_CANDIDATES = 2 * MAX_PROPOSALS + YAWGATE_MAX_BLOBS
};

typedef struct {
    float logit;
    square box;
} proposal;

/* Pixels of the image per pixel of the pyramid's first level. */
static int get_base_scale(int width, int height, float min_size) {
    const int to_fit = ((width > height ? width : height) - 1) / YAWGATE_FINDER_MAX_LEVEL_SIDE + 1;
    const int for_size = (int)(min_size / YAWGATE_MIN_LEVEL_HEAD_SIZE);
    return to_fit > for_size ? to_fit : for_size;
}

static size_t count_cells(int width, int height) {
    return YAWGATE_CELLS(width) * YAWGATE_CELLS(height);
}

#if !YAWGATE_CAN_FIND /* no call reaches it, but the rest compiles unchanged */
#define run_proposal_network(context, pixels, rows, columns, work, quantized) (work)
#endif

static int round_up_to_cells(int pixels) { return (pixels + CELL - 1) / CELL * CELL; }

/* Each pixel is the mean of 2 x 2 samples. */
static inline void downsample_row(const uint8_t *upper, const uint8_t *lower, ptrdiff_t step,
                                  int scale, int width, uint8_t *restrict row) {
    for (ptrdiff_t x = 0; x < width; x++) {
        const ptrdiff_t a = (x * scale + scale / 4) * step, b = (x * scale + 3 * scale / 4) * step;
        row[x] = (uint8_t)((upper[a] + upper[b] + lower[a] + lower[b]) / 4);
    }
}

/* Writes a pyramid level. The last row and column repeat, up to whole cells. */
static view downsample(view source, int scale, uint8_t *level) {
    const int width = source.width / scale, height = source.height / scale;
    const int stride = round_up_to_cells(width);
    for (int y = 0; y < height; y++) {
        const uint8_t *upper = source.origin + (y * scale + scale / 4) * source.down;
        const uint8_t *lower = source.origin + (y * scale + 3 * scale / 4) * source.down;
        uint8_t *row = level + y * stride;
        /* With constants, the usual case vectorizes. */
        if (scale == 2 && source.right == 1)
            downsample_row(upper, lower, 1, 2, width, row);
        else
            downsample_row(upper, lower, source.right, scale, width, row);
        memset(row + width, row[width - 1], (size_t)(stride - width));
    }
    for (int y = height; y < round_up_to_cells(height); y++)
        memcpy(level + y * stride, level + (y - 1) * stride, (size_t)stride);
    return (view){level, 1, stride, width, height, 0};
}

/* Writes a proposal for each cell that is a maximum among its four neighbors. Returns the count. */
static int find_peaks(const float *cell, int rows, int columns, float scale, proposal *peaks) {
    const int across = CELL_OUTPUTS, down = across * columns;
    int count = 0;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++, cell += across) {
            const float value = cell[0];
            if (!(value > YAWGATE_MIN_PROPOSAL_LOGIT) || (x > 0 && cell[-across] > value) ||
                (x + 1 < columns && cell[across] > value) || (y > 0 && cell[-down] > value) ||
                (y + 1 < rows && cell[down] > value))
                continue;
            const float size = YAWGATE_NOMINAL_HEAD_SIZE * expf(cell[3]) * scale;
            const square box = square_from_center(((float)x + 0.5f + cell[1]) * CELL * scale,
                                                  ((float)y + 0.5f + cell[2]) * CELL * scale, size);
            peaks[count++] = (proposal){value, box};
        }
    return count;
}

/* Writes the best peak of each head, in descending order of logit. Returns the count. */
static int suppress_non_maxima(proposal *peaks, int count, proposal *kept) {
    int kept_count = 0;
    while (count && kept_count < MAX_PROPOSALS) {
        int best = 0;
        for (int i = 1; i < count; i++)
            if (peaks[i].logit > peaks[best].logit) best = i;
        const proposal chosen = kept[kept_count++] = peaks[best];
        peaks[best] = peaks[--count];
        for (int i = count - 1; i >= 0; i--)
            if (is_same_head(peaks[i].box, chosen.box)) peaks[i] = peaks[--count];
    }
    return kept_count;
}

/* Writes up to MAX_PROPOSALS likely heads within `region`, and returns the count. The pyramid's
 * levels together have under twice the cells of the first.
 */
static NO_INLINE int propose(inference_context *context, yawgate_box region, float min_size,
                             proposal *proposals) {
    view level = context->image;
    const int left = clamp_int((int)region.x, 0, level.width);
    const int top = clamp_int((int)region.y, 0, level.height);
    level.width = clamp_int((int)(region.x + region.w), left, level.width) - left;
    level.height = clamp_int((int)(region.y + region.h), top, level.height) - top;
    if (!level.width || !level.height) return 0;
    level.origin += left * level.right + top * level.down;

    int count = 0, step = get_base_scale(level.width, level.height, min_size), scale = 1;
    const size_t cells = count_cells(level.width / step, level.height / step);
    proposal *peaks = context->scratch;
    float *work = (float *)(peaks + 2 * cells);
    int16_t *quantized = (int16_t *)(work + YAWGATE_FLOATS_PER_CELL * cells);
    uint8_t *pixels = (uint8_t *)(quantized + YAWGATE_QUANTIZED_PER_CELL * cells);
    while (level.width / step >= YAWGATE_MIN_LEVEL_HEAD_SIZE &&
           level.height / step >= YAWGATE_MIN_LEVEL_HEAD_SIZE) {
        level = downsample(level, step, pixels);
        scale *= step, step = 2;
        const int rows = round_up_to_cells(level.height) / CELL, columns = (int)level.down / CELL;
        const float *output = run_proposal_network(context, pixels, rows, columns, work, quantized);
        count += find_peaks(output, rows, columns, (float)scale, peaks + count);
        pixels += rows * columns * CELL * CELL;
    }
    for (int i = 0; i < count; i++) peaks[i].box.x += (float)left, peaks[i].box.y += (float)top;
    return suppress_non_maxima(peaks, count, proposals);
}
