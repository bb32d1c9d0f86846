/* Run this on the target board. It compares the library's results with Python's.
 *   cc -std=c99 -O3 -ffp-contract=fast -DYAWGATE_VERIFIER selfcheck.c yawgate.c -lm && ./a.out
 * Define YAWGATE_VERIFIER for both files, or for neither. */
#include <math.h>
#include <stdio.h>

#include "yawgate.h"
#include "yawgate_vectors.h"

typedef struct {
    float degrees, pixels, logits;
} tolerance;

/* One pass checks the arithmetic. Where a pass positions the next one's crop, the last bit of a box
 * can move a row of samples, or decide whether another pass follows. */
static const tolerance one_pass = {0.1f, 0.05f, 0.1f}, refined = {2, 1, 1}, detected = {4, 2, 1.5f};

enum { BOX_COUNT = sizeof boxes / sizeof *boxes, MAX_HEADS = 8 };

/* The test image as a camera with this calibration would give it. NULL is the built-in one. */
typedef struct {
    const yawgate_calibration *argument, *calibration;
    yawgate_frame frame;
} camera;

static int check_count, failure_count;

static void check(const char *name, int has_passed) {
    check_count++;
    failure_count += !has_passed;
    if (!has_passed) printf("%s: wrong\n", name);
}

static int is_close(float actual, float expected, float limit) {
    return isnan(expected) ? isnan(actual) : fabsf(remainderf(actual - expected, 360)) <= limit;
}

static yawgate_box to_camera(const yawgate_calibration *calibration, yawgate_box box) {
    float width = TEST_WIDTH, height = TEST_HEIGHT;
    if (calibration->mirror) box.x = width - box.x - box.w;
    for (int rotate = calibration->rotate; rotate; rotate -= 90) {
        const float old_width = width;
        box = (yawgate_box){box.y, width - box.x - box.w, box.h, box.w};
        width = height, height = old_width;
    }
    return box;
}

static camera create_camera(const yawgate_calibration *argument) {
    static uint8_t pixels[TEST_WIDTH * TEST_HEIGHT];
    const yawgate_calibration *calibration = argument ? argument : &yawgate_built_in;
    const int width = calibration->rotate % 180 ? TEST_HEIGHT : TEST_WIDTH;
    for (int y = 0; y < TEST_HEIGHT; y++)
        for (int x = 0; x < TEST_WIDTH; x++) {
            const yawgate_box at = to_camera(calibration, (yawgate_box){(float)x, (float)y, 1, 1});
            pixels[(int)at.y * width + (int)at.x] = upright_pixels[y * TEST_WIDTH + x];
        }
    const yawgate_frame frame = {pixels, width, (int)sizeof pixels / width, (size_t)width};
    return (camera){argument, calibration, frame};
}

static int matches(const camera *c, const yawgate_head *head, const test_vector *v, tolerance t) {
    const yawgate_box box = to_camera(c->calibration, v->box);
    const float door_yaw = c->argument ? v->site_door_yaw : v->built_in_door_yaw;
    return is_close(head->yaw, v->yaw, t.degrees) && is_close(head->roll, v->roll, t.degrees) &&
           is_close(head->door_yaw, door_yaw, t.degrees) &&
           is_close(yawgate_evidence(head), v->evidence, t.logits) &&
           is_close(head->box.x, box.x, t.pixels) && is_close(head->box.y, box.y, t.pixels) &&
           is_close(head->box.w, box.w, t.pixels);
}

static void check_poses(const camera *c) {
    const yawgate_box bad[] = {{9, 9, 0, 9}, {NAN, 9, 9, 9}, {9, 9, INFINITY, 9}, {-20, 9, 9, 9}};
    yawgate_head head;
    for (int i = 0; i < BOX_COUNT; i++) {
        const yawgate_box box = to_camera(c->calibration, boxes[i]);
        if (c->argument)
            yawgate_follow_with(&c->frame, c->argument, box, &head);
        else
            yawgate_follow(&c->frame, box, &head);
        check("yawgate_follow", matches(c, &head, &followed[i], one_pass));
        if (c->argument)
            yawgate_estimate_with(&c->frame, c->argument, box, &head);
        else
            yawgate_estimate(&c->frame, box, &head);
        check("yawgate_estimate", matches(c, &head, &estimated[i], refined));
    }
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        check("an invalid box", yawgate_estimate(&c->frame, bad[i], &head) == YAWGATE_BAD_BOX);
}

static void check_detection(const camera *c) {
    static float scratch[YAWGATE_CELLS(TEST_WIDTH) * YAWGATE_CELLS(TEST_HEIGHT) *
                         YAWGATE_CELL_BYTES / sizeof(float)];
    const float min_size = YAWGATE_FINDER_SMALLEST_HEAD;
    const size_t bytes = yawgate_scratch_bytes(TEST_WIDTH, TEST_HEIGHT, min_size);
    yawgate_head heads[MAX_HEADS];
    check("yawgate_scratch_bytes", bytes <= sizeof scratch);
    int count = yawgate_find(&c->frame, c->argument, min_size, scratch, bytes, heads, MAX_HEADS);
    check("yawgate_find", count == (YAWGATE_CAN_FIND ? TEST_FOUND : YAWGATE_FIND_NO_SCORE) &&
                              (count < 1 || matches(c, heads, found, detected)));
    count = yawgate_find(&c->frame, c->argument, min_size, scratch, bytes - 1, heads, MAX_HEADS);
    check("a small scratch", count == YAWGATE_FIND_BAD_SCRATCH);
}

int main(void) {
    yawgate_calibration site = {.mirror = 1, .rotate = 270};
    const char *error = yawgate_parse_calibration(TEST_SITE, sizeof TEST_SITE - 1, &site);
    check("yawgate_parse_calibration", (error == NULL) == YAWGATE_HAS_PITCH);
    check("a truncated calibration",
          !!yawgate_parse_calibration(TEST_SITE, sizeof TEST_SITE / 2, &site));
    for (int uses_site = 0; uses_site < 2; uses_site++) {
        const camera c = create_camera(uses_site ? &site : NULL);
        check_poses(&c);
        check_detection(&c);
    }
    printf("%s: %d of %d checks agree, for model %s\n", failure_count ? "FAILED" : "OK",
           check_count - failure_count, check_count, YAWGATE_MODEL_CHECKSUM);
    return failure_count != 0;
}
