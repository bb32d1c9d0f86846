/* Part of yawgate.c: the vector operations that convolutions need, for each instruction set.
 * A `sum_vector` has SUM_LANES 32-bit sums, one for each output channel. `multiply_add` adds to
 * each lane the products of that channel's two 16-bit weights with one pair of adjacent inputs.
 * `store_outputs` writes max(sum * scale + bias, min) of each lane.
 * Define YAWGATE_NO_SIMD to compile plain C on any target. */

static inline int32_t read_pair(const int16_t *inputs) {
    int32_t pair;
    memcpy(&pair, inputs, sizeof pair);
    return pair;
}

#if defined(YAWGATE_NO_SIMD) || !defined(__GNUC__)
#elif defined(__AVX2__)
#define USES_AVX2
#elif defined(__SSE2__)
#define USES_SSE2
#elif defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)
#define USES_NEON
#endif

#if defined(USES_AVX2)
#include <immintrin.h>

enum { SUM_LANES = 8 };
/* GCC keeps two copies of a sum whose type is __m256i, and runs out of registers. */
typedef int32_t sum_vector __attribute__((vector_size(32)));
typedef __m256i weight_vector, input_pair;

static inline weight_vector load_weights(const int16_t *weights) {
    /* Unlike loadu, compilers do not repeat this load as an operand of each multiplication. */
    return _mm256_lddqu_si256((const __m256i *)(const void *)weights);
}
static inline input_pair load_pair(const int16_t *inputs) {
    return _mm256_set1_epi32(read_pair(inputs));
}
static inline sum_vector multiply_add(sum_vector sums, weight_vector weights, input_pair inputs) {
    return sums + (sum_vector)_mm256_madd_epi16(weights, inputs);
}
static inline void store_outputs(sum_vector sums, const float *scales, const float *biases,
                                 float min, float *out) {
    const __m256 scaled = _mm256_mul_ps(_mm256_cvtepi32_ps((__m256i)sums), _mm256_loadu_ps(scales));
    const __m256 values = _mm256_add_ps(scaled, _mm256_loadu_ps(biases));
    _mm256_storeu_ps(out, _mm256_max_ps(values, _mm256_set1_ps(min)));
}

#elif defined(USES_SSE2)
#include <emmintrin.h>

enum { SUM_LANES = 4 };
typedef int32_t sum_vector __attribute__((vector_size(16)));
typedef __m128i weight_vector, input_pair;

static inline weight_vector load_weights(const int16_t *weights) {
    return _mm_loadu_si128((const __m128i *)(const void *)weights);
}
static inline input_pair load_pair(const int16_t *inputs) {
    return _mm_set1_epi32(read_pair(inputs));
}
static inline sum_vector multiply_add(sum_vector sums, weight_vector weights, input_pair inputs) {
    return sums + (sum_vector)_mm_madd_epi16(weights, inputs);
}
static inline void store_outputs(sum_vector sums, const float *scales, const float *biases,
                                 float min, float *out) {
    const __m128 scaled = _mm_mul_ps(_mm_cvtepi32_ps((__m128i)sums), _mm_loadu_ps(scales));
    _mm_storeu_ps(out, _mm_max_ps(_mm_add_ps(scaled, _mm_loadu_ps(biases)), _mm_set1_ps(min)));
}

#elif defined(USES_NEON)
#include <arm_neon.h>

enum { SUM_LANES = 4 };
typedef int32x4_t sum_vector;
typedef int16x4x2_t weight_vector;
typedef int16x4_t input_pair;

static inline weight_vector load_weights(const int16_t *weights) { return vld2_s16(weights); }
static inline input_pair load_pair(const int16_t *inputs) {
    return vreinterpret_s16_s32(vdup_n_s32(read_pair(inputs)));
}
static inline sum_vector multiply_add(sum_vector sums, weight_vector weights, input_pair inputs) {
    sums = vmlal_lane_s16(sums, weights.val[0], inputs, 0);
    return vmlal_lane_s16(sums, weights.val[1], inputs, 1);
}
static inline void store_outputs(sum_vector sums, const float *scales, const float *biases,
                                 float min, float *out) {
    const float32x4_t values = vmlaq_f32(vld1q_f32(biases), vcvtq_f32_s32(sums), vld1q_f32(scales));
    vst1q_f32(out, vmaxq_f32(values, vdupq_n_f32(min)));
}

#else

enum { SUM_LANES = 1 };
typedef int32_t sum_vector;
typedef const int16_t *weight_vector, *input_pair;

static inline weight_vector load_weights(const int16_t *weights) { return weights; }
static inline input_pair load_pair(const int16_t *inputs) { return inputs; }
static inline sum_vector multiply_add(sum_vector sums, weight_vector weights, input_pair inputs) {
    return sums + weights[0] * inputs[0] + weights[1] * inputs[1];
}
static inline void store_outputs(sum_vector sums, const float *scales, const float *biases,
                                 float min, float *out) {
    *out = maximum((float)sums * *scales + *biases, min);
}

#endif

/* Compilers do not vectorize sqrtf, because it may set errno. */
static inline void take_square_roots(const float *in, int count, float *out) {
    int i = 0;
#if defined(USES_AVX2)
    for (; i < count / 8 * 8; i += 8)
        _mm256_storeu_ps(out + i, _mm256_sqrt_ps(_mm256_loadu_ps(in + i)));
#elif defined(USES_SSE2)
    for (; i < count / 4 * 4; i += 4) _mm_storeu_ps(out + i, _mm_sqrt_ps(_mm_loadu_ps(in + i)));
#elif defined(USES_NEON) && defined(__aarch64__)
    for (; i < count / 4 * 4; i += 4) vst1q_f32(out + i, vsqrtq_f32(vld1q_f32(in + i)));
#endif
    for (; i < count; i++) out[i] = sqrtf(in[i]);
}
