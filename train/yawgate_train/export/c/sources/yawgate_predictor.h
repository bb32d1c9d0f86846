/* Part of yawgate.c: the pose at a box, as in Python's inference/predictor.py and prediction.py. */

enum { CROP_WIDTH = YAWGATE_CROP_WIDTH, CROP_HEIGHT = YAWGATE_CROP_HEIGHT };
static const crop_geometry pose_crop = YAWGATE_POSE_CROP, fine_pose_crop = YAWGATE_FINE_POSE_CROP;

typedef struct {
    square box; /* corrected, in the upright view */
    float yaw, pitch, roll, spread, score, point[2];
    int pose_class;
} prediction;

static prediction run_inference(inference_context *context, const uint8_t *crop, square box) {
    outputs out = {{NAN}, {NAN, NAN}, {NAN}, {NAN}, {NAN}, {NAN}, {0, 0, 0}, {-1}, {NAN}};
    run_pose_network(context, crop, &out);
    return (prediction){.box = apply_correction(box, out.correction),
                        .yaw = out.yaw[0],
                        .pitch = out.pitch[0],
                        .roll = out.roll[0],
                        .spread = out.spread[0],
                        .score = out.score[0],
                        .point = {out.point[0], out.point[1]},
                        .pose_class = (int)out.pose_class[0]};
}

static NO_INLINE prediction predict(inference_context *context, square box) {
    uint8_t crop[CROP_WIDTH * CROP_HEIGHT];
    extract_crop(&context->image, &pose_crop, to_box(box), crop);
    return run_inference(context, crop, box);
}

static void mirror_crop(uint8_t *crop) {
    for (uint8_t *row = crop; row < crop + CROP_WIDTH * CROP_HEIGHT; row += CROP_WIDTH)
        for (int x = 0; x < CROP_WIDTH / 2; x++) {
            const uint8_t left = row[x];
            row[x] = row[CROP_WIDTH - 1 - x];
            row[CROP_WIDTH - 1 - x] = left;
        }
}

/* Samples the crop more finely, and averages with its mirror image. */
static NO_INLINE prediction predict_augmented(inference_context *context, square box) {
    uint8_t crop[CROP_WIDTH * CROP_HEIGHT];
    extract_crop(&context->image, &fine_pose_crop, to_box(box), crop);
    prediction a = run_inference(context, crop, box);
    if (!YAWGATE_SYMMETRIC) return a;
    mirror_crop(crop);
    const prediction b = run_inference(context, crop, box);
    const float disagreement = fabsf(wrap_angle(a.yaw + b.yaw));
    const float mirrored_x = box.x + (box.size - b.box.size) - (b.box.x - box.x);
    a.box = (square){(a.box.x + mirrored_x) / 2, (a.box.y + b.box.y) / 2,
                     (a.box.size + b.box.size) / 2};
    a.point[0] = (a.point[0] + b.point[0]) / 2;
    a.point[1] = (a.point[1] - b.point[1]) / 2;
    a.yaw = compute_angle(a.point[0], a.point[1]);
    a.pitch = (a.pitch + b.pitch) / 2;
    a.roll = wrap_angle(a.roll - wrap_angle(a.roll + b.roll) / 2);
    a.spread = maximum((a.spread + b.spread) / 2, disagreement);
    a.score = (a.score + b.score) / 2;
    return a;
}

/* Returns `head` with the mean pose of itself and `count` other predictions. */
static prediction average_pose(prediction head, const prediction *others, int count) {
    float roll_cos = cosf(head.roll / DEGREES), roll_sin = sinf(head.roll / DEGREES);
    for (int i = 0; i < count; i++) {
        const float weight = 1 / (float)(i + 2);
        for (int k = 0; k < 2; k++) head.point[k] += weight * (others[i].point[k] - head.point[k]);
        head.pitch += weight * (others[i].pitch - head.pitch);
        roll_cos += cosf(others[i].roll / DEGREES), roll_sin += sinf(others[i].roll / DEGREES);
    }
    head.yaw = compute_angle(head.point[0], head.point[1]);
    head.roll = compute_angle(roll_cos, roll_sin);
    return head;
}

static const float jitters[][3] = YAWGATE_JITTERS;

/* Writes a prediction for each jitter of `box`, and returns the count. */
static int predict_jittered(inference_context *context, square box, prediction *predictions) {
    for (int i = 0; i < COUNT_OF(jitters); i++)
        predictions[i] = predict_augmented(context, apply_correction(box, jitters[i]));
    return COUNT_OF(jitters);
}

/* Refines the box until it converges. A low-confidence head is averaged over jittered boxes. */
static prediction predict_precisely(inference_context *context, square box) {
    prediction nearby[YAWGATE_MAX_REFINEMENT_STEPS + COUNT_OF(jitters)];
    prediction head = predict_augmented(context, box);
    int count = 0;
    for (int step = 1; step < YAWGATE_MAX_REFINEMENT_STEPS; step++) {
        const float distance = compute_distance(box, head.box);
        if (distance < YAWGATE_PRECISE_BOX_TOLERANCE) break;
        if (distance < YAWGATE_MAX_AVERAGING_DISTANCE) nearby[count++] = head;
        box = head.box;
        head = predict_augmented(context, box);
    }
    if (YAWGATE_CAN_FIND && head.spread > YAWGATE_DOUBTFUL_SPREAD)
        count += predict_jittered(context, head.box, nearby + count);
    return count ? average_pose(head, nearby, count) : head;
}

static inline int is_in_frame(const view *v, square box) {
    const float x = get_center_x(box), y = get_center_y(box);
    const float width = (float)v->width, height = (float)v->height;
    const float tolerance = YAWGATE_EDGE_TOLERANCE * box.size;
    return x >= -tolerance && x <= width + tolerance && y >= 0 && y <= height &&
           box.size >= YAWGATE_READER_MIN_SIZE && box.size <= 2 * minimum(width, height);
}

/* Applies the corrections until each of `boxes` converges, and writes the last predictions. A box
 * is dropped when it scores under `min_score`, leaves the frame, or joins another. */
static NO_INLINE int refine_boxes(inference_context *context, square *boxes, int count,
                                  float min_score, prediction *converged) {
    int converged_count = 0;
    for (int remaining = YAWGATE_MAX_REFINEMENT_STEPS - 1; remaining >= 0; remaining--) {
        int moving_count = 0;
        for (int i = 0; i < count; i++) {
            const prediction head = predict(context, boxes[i]);
            if (head.score < min_score || !is_in_frame(&context->image, head.box)) continue;
            if (!remaining || compute_distance(boxes[i], head.box) < YAWGATE_BOX_TOLERANCE) {
                converged[converged_count++] = head;
                continue;
            }
            int is_unique = 1;
            for (int k = 0; k < moving_count; k++)
                is_unique &= compute_distance(head.box, boxes[k]) > 2 * YAWGATE_BOX_TOLERANCE;
            if (is_unique) boxes[moving_count++] = head.box;
        }
        count = moving_count;
    }
    return converged_count;
}
