/* Part of yawgate.c: the background model, as in Python's tracking/background.py. */

enum { GRID_SIDE = YAWGATE_GRID_SIDE, MAX_GRID_CELLS = GRID_SIDE * GRID_SIDE };

/* Images and masks have `rows` x `columns` cells. */
typedef struct {
    int rows, columns;
    float cell_size; /* in pixels */
    float mean[MAX_GRID_CELLS];
    uint8_t image[MAX_GRID_CELLS], foreground[MAX_GRID_CELLS];
} background_model;

typedef struct {
    int left, top, right, bottom;
} cell_range;

static int get_cell_count(const background_model *model) { return model->rows * model->columns; }

static NO_INLINE int count_mask_cells(const background_model *model, const uint8_t *mask,
                                      const uint8_t *excluded) {
    int count = 0;
    for (int i = 0; i < get_cell_count(model); i++)
        count += mask[i] & (excluded ? !excluded[i] : 1);
    return count;
}

static cell_range to_cells(const background_model *model, yawgate_box box) {
    const float size = model->cell_size;
    return (cell_range){round_within(box.x / size, model->columns),
                        round_within(box.y / size, model->rows),
                        round_within((box.x + box.w) / size, model->columns),
                        round_within((box.y + box.h) / size, model->rows)};
}

static void fill_mask(const background_model *model, uint8_t *mask, yawgate_box box, int value) {
    const cell_range cells = to_cells(model, box);
    for (int y = cells.top; y < cells.bottom; y++)
        memset(mask + y * model->columns + cells.left, value, (size_t)(cells.right - cells.left));
}

/* The fraction of `box` that is in `mask`. */
static NO_INLINE float compute_coverage(const background_model *model, square box,
                                        const uint8_t *mask) {
    const cell_range cells = to_cells(model, to_box(box));
    int count = 0;
    for (int y = cells.top; y < cells.bottom; y++)
        for (int x = cells.left; x < cells.right; x++) count += mask[y * model->columns + x];
    return count ? (float)count / (float)((cells.right - cells.left) * (cells.bottom - cells.top))
                 : 0;
}

/* Whether two cells differ by more than noise and shadows. */
static inline uint8_t is_different(float level, float reference) {
    return fabsf(level - reference) >
           YAWGATE_MIN_DIFFERENCE + YAWGATE_MIN_RELATIVE_DIFFERENCE * reference;
}

static NO_INLINE void find_foreground(background_model *model) {
    for (int i = 0, count = get_cell_count(model); i < count; i++)
        model->foreground[i] = is_different(model->image[i], model->mean[i]);
}

static void downsample_to_grid(background_model *model, const view *image) {
    const crop_geometry geometry = {model->columns, model->rows, 0, 0, 0, 0, YAWGATE_SAMPLES};
    const yawgate_box bounds = {0, 0, (float)model->columns * model->cell_size,
                                (float)model->rows * model->cell_size};
    extract_crop(image, &geometry, bounds, model->image);
}

static NO_INLINE void reset_background(background_model *model) {
    for (int i = 0, count = get_cell_count(model); i < count; i++) model->mean[i] = model->image[i];
    memset(model->foreground, 0, sizeof model->foreground);
}

static void init_background(background_model *model, const view *image) {
    const float width = (float)image->width, height = (float)image->height;
    model->cell_size = maximum(width, height) / GRID_SIDE;
    model->rows = round_within(maximum(1, height / model->cell_size), GRID_SIDE);
    model->columns = round_within(maximum(1, width / model->cell_size), GRID_SIDE);
    downsample_to_grid(model, image);
    reset_background(model);
}

/* The value at index count / 2 of the sorted `values`, by quickselect. It reorders them. */
static float select_median(float *values, int count) {
    const int middle = count / 2;
    for (int low = 0, high = count - 1; low < high;) {
        const float pivot = values[middle];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot) i++;
            while (values[j] > pivot) j--;
            if (i > j) break;
            const float value = values[i];
            values[i++] = values[j], values[j--] = value;
        }
        if (j < middle) low = i;
        if (i > middle) high = j;
    }
    return values[middle];
}

/* Writes the ratios of the image to the mean, on a sparse grid of cells. Returns the count. */
static int sample_gains(const background_model *model, const uint8_t *excluded, float *ratios) {
    const int step = model->rows > 3 && model->columns > 3 ? 3 : 1;
    int count = 0;
    for (int y = step / 2; y < model->rows; y += step)
        for (int x = step / 2; x < model->columns; x += step) {
            const int i = y * model->columns + x;
            if (!excluded || !excluded[i])
                ratios[count++] = ((float)model->image[i] + 1) / (model->mean[i] + 1);
        }
    return count;
}

/* A lamp or the camera's exposure scales the whole image, which is no foreground. */
static void compensate_gain(background_model *model, const uint8_t *people) {
    float ratios[MAX_GRID_CELLS / 4];
    const int count = sample_gains(model, people, ratios);
    const float gain = select_median(ratios, count ? count : sample_gains(model, NULL, ratios));
    if (!(fabsf(gain - 1) > YAWGATE_MIN_GAIN_CHANGE)) return;
    for (int i = 0; i < get_cell_count(model); i++)
        model->mean[i] = minimum((model->mean[i] + 1) * gain - 1, 255);
    find_foreground(model);
}

/* Updates the foreground, and learns the cells outside `people`, which may be null.
 * Returns whether the whole scene changed, in which case this frame is the new background. */
static int update_background(background_model *model, const view *image, const uint8_t *people,
                             double elapsed) {
    const int count = get_cell_count(model);
    downsample_to_grid(model, image);
    find_foreground(model);
    if (people || count_mask_cells(model, model->foreground, NULL)) {
        compensate_gain(model, people);
        const int unexplained = count_mask_cells(model, model->foreground, people);
        if ((float)unexplained > YAWGATE_SCENE_CHANGE_FRACTION * (float)count) {
            reset_background(model);
            return 1;
        }
    }
    const double step =
        elapsed < YAWGATE_MAX_LEARNING_STEP_S ? elapsed : YAWGATE_MAX_LEARNING_STEP_S;
    const float rates[2] = {compute_decay_gain(step, YAWGATE_BACKGROUND_TIME_CONSTANT_S),
                            compute_decay_gain(step, YAWGATE_FOREGROUND_TIME_CONSTANT_S)};
    for (int i = 0; i < count; i++)
        if (!people || !people[i])
            model->mean[i] += rates[model->foreground[i]] * (model->image[i] - model->mean[i]);
    return 0;
}

/* The part of the frame that holds every cell of `mask`, which is not empty. */
static yawgate_box compute_bounding_box(const background_model *model, const uint8_t *mask) {
    cell_range cells = {model->columns, model->rows, 0, 0};
    for (int y = 0; y < model->rows; y++)
        for (int x = 0; x < model->columns; x++) {
            if (!*mask++) continue;
            if (x < cells.left) cells.left = x;
            if (x >= cells.right) cells.right = x + 1;
            if (y < cells.top) cells.top = y;
            cells.bottom = y + 1;
        }
    const float size = model->cell_size;
    return (yawgate_box){size * (float)cells.left, size * (float)cells.top,
                         size * (float)(cells.right - cells.left),
                         size * (float)(cells.bottom - cells.top)};
}
