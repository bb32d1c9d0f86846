/* Part of yawgate.c: finds heads in the foreground by its projections, as in Python's
 * detection/projection.py. */

enum { MIN_BLOB_CELLS = YAWGATE_MIN_BLOB_CELLS, MAX_ROW_GAP = 2 };

typedef struct {
    int area; /* of the bounding box, in cells */
    square head;
} foreground_blob;

/* One row of a blob: its first column, the column after its last, and its cell count. */
typedef struct {
    int start, end, count;
} blob_row;

/* The row where the outline narrows, shoulders start, or the head would be too tall. */
static int find_neck(const blob_row *rows, int count) {
    float skull = 0;
    for (int index = 0; index < count; index++) {
        const float row = (float)index, width = (float)(rows[index].end - rows[index].start);
        if (!(row > YAWGATE_SKULL_DEPTH * skull && index > MIN_BLOB_CELLS)) {
            skull = maximum(skull, width);
            continue;
        }
        const int widens =
            index + 1 < count && width < (float)(rows[index + 1].end - rows[index + 1].start);
        const int is_neck = width <= YAWGATE_NECK_WIDTH * skull && widens && row >= skull;
        if (is_neck || width > YAWGATE_SHOULDER_WIDTH * skull ||
            row >= YAWGATE_MAX_CHIN_DEPTH * skull)
            return index;
    }
    return count;
}

/* Sets the rows of `cells` to span the strip's long runs of rows. False if there is none. */
static int find_blob_rows(const blob_row *rows, int count, cell_range *cells) {
    cells->top = -1;
    for (int y = 0, start = -1, end = 0; y < count; y++) {
        if (rows[y].count < MIN_BLOB_CELLS) continue;
        if (start < 0 || y - end > MAX_ROW_GAP) start = y;
        end = y + 1;
        if (end - start <= MIN_BLOB_CELLS) continue;
        if (cells->top < 0) cells->top = start;
        cells->bottom = end;
    }
    return cells->top >= 0;
}

/* Measures the blob in the columns of `cells`. False if it is only noise. */
static int measure_blob(const background_model *model, cell_range cells, foreground_blob *blob) {
    blob_row rows[GRID_SIDE] = {{0}};
    for (int y = 0; y < model->rows; y++)
        for (int x = cells.left; x < cells.right; x++) {
            if (!model->foreground[y * model->columns + x]) continue;
            if (!rows[y].count++) rows[y].start = x;
            rows[y].end = x + 1;
        }
    if (!find_blob_rows(rows, model->rows, &cells)) return 0;
    const int neck = find_neck(rows + cells.top, cells.bottom - cells.top);
    int first = cells.right, last = cells.left;
    for (const blob_row *row = rows + cells.top; row < rows + cells.top + neck; row++) {
        if (row->count && row->start < first) first = row->start;
        if (row->end > last) last = row->end;
    }
    const float cell = model->cell_size, width = cell * (float)(last - first);
    const float size = YAWGATE_HEAD_SIZE_FRACTION *
                       minimum(maximum(cell * (float)neck, width), YAWGATE_MAX_HEAD_ASPECT * width);
    blob->area = (cells.right - cells.left) * (cells.bottom - cells.top);
    blob->head =
        square_from_center(cell * (float)first + width / 2,
                           cell * (float)cells.top + YAWGATE_HEAD_CENTER_DEPTH * size, size);
    return 1;
}

/* Writes up to GRID_SIDE blobs, largest first, and returns the count. */
static int find_blobs(const background_model *model, foreground_blob *blobs) {
    int count = 0;
    for (int x = 0, left = 0; x <= model->columns; x++) {
        int height = 0;
        for (int y = 0; x < model->columns && y < model->rows; y++)
            height += model->foreground[y * model->columns + x];
        if (height >= MIN_BLOB_CELLS) continue;
        foreground_blob blob;
        if (x - left >= MIN_BLOB_CELLS && measure_blob(model, (cell_range){left, 0, x, 0}, &blob)) {
            int i = count++;
            for (; i > 0 && blobs[i - 1].area < blob.area; i--) blobs[i] = blobs[i - 1];
            blobs[i] = blob;
        }
        left = x + 1;
    }
    return count;
}
