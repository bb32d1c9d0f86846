/* The calls of yawgate.h and yawgate_door.h. This is the only file to compile: it includes its
 * parts. */
#include "yawgate.h"

#include <math.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "yawgate checks its inputs for NaN: compile it with -fno-finite-math-only"
#endif

/* At -O1 and -O2, GCC 12.2 mistakes some loops over two arrays of one struct for null accesses, and
 * then deletes the calls of their functions. Its neighboring releases share these two analyses. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 11 && __GNUC__ <= 13
#pragma GCC optimize("no-ipa-modref", "no-ipa-pure-const")
#endif

#if defined(YAWGATE_VERIFIER) && YAWGATE_HAS_VERIFIER
#define USES_VERIFIER 1
#else
#define USES_VERIFIER 0
#endif

/* Each part uses those above it. */
#include "yawgate_math.h"
#include "yawgate_geometry.h"
#include "yawgate_view.h"
#include "yawgate_simd.h"
#include "yawgate_convolution.h"
#include "yawgate_operators.h"
#include "yawgate_engine.h"
#include "yawgate_network.h"
#if USES_VERIFIER
#include "verifier/yawgate_verifier.h"
#endif
#include "yawgate_predictor.h"
#include "yawgate_proposals.h"
#include "yawgate_verification.h"
#include "yawgate_json.h"
#include "yawgate_calibration.h"

/* The door. */
#include "yawgate_appearance.h"
#include "yawgate_background.h"
#include "yawgate_projection.h"
#include "yawgate_reference.h"
#include "yawgate_smoothing.h"
#include "yawgate_skipping.h"
#include "yawgate_confirmation.h"
#include "yawgate_track.h"
#include "yawgate_association.h"
#include "yawgate_reflection.h"
#include "yawgate_detector.h"
#include "yawgate_regions.h"
#include "yawgate_pool.h"
#include "yawgate_scene.h"
#include "yawgate_window.h"
#include "yawgate_rejection.h"
#include "yawgate_visit.h"
#include "yawgate_gate.h"
#include "yawgate_pipeline.h"

static const yawgate_head no_head = {NAN, NAN, NAN, NAN, NAN, NAN, -1, {NAN, NAN, NAN, NAN}, NAN};

static yawgate_status predict_at_box(prediction (*infer)(inference_context *, square),
                                     const yawgate_engine *engine, const yawgate_frame *frame,
                                     const yawgate_calibration *calibration, yawgate_box box,
                                     yawgate_head *head) {
    inference_context context = {.engine = engine};
    if (!calibration) calibration = &yawgate_built_in;
    if (head) *head = no_head;
    if (!head || !open_view(frame, calibration, &context.image)) return YAWGATE_BAD_FRAME;
    if (!is_valid_box(box) || !(box.x + box.w > 0 && box.x < (float)frame->width &&
                                box.y + box.h > 0 && box.y < (float)frame->height))
        return YAWGATE_BAD_BOX;
    const prediction result = infer(&context, to_square(to_view(&context.image, box)));
    if (context.has_failed) return YAWGATE_ENGINE_FAILED;
    *head = to_head(&context.image, calibration, &result);
    return YAWGATE_OK;
}

yawgate_status yawgate_estimate_on(const yawgate_engine *engine, const yawgate_frame *frame,
                                   const yawgate_calibration *calibration, yawgate_box box,
                                   yawgate_head *head) {
    return predict_at_box(predict_precisely, engine, frame, calibration, box, head);
}

yawgate_status yawgate_follow_on(const yawgate_engine *engine, const yawgate_frame *frame,
                                 const yawgate_calibration *calibration, yawgate_box box,
                                 yawgate_head *head) {
    return predict_at_box(predict, engine, frame, calibration, box, head);
}

yawgate_status yawgate_estimate_with(const yawgate_frame *frame,
                                     const yawgate_calibration *calibration, yawgate_box box,
                                     yawgate_head *head) {
    return yawgate_estimate_on(NULL, frame, calibration, box, head);
}

yawgate_status yawgate_follow_with(const yawgate_frame *frame,
                                   const yawgate_calibration *calibration, yawgate_box box,
                                   yawgate_head *head) {
    return yawgate_follow_on(NULL, frame, calibration, box, head);
}

yawgate_status yawgate_estimate(const yawgate_frame *frame, yawgate_box box, yawgate_head *head) {
    return yawgate_estimate_with(frame, NULL, box, head);
}

yawgate_status yawgate_follow(const yawgate_frame *frame, yawgate_box box, yawgate_head *head) {
    return yawgate_follow_with(frame, NULL, box, head);
}

float yawgate_evidence(const yawgate_head *head) {
    return head ? compute_head_logit(head->score, head->spread) - logit(YAWGATE_FOUND_SCORE) : NAN;
}

size_t yawgate_scratch_bytes(int width, int height, float min_size) {
    const int is_valid = width > 0 && height > 0 && is_valid_min_size(min_size);
    const int scale = is_valid ? get_base_scale(width, height, min_size) : 0;
    /* Never 0, for which malloc may return NULL. */
    return (scale ? count_cells(width / scale, height / scale) : 1) * YAWGATE_CELL_BYTES;
}

int yawgate_find_on(const yawgate_engine *engine, const yawgate_frame *frame,
                    const yawgate_calibration *calibration, float min_size, void *scratch,
                    size_t scratch_bytes, yawgate_head *heads, int capacity) {
    inference_context context = {.engine = engine, .scratch = scratch};
    if (!calibration) calibration = &yawgate_built_in;
    if (!heads || capacity < 0 || !open_view(frame, calibration, &context.image))
        return YAWGATE_FIND_BAD_FRAME;
    if (!is_valid_min_size(min_size)) return YAWGATE_FIND_BAD_MIN_SIZE;
    if (!scratch || (uintptr_t)scratch % sizeof(float) ||
        scratch_bytes < yawgate_scratch_bytes(frame->width, frame->height, min_size))
        return YAWGATE_FIND_BAD_SCRATCH;
    if (!YAWGATE_CAN_FIND) return YAWGATE_FIND_NO_SCORE;
    prediction found[MAX_CANDIDATES];
    const int count = clamp_int(find_heads(&context, min_size, found), 0, capacity);
    if (context.has_failed) return YAWGATE_FIND_ENGINE_FAILED;
    for (int i = 0; i < count; i++) heads[i] = to_head(&context.image, calibration, &found[i]);
    return count;
}

int yawgate_find(const yawgate_frame *frame, const yawgate_calibration *calibration, float min_size,
                 void *scratch, size_t scratch_bytes, yawgate_head *heads, int capacity) {
    return yawgate_find_on(NULL, frame, calibration, min_size, scratch, scratch_bytes, heads,
                           capacity);
}
