/* `memory_limits scratch`, under the sanitizers: unusual frames, with exactly the stated scratch.
 * `memory_limits stack`: no call uses more than YAWGATE_STACK_BYTES. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "yawgate.h"

#pragma GCC diagnostic ignored "-Wunused-const-variable"
#include "yawgate_vectors.h"

static int run_null_trunk(void *user_data, yawgate_trunk trunk, const float *input, float *output) {
    const int cells =
        YAWGATE_TILE_WIDTH * YAWGATE_TILE_HEIGHT / YAWGATE_CELL_SIZE / YAWGATE_CELL_SIZE;
    (void)user_data, (void)input;
    if (trunk != YAWGATE_PROPOSAL_TRUNK) return 1;
    for (int i = 0; i < 4 * cells; i++) output[i] = 1; /* every cell is a peak */
    return 0;
}

/* Runs the calls on the self-check's head, repeated over a frame. Returns the number of heads. */
static int run_calls(int width, int height, float min_size, int orientation) {
    const yawgate_calibration site = {.mirror = orientation / 4, .rotate = 90 * (orientation % 4)};
    const size_t bytes = yawgate_scratch_bytes(width, height, min_size);
    uint8_t *pixels = malloc((size_t)width * height);
    void *scratch = malloc(bytes);
    float *workspace = malloc(YAWGATE_ENGINE_WORKSPACE_FLOATS * sizeof *workspace);
    for (int i = 0; i < width * height; i++)
        pixels[i] = upright_pixels[i / width % TEST_HEIGHT * TEST_WIDTH + i % width % TEST_WIDTH];
    const yawgate_frame frame = {pixels, width, height, (size_t)width};
    const yawgate_engine engine = {run_null_trunk, NULL, 0, workspace};
    yawgate_head heads[2];
    const int count = yawgate_find(&frame, &site, min_size, scratch, bytes, heads, 2);
    assert(count >= 0 && count <= 2 && bytes <= YAWGATE_MOST_SCRATCH_BYTES);
    assert(yawgate_find_on(&engine, &frame, &site, min_size, scratch, bytes, heads, 2) <= 0);
    assert(yawgate_estimate_with(&frame, &site, (yawgate_box){-5, -5, 40, 40}, heads) ==
           YAWGATE_OK);
    free(pixels), free(scratch), free(workspace);
    return count;
}

/* Runs a door on a grid of that head, which slides in over an empty frame. Returns the arrivals. */
static int run_door(int width, int height, float min_size, int orientation) {
    const yawgate_calibration site = {.mirror = orientation / 4, .rotate = 90 * (orientation % 4)};
    yawgate_door_config config = yawgate_door_default_config(width, height);
    config.calibration = &site, config.min_size = min_size;
    const size_t bytes = yawgate_door_bytes(&config);
    yawgate_door *door = malloc(bytes);
    uint8_t *pixels = memset(malloc((size_t)width * height), 128, (size_t)width * height);
    const yawgate_frame frame = {pixels, width, height, (size_t)width};
    const yawgate_event *events;
    assert(min_size < YAWGATE_FINDER_SMALLEST_HEAD || bytes <= YAWGATE_DOOR_BYTES(width, height));
    assert(yawgate_door_init(door, bytes - 1, &config) &&
           yawgate_door_update(door, &frame, 0, &events) < 0);
    assert(!yawgate_door_init(door, bytes, &config));
    int arrival_count = 0;
    for (int step = 0; step < 5; step++) {
        for (int count = yawgate_door_update(door, &frame, 0.3 * step, &events); count--;)
            arrival_count += events[count].type == YAWGATE_ARRIVED;
        for (int i = 0; i < width * height; i++)
            pixels[i] = upright_pixels[i / width % TEST_HEIGHT * TEST_WIDTH +
                                       (i % width + 3 * step) % TEST_WIDTH];
    }
    assert(yawgate_door_close(door, 2, &events) >= (arrival_count > 0));
    free(door), free(pixels);
    return arrival_count;
}

static void *run_thread(void *stack_top) {
    char marker;
    *(uintptr_t *)stack_top = (uintptr_t)&marker;
    assert(run_calls(200, 150, 24, 0) == 2 && run_door(200, 150, 24, 0) == 4);
    return NULL;
}

static void check_stack(void) {
    enum { SIZE = 1 << 20, FILL = 0xA5 };
    uint8_t *stack = memset(malloc(SIZE), FILL, SIZE), *deepest = stack;
    uintptr_t top;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert(!pthread_attr_setstack(&attributes, stack, SIZE));
    assert(!pthread_create(&thread, &attributes, run_thread, &top) && !pthread_join(thread, NULL));
    while (*deepest == FILL) deepest++;
    assert(top - (uintptr_t)deepest <= YAWGATE_STACK_BYTES);
}

int main(int argc, char **argv) {
    static const int cases[][3] = {{1, 1, 10},     {23, 700, 10}, {97, 49, 10},  {12, 12, 10},
                                   {3000, 65, 24}, {25, 24, 24},  {130, 99, 36}, {51, 50, 50}};
    if (argc > 1 && !strcmp(argv[1], "stack")) {
        check_stack();
    } else {
        for (int i = 0; i < 8; i++) {
            run_calls(cases[i][0], cases[i][1], (float)cases[i][2], i);
            run_door(cases[i][0], cases[i][1], (float)cases[i][2], i);
        }
        assert(run_door(7 * TEST_WIDTH, 6 * TEST_HEIGHT, 24, 0) == YAWGATE_MAX_TRACKS);
    }
    return puts("OK") < 0;
}
