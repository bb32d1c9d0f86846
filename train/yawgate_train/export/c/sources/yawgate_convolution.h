/* Part of yawgate.c: a convolution layer in 16-bit integers. Tensors are channels-last floats. */

enum { CHANNEL_TILE = YAWGATE_CHANNEL_TILE, PIXEL_TILE = 4, BLOCK = YAWGATE_WEIGHT_BLOCK_SIZE };

/* The high 8 bits of BLOCK weights, then the low 3 bits of one in each half. See weights.py. */
typedef unsigned char weight_block[BLOCK + BLOCK / 2 + 1];

typedef struct {
    int channels, out_channels, size, stride, padding;
    int length;        /* of one kernel, with zeros up to whole blocks */
    float input_range; /* the largest integer input at which no sum overflows */
    float min_output;  /* 0 for a ReLU, else -INFINITY */
    /* [tile of output channels][pair of inputs][output channel of the tile][2] */
    const weight_block *weights;
    const float *scales, *biases;
} convolution;

/* The bits of non-negative floats sort as integers, and integer reductions vectorize. */
static inline float find_max_magnitude(const float *in, int count) {
    int32_t max_bits = 0;
    for (int i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, in + i, sizeof bits);
        bits &= INT32_MAX;
        max_bits = bits > max_bits ? bits : max_bits;
    }
    float magnitude;
    memcpy(&magnitude, &max_bits, sizeof magnitude);
    return magnitude;
}

/* Writes the input as integers inside a border of zeros. Returns the value of one integer step. */
static inline float quantize_input(const convolution *layer, const float *restrict in, int height,
                                   int width, int16_t *restrict out) {
    const int row_length = width * layer->channels, border = layer->padding * layer->channels;
    const int gap = 2 * border, margin = layer->padding * (row_length + gap) + border;
    const float magnitude = maximum(find_max_magnitude(in, height * row_length), 1e-20f);
    const float gain = layer->input_range / magnitude;
    for (int y = 0; y < height; y++, in += row_length, out += row_length) {
        const int zero_count = y ? gap : margin;
        memset(out, 0, (size_t)zero_count * sizeof *out);
        out += zero_count;
        for (int i = 0; i < row_length; i++)
            out[i] = (int16_t)(in[i] * gain + copysignf(0.5f, in[i]));
    }
    memset(out, 0, (size_t)(margin + 1) * sizeof *out); /* an odd kernel row reads one further */
    return 1 / gain;
}

static inline int16_t decode_weight(unsigned char high, int low) {
    return (int16_t)(8 * (int8_t)(high - YAWGATE_WEIGHT_HIGH_BYTE_OFFSET) + low);
}

static inline void unpack_weights(const weight_block *restrict blocks, int block_count,
                                  int16_t *restrict weights) {
    for (int block = 0; block < block_count; block++, weights += BLOCK)
        for (int i = 0; i < BLOCK / 2; i++) {
            const uint8_t low = (uint8_t)(blocks[block][BLOCK + i] - '0');
            weights[i] = decode_weight(blocks[block][i], low & 7);
            weights[BLOCK / 2 + i] = decode_weight(blocks[block][BLOCK / 2 + i], low >> 3);
        }
}

/* CHANNEL_TILE kernels, ready to apply. A patch is `row_count` rows of `row_length` inputs. */
typedef struct {
    const int16_t *weights;
    ptrdiff_t row_count, row_length, row_stride;
    float scales[CHANNEL_TILE], biases[CHANNEL_TILE], min_output;
} kernel_tile;

/* Writes CHANNEL_TILE outputs for each patch. The eight sums are named to keep them in registers.
 */
