/* Part of yawgate.c: the one-euro filter on the circle, as in Python's tracking/smoothing.py. */

/* An angle of NaN, which a model without that output gives, stays NaN. */
typedef struct {
    float angle, last_input, speed;
    int is_turning;
} angle_filter;

static angle_filter create_angle_filter(float angle) { return (angle_filter){angle, angle, 0, 0}; }

static float compute_filter_gain(float cutoff_hz, float elapsed) {
    return 1 - expf(-360 / DEGREES * cutoff_hz * elapsed);
}

static void update_angle_filter(angle_filter *filter, float angle, float elapsed, float spread) {
    const float step = wrap_angle(angle - filter->last_input);
    filter->last_input = angle;
    if (fabsf(step) > YAWGATE_MAX_STEP_DEG) {
        filter->angle = angle, filter->speed = 0;
    } else if (elapsed > 0) {
        filter->speed += compute_filter_gain(YAWGATE_SPEED_CUTOFF_HZ, elapsed) *
                         (step / elapsed - filter->speed);
        const float relative_speed = fabsf(filter->speed) / minimum(spread, YAWGATE_MAX_SPREAD_DEG);
        const float excess_speed = maximum(0, relative_speed - YAWGATE_NOISE_SPEED);
        const float cutoff_hz = YAWGATE_MIN_CUTOFF_HZ + YAWGATE_CUTOFF_SLOPE_HZ * excess_speed;
        const float gain = compute_filter_gain(cutoff_hz, elapsed);
        filter->is_turning = excess_speed > 0;
        filter->angle = wrap_angle(filter->angle + gain * wrap_angle(angle - filter->angle));
    }
}

static float extrapolate_angle(const angle_filter *filter, float elapsed) {
    return filter->is_turning ? wrap_angle(filter->angle + filter->speed * elapsed) : filter->angle;
}
