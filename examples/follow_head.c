/* Follows one head through raw grey frames on stdin, from a rough box on the first frame.
 *
 *   yawgate-train export exported_models/default.onnx --c out/c
 *   cc -std=c99 -O3 -ffp-contract=fast -Iout/c examples/follow_head.c out/c/yawgate.c -lm -o
 * out/follow ffmpeg -i turn.mp4 -f rawvideo -pix_fmt gray - | out/follow 360 240 130 50 100
 */
#include <stdio.h>
#include <stdlib.h>

#include "yawgate.h"

static uint8_t pixels[1920 * 1080];

int main(int argc, char **argv) {
    int width = argc == 6 ? atoi(argv[1]) : 0, height = argc == 6 ? atoi(argv[2]) : 0;
    if (width <= 0 || height <= 0 || (size_t)width > sizeof pixels / (size_t)height) {
        fprintf(stderr, "usage: %s WIDTH HEIGHT X Y SIZE < frames (1080p at most)\n", argv[0]);
        return 2;
    }
    const yawgate_frame frame = {pixels, width, height, (size_t)width};
    const float size = strtof(argv[5], NULL);
    yawgate_box box = {strtof(argv[3], NULL), strtof(argv[4], NULL), size, size};

    for (int number = 0; fread(pixels, (size_t)width * (size_t)height, 1, stdin); number++) {
        yawgate_head head;
        yawgate_status status = (number ? yawgate_follow : yawgate_estimate)(&frame, box, &head);
        if (status != YAWGATE_OK || !(head.score >= YAWGATE_KEEP_SCORE)) {
            printf("%d no head\n", number);
            continue; /* look in the same place again */
        }
        printf("%d yaw %.1f pitch %.1f score %.2f\n", number, head.yaw, head.pitch, head.score);
        box = head.box;
    }
    return 0;
}
