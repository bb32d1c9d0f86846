/* Part of yawgate.c: the operators that the generated networks call, other than convolution. */

/* Compilers may not reorder float arithmetic, so a reduction is spread over explicit lanes. */
enum { LANES = 32, CHUNK = 64 * LANES };

/* The edge features are channels-first. Their 3x3 windows are not padded. */
static inline void filter_planes(const float *restrict in, int height, int width,
                                 const float *kernels, int planes, float *restrict out) {
    for (int plane = 0; plane < planes; plane++, kernels += 9)
        for (int y = 0; y < height - 2; y++)
            for (int x = 0; x < width - 2; x++, out++) {
                *out = 0;
                for (int k = 0; k < 9; k++)
                    *out += kernels[k] * in[(y + k / 3) * width + x + k % 3];
            }
}

static inline void pool_planes(const float *restrict in, int planes, int height, int width,
                               float *restrict out) {
    for (int plane = 0; plane < planes; plane++, in += height * width)
        for (int y = 0; y + 3 <= height; y += 3)
            for (int x = 0; x + 3 <= width; x += 3, out++) {
                *out = 0;
                for (int k = 0; k < 9; k++) *out += in[(y + k / 3) * width + x + k % 3] / 9;
            }
}

/* `weights` is [input][output]; `biases` may be null. */
static inline void multiply_matrix(const float *restrict in, int inputs,
                                   const float *restrict weights, const float *restrict biases,
                                   int outputs, float *restrict out) {
    for (int j = 0; j < outputs; j++) out[j] = 0;
    for (int i = 0; i < inputs; i++)
        for (int j = 0; j < outputs; j++) out[j] += in[i] * weights[i * outputs + j];
    for (int j = 0; biases && j < outputs; j++) out[j] += biases[j];
}

/* Sums (in - center) to the power 1 or 2, in chunks: one running float would round away the
 * pixels of a large image. */
static inline float sum_powers(const float *in, int count, float center, int power) {
    float sum = 0;
    for (int i = 0; i < count;) {
        float lanes[LANES] = {0};
        const int end = i + CHUNK < count ? i + CHUNK : count;
        for (; i + LANES <= end; i += LANES)
            for (int j = 0; j < LANES; j++)
                lanes[j] += (in[i + j] - center) * (power == 2 ? in[i + j] - center : 1);
        for (; i < end; i++) sum += (in[i] - center) * (power == 2 ? in[i] - center : 1);
        for (int j = 1; j < LANES; j++) lanes[0] += lanes[j];
        sum += lanes[0];
    }
    return sum;
}

static inline void standardize(const float *in, int count, float epsilon, float *out) {
    const float mean = sum_powers(in, count, 0, 1) / (float)count;
    const float scale = 1 / sqrtf(sum_powers(in, count, mean, 2) / (float)count + epsilon);
    for (int i = 0; i < count; i++) out[i] = (in[i] - mean) * scale;
}

static inline float find_argmax(const float *in, int count) {
    int best = 0;
    for (int i = 1; i < count; i++)
        if (in[i] > in[best]) best = i;
    return (float)best;
}
