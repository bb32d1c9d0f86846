/* yawgate: finds the heads in a gray frame, and estimates which way each points.
 * yawgate_door.h, which this file includes, adds the tracker and the gate.
 *
 * Build with the CMakeLists.txt beside this file, or compile yawgate.c as C99 and link libm:
 *   cc -std=c99 -O3 -ffp-contract=fast -DYAWGATE_VERIFIER -c yawgate.c
 * Add your CPU's vector flags, such as -march=native. Do not use -ffast-math.
 * The library uses no heap, files or global state, so any thread may call it at any time.
 * A call needs YAWGATE_STACK_BYTES of stack. YAWGATE_MODEL_CHECKSUM identifies the model. */
#ifndef YAWGATE_H
#define YAWGATE_H

#include <stddef.h>
#include <stdint.h>

#include "yawgate_config.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const uint8_t *pixels; /* gray rows, or the Y plane of a YUV frame such as NV12 */
    int width, height;
    size_t stride; /* bytes from one row to the next */
} yawgate_frame;

/* In pixels of the frame as you pass it, from its top left corner. */
typedef struct {
    float x, y, w, h;
} yawgate_box;

/* Angles are in degrees, in the upright image. A value that the model does not give is NaN, which
 * fails every comparison. */
typedef struct {
    float yaw;        /* (-180, 180]: 0 faces the camera, +90 is nose to image right */
    float pitch;      /* positive is nose up */
    float spread;     /* half the width of a 90% interval on yaw */
    float score;      /* 0 to 1: that this is a head. Follow it down to YAWGATE_KEEP_SCORE. */
    float door_yaw;   /* 0 faces the door; needs a calibration */
    float door_pitch; /* against the true horizon; needs a calibration */
    int pose_class;   /* from a model fitted with --classes, else -1 */
    yawgate_box box;  /* the corrected head box */
    float roll;       /* positive when the top of a frontal head leans to image right */
} yawgate_head;

typedef enum {
    YAWGATE_OK = 0,
    YAWGATE_BAD_FRAME = 1, /* a null pointer, no pixels, a short stride, or an invalid `rotate` */
    YAWGATE_BAD_BOX = 2,   /* empty, not finite, or outside the frame */
    YAWGATE_ENGINE_FAILED = 3 /* the engine's `run` returned an error, or is null */
} yawgate_status;

/* ---- Calibration: how one camera is mounted ---- */

/* Every call reads its frame through a calibration: it applies `rotate` and `mirror` without a
 * copy, and fills in the door's angles. NULL stands for &yawgate_built_in. */
typedef struct {
    int mirror, rotate;    /* rotating clockwise by 0, 90, 180 or 270, then mirroring, is upright */
    float to_door[3][4];   /* Python's Calibration.affine */
    float fov, projection; /* the lens. A `fov` of 0 corrects no head for its position. */
} yawgate_calibration;

/* That of export --calibration. Without that option, it rotates nothing and gives NaN. */
extern const yawgate_calibration yawgate_built_in;

/* Parses the text of a site.json. Returns NULL, or the cause: *calibration is then unchanged. */
const char *yawgate_parse_calibration(const char *json, size_t length,
                                      yawgate_calibration *calibration);

/* ---- The pose at a box. On an error, *head is all NaN. ---- */

/* Refines a rough box on a head or a face, as Python's Estimator.estimate(image, box) does.
 * It takes two model passes for a good box, and twelve at most. */
yawgate_status yawgate_estimate_with(const yawgate_frame *frame,
                                     const yawgate_calibration *calibration, yawgate_box box,
                                     yawgate_head *head);

/* One model pass. To follow a head, pass the box that the previous frame returned. */
yawgate_status yawgate_follow_with(const yawgate_frame *frame,
                                   const yawgate_calibration *calibration, yawgate_box box,
                                   yawgate_head *head);

/* The same with yawgate_built_in. */
yawgate_status yawgate_estimate(const yawgate_frame *frame, yawgate_box box, yawgate_head *head);
yawgate_status yawgate_follow(const yawgate_frame *frame, yawgate_box box, yawgate_head *head);

/* In logits: the margin of one result of yawgate_follow over the threshold for a found head. */
float yawgate_evidence(const yawgate_head *head);

/* ---- Finding heads ---- */