static inline void apply_kernels(const kernel_tile *tile, const int16_t *const patches[PIXEL_TILE],
                                 float *const outputs[PIXEL_TILE]) {
    static const sum_vector zero;
    for (int channel = 0; channel < CHANNEL_TILE; channel += 2 * SUM_LANES) {
        sum_vector a0 = zero, a1 = zero, b0 = zero, b1 = zero;
        sum_vector c0 = zero, c1 = zero, d0 = zero, d1 = zero;
        const int16_t *w = tile->weights + 2 * channel;
        for (ptrdiff_t row = 0; row < tile->row_count; row++) {
            ptrdiff_t k = row * tile->row_stride;
            const ptrdiff_t end = k + tile->row_length;
            do {
                const weight_vector w0 = load_weights(w), w1 = load_weights(w + 2 * SUM_LANES);
                const input_pair a = load_pair(patches[0] + k), b = load_pair(patches[1] + k);
                a0 = multiply_add(a0, w0, a), a1 = multiply_add(a1, w1, a);
                b0 = multiply_add(b0, w0, b), b1 = multiply_add(b1, w1, b);
                const input_pair c = load_pair(patches[2] + k), d = load_pair(patches[3] + k);
                c0 = multiply_add(c0, w0, c), c1 = multiply_add(c1, w1, c);
                d0 = multiply_add(d0, w0, d), d1 = multiply_add(d1, w1, d);
                w += 2 * CHANNEL_TILE, k += 2;
            } while (k != end);
        }
        const float *scales = tile->scales + channel, *biases = tile->biases + channel;
#define STORE_PIXEL(pixel, low, high)                                                              \
    store_outputs(low, scales, biases, tile->min_output, outputs[pixel] + channel),                \
        store_outputs(high, scales + SUM_LANES, biases + SUM_LANES, tile->min_output,              \
                      outputs[pixel] + channel + SUM_LANES)
        STORE_PIXEL(0, a0, a1), STORE_PIXEL(1, b0, b1), STORE_PIXEL(2, c0, c1),
            STORE_PIXEL(3, d0, d1);
#undef STORE_PIXEL
    }
}

/* `quantized` is a workspace for the padded input. `out` may overlap `in`. */
static inline void convolve(const convolution *layer, const float *in, int height, int width,
                            int16_t *quantized, float *out) {
    const convolution c = *layer;
    const int padded_width = width + 2 * c.padding, row_stride = padded_width * c.channels;
    const int columns = (padded_width - c.size) / c.stride + 1;
    const int pixel_count = columns * ((height + 2 * c.padding - c.size) / c.stride + 1);
    const int column_step = c.stride * c.channels;
    const int row_step = c.stride * row_stride - (columns - 1) * column_step;
    const int block_count = c.length * CHANNEL_TILE / BLOCK;
    const float input_scale = quantize_input(&c, in, height, width, quantized);
    int16_t storage[CHANNEL_TILE * YAWGATE_MAX_KERNEL_LENGTH + 32];
    int16_t *weights = storage + (64 - (uintptr_t)storage % 64) / 2; /* on a cache line */
    kernel_tile tile = {weights, c.size,      (c.size * c.channels + 1) / 2 * 2, row_stride, {0},
                        {0},     c.min_output};

    for (int channel = 0; channel < c.out_channels; channel += CHANNEL_TILE) {
        const int is_partial = channel + CHANNEL_TILE > c.out_channels;
        for (int j = 0; j < CHANNEL_TILE; j++)
            tile.scales[j] = input_scale * c.scales[channel + j],
            tile.biases[j] = c.biases[channel + j];
        unpack_weights(c.weights + channel / CHANNEL_TILE * block_count, block_count, weights);
        const int16_t *patch = quantized;
        float *pixel = out + channel;
        for (int remaining = pixel_count, x = 0; remaining > 0; remaining -= PIXEL_TILE) {
            const int16_t *patches[PIXEL_TILE];
            float *outputs[PIXEL_TILE], *targets[PIXEL_TILE], partial[PIXEL_TILE][CHANNEL_TILE];
            for (int p = 0; p < PIXEL_TILE; p++) {
                patches[p] = patch, outputs[p] = pixel,
                targets[p] = is_partial ? partial[p] : pixel;
                if (p + 1 >= remaining) continue; /* the last pixel repeats */
                pixel += c.out_channels;
                if (++x == columns)
                    patch += row_step, x = 0;
                else
                    patch += column_step;
            }
            apply_kernels(&tile, patches, targets);
            for (int p = 0; is_partial && p < PIXEL_TILE; p++)
                memcpy(outputs[p], partial[p], (size_t)(c.out_channels - channel) * sizeof *out);
        }
    }
}
