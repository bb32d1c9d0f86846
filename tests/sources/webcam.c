/* A V4L2 camera for LD_PRELOAD. /dev/video-test opens the file $WEBCAM, whose bytes are the
 * driver's buffers. It hangs while $WEBCAM.hung exists, and is unplugged while $WEBCAM.gone does.
 * $WEBCAM.log tells what was asked of it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 480, HEIGHT = 360, BUFFERS = 32, SPACING = 1 << 19 };
static int device = -1, blocking, bytes;
static unsigned queued;
static long due, period = 1000000 / 15;

static const char *beside(const char *suffix) {
    static char path[4096];
    snprintf(path, sizeof path, "%s.%s", getenv("WEBCAM"), suffix);
    return path;
}
static int is(const char *state) { return access(beside(state), F_OK) == 0; }
static int fail(int number) { return errno = number, -1; }
static void note(const char *what, int length, long number) {
    FILE *log = fopen(beside("log"), "a");
    fprintf(log, "%.*s %ld\n", length, what, number);
    fclose(log);
}
static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int), (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    va_end(rest);
    if (strcmp(path, "/dev/video-test")) return real(path, flags, mode);
    if (is("gone")) return fail(ENOENT);
    note("open", 4, 0);
    blocking = !(flags & O_NONBLOCK), queued = 0;
    return device = real(getenv("WEBCAM"), O_RDWR);
}

static int dequeue(struct v4l2_buffer *buffer) {
    static unsigned char shade;
    while (is("hung") || microseconds() < due || !queued) {
        if (!blocking) return fail(EAGAIN);
        usleep(1000);
    }
    long now = microseconds();
    due = now + period;
    buffer->index = __builtin_ctz(queued), buffer->bytesused = bytes;
    buffer->timestamp = (struct timeval){now / 1000000, now % 1000000};
    queued &= ~(1u << buffer->index);
    shade++; /* an unfrozen frame changes */
    return pwrite(device, &shade, 1, buffer->index * SPACING) - 1;
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *data = va_arg(rest, void *);
    va_end(rest);
    if (fd != device || _IOC_TYPE(request) != 'V')
        return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(fd, request, data);
    if (is("gone")) return fail(ENODEV);
    struct v4l2_buffer *buffer = data;
    struct v4l2_pix_format *picture = &((struct v4l2_format *)data)->fmt.pix;
    struct v4l2_captureparm *capture = &((struct v4l2_streamparm *)data)->parm.capture;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)data)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_S_FMT:
        if (picture->pixelformat != V4L2_PIX_FMT_NV12) picture->pixelformat = V4L2_PIX_FMT_GREY;
        note((char *)&picture->pixelformat, 4, picture->width);
        bytes = WIDTH * HEIGHT * (picture->pixelformat == V4L2_PIX_FMT_NV12 ? 3 : 2) / 2;
        /* fall through */
    case VIDIOC_G_FMT:
        picture->width = picture->bytesperline = WIDTH, picture->height = HEIGHT;
        return 0;
    case VIDIOC_S_PARM:
        note("fps", 3, capture->timeperframe.denominator / capture->timeperframe.numerator);
        period = 1000000L * capture->timeperframe.numerator / capture->timeperframe.denominator;
        return 0;
    case VIDIOC_G_PARM:
        capture->capability = V4L2_CAP_TIMEPERFRAME, capture->timeperframe = (struct v4l2_fract){1, 15};
        return 0;
    case VIDIOC_REQBUFS:
        return ((struct v4l2_requestbuffers *)data)->count = BUFFERS, 0;
    case VIDIOC_QUERYBUF:
        return buffer->length = bytes, buffer->m.offset = buffer->index * SPACING, 0;
    case VIDIOC_QBUF:
        return queued |= 1u << buffer->index, 0;
    case VIDIOC_DQBUF:
        return dequeue(buffer);
    case VIDIOC_G_INPUT:
    case VIDIOC_S_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    }
    return fail(ENOTTY);
}