enum {
    YAWGATE_FIND_BAD_FRAME = -1,    /* as YAWGATE_BAD_FRAME */
    YAWGATE_FIND_BAD_MIN_SIZE = -2, /* under YAWGATE_READER_MIN_SIZE, or not finite */
    YAWGATE_FIND_BAD_SCRATCH = -3,  /* null, too small, or not aligned for a float */
    YAWGATE_FIND_NO_SCORE = -4,     /* a model without an encoder: YAWGATE_CAN_FIND is 0 */
    YAWGATE_FIND_ENGINE_FAILED = -5 /* as YAWGATE_ENGINE_FAILED */
};

/* Writes the `capacity` most prominent heads of about `min_size` pixels or more, in that order.
 * Returns how many it wrote, or one of the errors above. Python's `min_size` is
 * YAWGATE_FINDER_SMALLEST_HEAD; twice that takes a quarter of the time and the scratch.
 * The scratch need not be cleared or kept, but two concurrent calls cannot share it.
 * At worst, the proposal network runs over 4/3 of YAWGATE_FINDER_MAX_LEVEL_SIDE squared pixels,
 * and the other networks YAWGATE_FIND_MOST_PASSES times. */
int yawgate_find(const yawgate_frame *frame, const yawgate_calibration *calibration, float min_size,
                 void *scratch, size_t scratch_bytes, yawgate_head *heads, int capacity);

/* The scratch for frames of this size, in any orientation. */
size_t yawgate_scratch_bytes(int width, int height, float min_size);

/* For a cell of the proposal network: its activations, two proposals, and its pyramid pixels. */
#define YAWGATE_CELL_BYTES                                                                         \
    ((YAWGATE_FLOATS_PER_CELL + 8) * sizeof(float) +                                               \
     YAWGATE_QUANTIZED_PER_CELL * sizeof(int16_t) + 2 * YAWGATE_CELL_SIZE * YAWGATE_CELL_SIZE)
/* Along one side, with a cell of padding at each end. */
#define YAWGATE_CELLS(pixels) (((size_t)(pixels) + YAWGATE_CELL_SIZE - 1) / YAWGATE_CELL_SIZE + 2)
#define YAWGATE_MAX_CELLS YAWGATE_CELLS(YAWGATE_FINDER_MAX_LEVEL_SIDE)

/* Enough for any frame and any `min_size`. */
#define YAWGATE_MOST_SCRATCH_BYTES (YAWGATE_MAX_CELLS * YAWGATE_MAX_CELLS * YAWGATE_CELL_BYTES)
#define YAWGATE_FIND_MOST_PASSES ((YAWGATE_MAX_PROPOSALS + 1) * (YAWGATE_MAX_REFINEMENT_STEPS + 8))

/* ---- Running the convolutions on your own engine, such as an NPU ---- */

/* The graphs that export --portable writes for the same model. */
typedef enum {
    YAWGATE_POSE_TRUNK,     /* pose_trunk.onnx */
    YAWGATE_PROPOSAL_TRUNK, /* proposal_trunk.onnx */
    YAWGATE_VERIFIER_TRUNK  /* verifier_trunk.onnx; only in a build with YAWGATE_VERIFIER */
} yawgate_trunk;

#define YAWGATE_ENGINE_WORKSPACE_FLOATS                                                            \
    (YAWGATE_TILE_WIDTH * YAWGATE_TILE_HEIGHT +                                                    \
     4 * (YAWGATE_TILE_WIDTH / YAWGATE_CELL_SIZE) * (YAWGATE_TILE_HEIGHT / YAWGATE_CELL_SIZE))

typedef struct {
    /* Runs one graph, whose float tensors have that file's static shapes. Returns 0 on success. */
    int (*run)(void *user_data, yawgate_trunk trunk, const float *input, float *output);
    void *user_data;
    int channels_last; /* nonzero if `run` writes NHWC, as LiteRT does, and not the graph's NCHW */
    float *workspace;  /* YAWGATE_ENGINE_WORKSPACE_FLOATS; concurrent calls cannot share it */
} yawgate_engine;

/* The calls above, with the trunks on `engine`. NULL selects the built-in kernels. */
yawgate_status yawgate_estimate_on(const yawgate_engine *engine, const yawgate_frame *frame,
                                   const yawgate_calibration *calibration, yawgate_box box,
                                   yawgate_head *head);
yawgate_status yawgate_follow_on(const yawgate_engine *engine, const yawgate_frame *frame,
                                 const yawgate_calibration *calibration, yawgate_box box,
                                 yawgate_head *head);
int yawgate_find_on(const yawgate_engine *engine, const yawgate_frame *frame,
                    const yawgate_calibration *calibration, float min_size, void *scratch,
                    size_t scratch_bytes, yawgate_head *heads, int capacity);

#ifdef __cplusplus
}
#endif

#include "yawgate_door.h"

#endif
