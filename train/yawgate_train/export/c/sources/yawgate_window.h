/* Part of yawgate.c: the last `dwell` seconds of a visitor's poses, as in Python's gate/window.py.
 */

enum { WINDOW_CAPACITY = 64, LIMIT_COUNT = 3 };

typedef struct {
    double time;
    float camera_yaw;
    /* |yaw| and |pitch| as the limits count them, and the spread: infinite if the score is too low.
     */
    float angles[LIMIT_COUNT];
} pose_sample;

typedef struct {
    pose_sample samples[WINDOW_CAPACITY];
    int count;
} pose_window;

/* Returns whether the window spans `duration`. So that any duration fits, samples that are closer
 * than a sixtieth of it are merged, and keep their peaks. */
static int add_to_window(pose_window *window, pose_sample sample, double duration) {
    pose_sample *samples = window->samples;
    int count = window->count, first = 0;
    if (count == WINDOW_CAPACITY ||
        (count > 1 &&
         samples[count - 1].time - samples[count - 2].time < duration / (WINDOW_CAPACITY - 4))) {
        count--;
        for (int k = 0; k < LIMIT_COUNT; k++)
            sample.angles[k] = maximum(sample.angles[k], samples[count].angles[k]);
    }
    samples[count++] = sample;
    while (first + 1 < count && sample.time - samples[first + 1].time >= duration) first++;
    window->count = count - first;
    memmove(samples, samples + first, (size_t)window->count * sizeof *samples);
    return sample.time - samples[0].time >= duration;
}

/* Whether the yaw drifts too fast over the samples from `start_time` on. */
static NO_INLINE int is_sweeping(const pose_window *window, double start_time) {
    const pose_sample *first = window->samples, *last = first + window->count - 1;
    while (first < last && first->time < start_time) first++;
    const int half = (int)(last - first + 1) / 2;
    float drift = 0; /* between the halves' means, which lie half the time apart */
    for (int i = 0; i < half; i++)
        drift += wrap_angle(first[i].camera_yaw - last->camera_yaw) -
                 wrap_angle(last[-i].camera_yaw - last->camera_yaw);
    return fabsf(drift) >
           (float)half * YAWGATE_MAX_STEADY_SPEED * (float)(last->time - first->time) / 2;
}
