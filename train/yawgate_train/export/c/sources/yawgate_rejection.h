/* Part of yawgate.c: why the gate stayed shut for a visit, as in Python's gate/rejection.py. */

/* The reasons that are about one limit, in the order of a sample's `angles`. */
static const yawgate_blocked_by limit_reasons[LIMIT_COUNT] = {
    YAWGATE_BLOCKED_BY_YAW, YAWGATE_BLOCKED_BY_PITCH, YAWGATE_BLOCKED_BY_UNSURE};

typedef struct {
    float seconds[YAWGATE_BLOCKED_BY_DWELL + 1];
    float required_angles[LIMIT_COUNT]; /* infinite until a full window has needed one */
    yawgate_blocked_by first_reason;    /* decides a visit of one frame */
} rejection_analysis;

static float get_limit(const yawgate_limits *limits, int index) {
    return index == 0 ? limits->max_yaw : index == 1 ? limits->max_pitch : limits->max_spread;
}

static void add_rejected_sample(rejection_analysis *analysis, const pose_sample *sample,
                                float duration, const yawgate_limits *limits) {
    const float yaw_excess = sample->angles[0] - limits->max_yaw;
    const float excess = maximum(maximum(yaw_excess, sample->angles[1] - limits->max_pitch), 0);
    const yawgate_blocked_by reason = sample->angles[2] > limits->max_spread
                                          ? YAWGATE_BLOCKED_BY_UNSURE
                                      : excess == 0          ? YAWGATE_BLOCKED_BY_DWELL
                                      : excess == yaw_excess ? YAWGATE_BLOCKED_BY_YAW
                                                             : YAWGATE_BLOCKED_BY_PITCH;
    analysis->seconds[reason] += duration / (1 + squared(excess / YAWGATE_NEAR_MISS_DEG));
    if (!analysis->first_reason) analysis->first_reason = reason;
}

/* Notes the limit that would have accepted a full window, if only one rejects it. */
static void add_rejected_window(rejection_analysis *analysis, const pose_window *window,
                                const yawgate_limits *limits) {
    /* A nearer window may be known already. */
    if (window->samples[window->count - 1].angles[0] > analysis->required_angles[0]) return;
    int exceeded_count = 0, index = 0;
    float required = 0;
    for (int k = 0; k < LIMIT_COUNT; k++) {
        float peak = 0;
        for (int i = 0; i < window->count; i++) peak = maximum(peak, window->samples[i].angles[k]);
        if (peak > get_limit(limits, k)) exceeded_count++, index = k, required = peak;
    }
    if (exceeded_count == 1 && required < analysis->required_angles[index] &&
        !is_sweeping(window, NEVER))
        analysis->required_angles[index] = required;
}

/* Sets `blocked_by` and `required_angle`. `was_sweeping` describes the longest run within the
 * limits. */
static void explain_rejection(const rejection_analysis *analysis, int was_sweeping,
                              const yawgate_limits *limits, yawgate_visit *summary) {
    yawgate_blocked_by reason = analysis->first_reason;
    for (int other = 0; other < COUNT_OF(analysis->seconds); other++)
        if (analysis->seconds[other] > analysis->seconds[reason])
            reason = (yawgate_blocked_by)other;
    if (reason == YAWGATE_BLOCKED_BY_DWELL) {
        /* A head that rests on a limit is inside it half the time, but never for long. */
        float min_excess = YAWGATE_NEAR_MISS_DEG;
        if (was_sweeping) reason = YAWGATE_BLOCKED_BY_SWEEPING;
        for (int k = 0; k < LIMIT_COUNT; k++) {
            const float excess = analysis->required_angles[k] - get_limit(limits, k);
            if (excess <= min_excess) min_excess = excess, reason = limit_reasons[k];
        }
    }
    summary->blocked_by = reason;
    for (int k = 0; k < LIMIT_COUNT; k++)
        if (reason == limit_reasons[k] && isfinite(analysis->required_angles[k]))
            summary->required_angle = ceilf(10 * analysis->required_angles[k]) / 10;
}
