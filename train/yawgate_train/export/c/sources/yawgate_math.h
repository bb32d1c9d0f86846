/* Part of yawgate.c: scalar helpers. */

#define DEGREES 57.29577951f      /* in a radian */
#define NEVER (-(double)INFINITY) /* a time before all others */
#define QUOTE(text) #text
#define TO_STRING(macro) QUOTE(macro)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* For a function whose buffers would add to its callers' stack frames, or whose copies would add
 * to the code size. */
#ifdef __GNUC__
#define NO_INLINE __attribute__((noinline))
#else
#define NO_INLINE
#endif

/* Unlike fmaxf and fminf, these compile to one instruction. */
static inline float maximum(float a, float b) { return a > b ? a : b; }
static inline float minimum(float a, float b) { return a < b ? a : b; }

/* NaN stays NaN. */
static inline float clamp(float value, float low, float high) {
    return maximum(low, minimum(high, value));
}

static inline int clamp_int(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

/* The nearest integer from 0 to `limit`. Halves go to the even one, as in Python. */
static inline int round_within(float value, int limit) {
    return (int)rintf(minimum(maximum(value, 0), (float)limit));
}

/* How far an exponential average moves toward its input in `elapsed` seconds. */
static inline float compute_decay_gain(double elapsed, double time_constant) {
    return 1 - expf((float)(-elapsed / time_constant));
}

static inline float squared(float value) { return value * value; }
static inline float sigmoid(float value) { return 1 / (1 + expf(-value)); }
static inline float logit(float score) { return logf((score + 1e-6f) / (1 - score + 1e-6f)); }

/* In degrees, in (-180, 180]. */
static inline float wrap_angle(float angle) {
    angle = remainderf(angle, 360);
    return angle <= -180 ? 180 : angle;
}

static inline float compute_angle(float x, float y) {
    const float angle = atan2f(y, x) * DEGREES;
    return angle <= -180 || angle > 180 ? 180 : angle;
}
