/* Part of yawgate.c: what the generated networks receive and return, and the user's engine. */

typedef struct {
    view image;
    const yawgate_engine *engine; /* null for the built-in kernels */
    void *scratch;                /* for the proposal network */
    int has_failed;               /* the engine has, so no result of this call is valid */
} inference_context;

typedef struct {
    float yaw[1], point[2], pitch[1], roll[1], spread[1], score[1], correction[3], pose_class[1];
    float logit[1];
} outputs;

enum { CELL = YAWGATE_CELL_SIZE, CELL_OUTPUTS = 4 }; /* a logit, a shift in x and y, a log size */

/* After a failure the engine is not called again, and outputs are zeros. */
static inline void run_engine(inference_context *context, yawgate_trunk trunk, const float *input,
                              float *output, int output_count) {
    const yawgate_engine *engine = context->engine;
    if (context->has_failed || !engine->run || engine->run(engine->user_data, trunk, input, output))
        context->has_failed = 1;
    for (int i = 0; i < output_count && !context->has_failed; i++)
        context->has_failed = !isfinite(output[i]);
    if (context->has_failed) memset(output, 0, (size_t)output_count * sizeof *output);
}

/* Along one axis, in cells: where a tile starts, and the end of the outputs that it gives. */
typedef struct {
    int start, end;
} tile_span;

/* The tile for the outputs from `first` on. Tiles overlap by the network's receptive field. */
static inline tile_span place_tile(int first, int tile_cells, int level_cells) {
    const int last_start = level_cells > tile_cells ? level_cells - tile_cells : 0;
    const int start = clamp_int(first - YAWGATE_TILE_MARGIN_CELLS, 0, last_start);
    const int end = start + tile_cells - YAWGATE_TILE_MARGIN_CELLS;
    return (tile_span){start, start == last_start ? level_cells : end};
}

/* The proposal trunk has a static shape. A smaller pyramid level is padded with zeros, and a larger
 * one is cut into tiles. */
static inline void run_engine_on_tiles(inference_context *context, const float *input, int rows,
                                       int columns, float *output) {
    enum { TILE_WIDTH = YAWGATE_TILE_WIDTH, TILE_HEIGHT = YAWGATE_TILE_HEIGHT };
    enum { ROWS = TILE_HEIGHT / CELL, COLUMNS = TILE_WIDTH / CELL };
    float *tile = context->engine->workspace;
    if (!tile) {
        context->has_failed = 1;
        memset(output, 0, (size_t)(rows * columns * CELL_OUTPUTS) * sizeof *output);
        return;
    }
    float *cells = tile + TILE_WIDTH * TILE_HEIGHT;
    const int cell_step = context->engine->channels_last ? CELL_OUTPUTS : 1;
    const int channel_step = context->engine->channels_last ? 1 : ROWS * COLUMNS;
    const int width = CELL * clamp_int(columns, 0, COLUMNS),
              height = CELL * clamp_int(rows, 0, ROWS);
    tile_span across, down;
    for (int top = 0; top < rows; top = down.end) {
        down = place_tile(top, ROWS, rows);
        for (int left = 0; left < columns; left = across.end) {
            across = place_tile(left, COLUMNS, columns);
            const float *corner = input + CELL * (down.start * CELL * columns + across.start);
            memset(tile, 0, TILE_WIDTH * TILE_HEIGHT * sizeof *tile);
            for (int y = 0; y < height; y++)
                memcpy(tile + y * TILE_WIDTH, corner + y * CELL * columns,
                       (size_t)width * sizeof *tile);
            run_engine(context, YAWGATE_PROPOSAL_TRUNK, tile, cells, ROWS * COLUMNS * CELL_OUTPUTS);
            for (int y = top; y < down.end; y++)
                for (int x = left; x < across.end; x++) {
                    const float *cell =
                        cells + ((y - down.start) * COLUMNS + x - across.start) * cell_step;
                    for (int k = 0; k < CELL_OUTPUTS; k++)
                        output[(y * columns + x) * CELL_OUTPUTS + k] = cell[k * channel_step];
                }
        }
    }
}
