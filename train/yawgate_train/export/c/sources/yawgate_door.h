/* A whole door: Python's Tracker and Gate. Frames and timestamps go in, and events come out.
 * All state is in one block of memory that you own. Use each door from one thread at a time. */
#include "yawgate.h"

#ifndef YAWGATE_DOOR_H
#define YAWGATE_DOOR_H

#ifdef __cplusplus
extern "C" {
#endif

/* The direction that the limits are measured from. Without a calibration, all mean the camera. */
typedef enum { YAWGATE_FROM_DOOR, YAWGATE_FROM_CAMERA, YAWGATE_FROM_EITHER } yawgate_direction;

typedef struct {
    float max_yaw, max_pitch; /* degrees, up to 180 and 90 */
    double dwell;             /* seconds within the limits before `facing`, up to 60 */
    float min_score;          /* 0 to 1 */
    float max_spread;         /* degrees, up to 180 */
    yawgate_direction facing;
} yawgate_limits;

#define YAWGATE_DOOR_MAX_SIDE 8192
#define YAWGATE_DOOR_MAX_REGIONS 64

/* yawgate_door_init copies everything here but the engine, which must outlive the door. */
typedef struct {
    int width, height;                      /* of the frames as you pass them */
    const yawgate_calibration *calibration; /* NULL for yawgate_built_in */
    const yawgate_engine *engine;           /* NULL for the built-in kernels */
    float min_size;                         /* the smallest head to report, in pixels */
    /* In pixels of the upright frame, as in door.toml. A head counts if its center is in a box of
     * `roi`, or there is none, and in no box of `ignore`. */
    const yawgate_box *roi, *ignore;
    int roi_count, ignore_count;
    yawgate_limits limits;
} yawgate_door_config;

typedef enum {
    YAWGATE_ARRIVED,
    YAWGATE_FACING,
    YAWGATE_TURNED_AWAY,
    YAWGATE_LEFT
} yawgate_event_type;

/* What kept the gate shut for longest while the visitor was nearest to facing. */
typedef enum {
    YAWGATE_NOT_BLOCKED,
    YAWGATE_BLOCKED_BY_YAW,
    YAWGATE_BLOCKED_BY_PITCH,
    YAWGATE_BLOCKED_BY_UNSURE,
    YAWGATE_BLOCKED_BY_SWEEPING,
    YAWGATE_BLOCKED_BY_DWELL
} yawgate_blocked_by;

typedef struct {
    int faced;
    float seconds;       /* from `arrived` to the last frame that showed the visitor */
    float closest_yaw;   /* the yaw nearest to 0, as the limits count it */
    float longest_dwell; /* seconds within the limits without a break */
    yawgate_blocked_by blocked_by;
    float required_angle; /* the value of the blocking limit that would have sufficed, or NaN */
} yawgate_visit;

typedef struct {
    yawgate_event_type type;
    int id; /* from 1, one for each visit */
    double time;
    yawgate_head head; /* the visitor's latest pose */
    /* The head with a margin, in whole pixels inside the frame as you pass it. On YAWGATE_FACING,
     * cut it from the current frame for a recognizer. */
    yawgate_box crop;
    int others;          /* on YAWGATE_FACING: the other visitors in the regions, hidden ones too */
    yawgate_visit visit; /* on YAWGATE_LEFT */
} yawgate_event;

typedef struct {
    int id, is_facing;
    int is_static; /* it has never moved, like a poster, and so gives no events */
    yawgate_head head;
} yawgate_tracked_head;

enum {
    YAWGATE_DOOR_BAD_FRAME = -1,    /* as YAWGATE_BAD_FRAME, or not of the configured size */
    YAWGATE_DOOR_BAD_TIME = -2,     /* not finite, or evidently not in seconds */
    YAWGATE_DOOR_ENGINE_FAILED = -3 /* the gate is shut, and tracking starts again */
};

typedef struct yawgate_door yawgate_door;

/* Python's defaults, for frames of this size. */
yawgate_door_config yawgate_door_default_config(int width, int height);

/* The memory that a door needs. The macro is for static buffers, and is enough for a `min_size` of
 * YAWGATE_FINDER_SMALLEST_HEAD or more. */
size_t yawgate_door_bytes(const yawgate_door_config *config);
#define YAWGATE_DOOR_BYTES(width, height)                                                          \
    YAWGATE_DOOR_BYTES_AT_SCALE(width, height,                                                     \
                                YAWGATE_FINDER_SMALLEST_HEAD / YAWGATE_MIN_LEVEL_HEAD_SIZE)

/* The state, the scratch for detection, and the reference frame. */
#define YAWGATE_DOOR_BYTES_AT_SCALE(width, height, scale)                                          \
    (YAWGATE_DOOR_STATE_BYTES +                                                                    \
     YAWGATE_DOOR_CELLS((width) / (scale)) * YAWGATE_DOOR_CELLS((height) / (scale)) *              \
         YAWGATE_CELL_BYTES +                                                                      \
     (size_t)(width) * (size_t)(height))
#define YAWGATE_DOOR_STATE_BYTES 560000
#define YAWGATE_DOOR_CELLS(side)                                                                   \
    YAWGATE_CELLS((side) < YAWGATE_MAX_CONTEXT_SIDE        ? YAWGATE_MAX_CONTEXT_SIDE              \
                  : (side) > YAWGATE_FINDER_MAX_LEVEL_SIDE ? YAWGATE_FINDER_MAX_LEVEL_SIDE         \
                                                           : (side))

/* Starts a door in the `bytes` bytes at `door`, which are aligned for a double and must not move.
 * Returns NULL, or a message that names the invalid argument. There is nothing to free. */
const char *yawgate_door_init(yawgate_door *door, size_t bytes, const yawgate_door_config *config);

/* Takes the next frame, and its time in seconds on any steady clock. Returns the number of events,
 * or one of the errors above. *events is valid until the next update or close of this door.
 * The frame is not kept. A time that goes backward ends every visit. */
int yawgate_door_update(yawgate_door *door, const yawgate_frame *frame, double time,
                        const yawgate_event **events);

/* Ends every visit, because the source has stopped. The door may be updated again afterward. */
int yawgate_door_close(yawgate_door *door, double time, const yawgate_event **events);

/* Whether anyone faces the door. False once the last frame is 2 s older than `time`. */
int yawgate_door_is_open(const yawgate_door *door, double time);

/* Returns the number of heads in the regions of the last frame. *heads has the lowest id first. */
int yawgate_door_get_heads(const yawgate_door *door, const yawgate_tracked_head **heads);

/* The names in Python's JSON, such as "turned_away" and "pitch". YAWGATE_NOT_BLOCKED is "". */
const char *yawgate_get_event_name(yawgate_event_type type);
const char *yawgate_get_blocked_by_name(yawgate_blocked_by reason);

#ifdef __cplusplus
}
#endif
#endif
