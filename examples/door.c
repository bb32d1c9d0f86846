/* A door without Python: prints a line for each event of the tracker and the gate.
 *   yawgate-train export exported_models/default.onnx --c out/c
 *   cc -std=c99 -O3 -march=native -DYAWGATE_VERIFIER -Iout/c examples/door.c out/c/yawgate.c -lm -o
 * out/door ffmpeg -i samples/visits.mp4 -f rawvideo -pix_fmt gray - | out/door 480 360 15
 * [site.json] Without a site.json, it uses the calibration that export --calibration compiled in,
 * if any. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "yawgate.h"

static uint8_t pixels[4096 * 3072];

static int report_error(const char *subject, const char *message) {
    fprintf(stderr, "%s: %s\n", subject, message);
    return 2;
}

static const char *load_calibration(const char *path, yawgate_calibration *calibration) {
    FILE *file = fopen(path, "rb");
    if (!file) return "cannot be opened";
    const size_t length = fread(pixels, 1, sizeof pixels, file);
    fclose(file);
    return yawgate_parse_calibration((const char *)pixels, length, calibration);
}

static void print_events(const yawgate_event *events, int count) {
    for (const yawgate_event *e = events; count-- > 0; e++) {
        const float yaw = isnan(e->head.door_yaw) ? e->head.yaw : e->head.door_yaw;
        printf("%.2f %s id %d yaw %.1f", e->time, yawgate_get_event_name(e->type), e->id, yaw);
        if (e->type == YAWGATE_FACING)
            printf(" others %d crop %g,%g,%g,%g", e->others, e->crop.x, e->crop.y, e->crop.w,
                   e->crop.h);
        if (e->visit.blocked_by)
            printf(" blocked_by %s", yawgate_get_blocked_by_name(e->visit.blocked_by));
        putchar('\n');
    }
    fflush(stdout);
}

int main(int argc, char **argv) {
    const int width = argc > 3 ? atoi(argv[1]) : 0, height = argc > 3 ? atoi(argv[2]) : 0;
    const double fps = argc > 3 ? atof(argv[3]) : 0;
    if (argc > 5 || width < 1 || height < 1 || (size_t)width > sizeof pixels / (size_t)height ||
        !(fps >= 1 && fps <= 1000))
        return report_error("usage",
                            "door WIDTH HEIGHT FPS [site.json] < gray-frames (12 MP at most)");
    yawgate_calibration site = yawgate_built_in;
    const char *error = argc == 5 ? load_calibration(argv[4], &site) : NULL;
    if (error) return report_error(argv[4], error);

    yawgate_door_config config = yawgate_door_default_config(width, height);
    config.calibration = &site;
    const size_t door_bytes = yawgate_door_bytes(&config),
                 frame_bytes = (size_t)width * (size_t)height;
    yawgate_door *door = malloc(door_bytes);
    error = yawgate_door_init(door, door_bytes, &config);

    const yawgate_frame frame = {pixels, width, height, (size_t)width};
    const yawgate_event *events = NULL;
    size_t read_bytes = 0;
    double index = 0;
    while (!error && (read_bytes = fread(pixels, 1, frame_bytes, stdin)) == frame_bytes) {
        const int count = yawgate_door_update(door, &frame, index++ / fps, &events);
        print_events(events, count);
    }
    const int count = yawgate_door_close(door, index / fps, &events);
    print_events(events, count);
    free(door);
    if (read_bytes) error = "the input ends within a frame; is it gray, and of this size?";
    return error ? report_error("door", error) : 0;
}
