// The engine's kernels for a CPU. kernels.py compiles this file once for float32 and once for bfloat16.
//
// `Number` is the type in memory, and all arithmetic is in float32. Each row is summed in one fixed order, so its
// result depends neither on the other rows nor on the number of threads.

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <vector>

using Int = int64_t;

constexpr Int LANES = PANEL / 2;     // floats in a register. PANEL and PAGE are defined by kernels.py.
constexpr Int PARALLEL = 1 << 15;    // less work than this stays in one thread
constexpr Int TILE_ROWS = LANES * 3 / 4;  // their sums fill 12 of AVX2's 16 registers, or 24 of AVX-512's 32
constexpr Int BLOCK_ROWS = 96, BLOCK_DEPTH = 768;  // a block of a matmul's input stays in the L2 cache

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t Words __attribute__((vector_size(4 * LANES), aligned(2), may_alias));

template <class To, class From>
static inline To bit_cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

static inline Int min(Int a, Int b) { return a < b ? a : b; }
static inline Int ceil_div(Int a, Int b) { return (a + b - 1) / b; }

// A panel is a matrix of PANEL columns. `place` says where a column lies within a line, and `unpack` reads a line.
#if BFLOAT16
using Number = uint16_t;
static inline float widen(Number x) { return bit_cast<float>(uint32_t(x) << 16); }
static inline Number narrow(float x) {
    uint32_t bits = bit_cast<uint32_t>(x);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
// The two halves of a line are interleaved, so that one shift and one mask widen all of it.
static inline Int place(Int column) { return column % LANES * 2 + column / LANES; }
static inline void unpack(const Number* line, Floats& left, Floats& right) {
    Words pairs = *(const Words*)line;
    left = (Floats)(pairs << 16), right = (Floats)(pairs & 0xffff0000);
}
#else
using Number = float;
static inline float widen(Number x) { return x; }
static inline Number narrow(float x) { return x; }
static inline Int place(Int column) { return column; }
static inline void unpack(const Number* line, Floats& left, Floats& right) {
    left = *(const Floats*)line, right = *(const Floats*)(line + LANES);
}
#endif

// exp(x) for x <= 0, in a form that the compiler vectorises. Below 1e-30 it is 0, because denormals are slow.
static inline float exp_negative(float x) {
    const float rounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
    float shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    float r = x - n * 0.693359375f + n * 2.12194440e-4f;  // x - n ln 2
    float series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    return x < -69 ? 0 : series * bit_cast<float>((bit_cast<uint32_t>(shifted) + 127) << 23);
}

static inline float maximum(const float* x, Int count) {
    float highest = -INFINITY;
#pragma omp simd reduction(max : highest)
    for (Int i = 0; i < count; i++) highest = x[i] > highest ? x[i] : highest;
    return highest;
}

static inline float inverse_rms(const float* x, Int count, float epsilon) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (Int i = 0; i < count; i++) squares += x[i] * x[i];
    return 1 / sqrtf(squares / count + epsilon);
}

struct Matrix {
    float* data;
    Int stride;
    float* operator[](Int row) const { return data + row * stride; }
    Matrix from(Int row, Int column) const { return {(*this)[row] + column, stride}; }
};

// out = start + x @ panel, for [ROWS, depth] and [depth, PANEL]. With each line it prefetches `step` more bytes
// from `ahead`, so that the next panel comes from memory while this one is multiplied.
template <int ROWS>
static void tile(Matrix x, const Number* panel, Int depth, Matrix start, Matrix out, const char* ahead, Int step) {
    Floats sums[ROWS][2];
#pragma GCC unroll 12
    for (int r = 0; r < ROWS; r++) sums[r][0] = *(Floats*)start[r], sums[r][1] = *(Floats*)(start[r] + LANES);
#pragma GCC unroll 2
    for (Int k = 0; k < depth; k++, ahead += step) {
        Floats left, right;
        unpack(panel + k * PANEL, left, right);
        for (Int byte = 0; byte < Int(sizeof(Number)) * PANEL; byte += 64) __builtin_prefetch(ahead + byte, 0, 2);
#pragma GCC unroll 12
        for (int r = 0; r < ROWS; r++) sums[r][0] += x[r][k] * left, sums[r][1] += x[r][k] * right;
    }
#pragma GCC unroll 12
    for (int r = 0; r < ROWS; r++) *(Floats*)out[r] = sums[r][0], *(Floats*)(out[r] + LANES) = sums[r][1];
}

// The same for any number of rows, in tiles of about equal height.
static inline void multiply(Matrix x, Int rows, const Number* panel, Int depth, Matrix start, Matrix out,
                            const Number* next) {
    static constexpr decltype(&tile<1>) of_height[] = {nullptr, tile<1>, tile<2>, tile<3>, tile<4>,  tile<5>,  tile<6>,
                                                       tile<7>, tile<8>, tile<9>, tile<10>, tile<11>, tile<12>};
    if (rows <= TILE_ROWS) return of_height[rows](x, panel, depth, start, out, (char*)next, sizeof(Number) * PANEL);
    Int tiles = ceil_div(rows, TILE_ROWS), step = ceil_div(sizeof(Number) * PANEL, tiles);
    for (Int t = 0, row = 0; t < tiles; t++) {
        Int height = (rows - row) / (tiles - t);
        const char* ahead = (const char*)next + t * depth * step;
        of_height[height](x.from(row, 0), panel, depth, start.from(row, 0), out.from(row, 0), ahead, step);
        row += height;
    }
}

// A page has one head's keys at PAGE positions, as panels of [width, PANEL], and then its values as [PAGE, PANEL].
struct Pool {
    Number* data;
    Int heads, width, padded = ceil_div(width, PANEL) * PANEL;
    Number* keys(Int page, Int head) const { return data + (page * heads + head) * PAGE * (width + padded); }
    Number* values(Int page, Int head) const { return keys(page, head) + PAGE * width; }
};

extern "C" {

// Whether bfloat16 holds all of these floats exactly.
int fits_bfloat16(const uint32_t* floats, Int count) {
    uint32_t low = 0;
    for (Int start = 0; start < count && !low; start += 4096)
        for (Int i = start; i < min(start + 4096, count); i++) low |= floats[i] & 0xffff;
    return !low;
}

// A linear layer's weight, [columns, depth], as panels.
void pack(const Number* weight, Number* panels, Int columns, Int depth) {
#pragma omp parallel for if (columns * depth > PARALLEL)
    for (Int first = 0; first < columns; first += PANEL)
        for (Int c = 0; c < min(PANEL, columns - first); c++)
            for (Int k = 0; k < depth; k++)
                panels[first * depth + k * PANEL + place(c)] = weight[(first + c) * depth + k];
}

// out = bias + x @ panels. `columns` is a multiple of PANEL.
void matmul(float* x, const Number* panels, float* bias, float* out, Int rows, Int columns, Int depth) {
    Int block = ceil_div(depth, ceil_div(depth, BLOCK_DEPTH));
#pragma omp parallel if (rows * columns * depth > 16 * PARALLEL || columns * depth > 4 * PARALLEL)
    for (Int row = 0; row < rows; row += BLOCK_ROWS)
        for (Int k = 0; k < depth; k += block)
#pragma omp for schedule(static) nowait  // a thread gets the same columns in each block
            for (Int column = 0; column < columns; column += PANEL) {
                const Number* panel = panels + column * depth + k * PANEL;
                Matrix sums = Matrix{out, columns}.from(row, column), start = k ? sums : Matrix{bias + column, 0};
                multiply(Matrix{x, depth}.from(row, k), min(BLOCK_ROWS, rows - row), panel, min(block, depth - k),
                         start, sums, panel + PANEL * depth);
            }
}

// stream += change, if there is one, and out = RMSNorm(stream).
void add_and_norm(float* stream, const Number* change, const float* weight, Number* out, Int rows, Int width,
                  float epsilon) {
#pragma omp parallel for if (rows * width > PARALLEL)
    for (Int row = 0; row < rows; row++) {
        float* x = stream + row * width;
        if (change)
            for (Int i = 0; i < width; i++) x[i] += widen(change[row * width + i]);
        float scale = inverse_rms(x, width, epsilon);
        for (Int i = 0; i < width; i++) out[row * width + i] = narrow(x[i] * scale * weight[i]);
    }
}

// out = the gradient of RMSNorm's inputs, given that of its output.
void norm_backward(const Number* inputs, const float* weight, const Number* gradient, Number* out, Int rows, Int width,
                   float epsilon) {
#pragma omp parallel for if (rows * width > PARALLEL)
    for (Int row = 0; row < rows; row++) {
        float x[width], weighted[width], along = 0;
#pragma omp simd reduction(+ : along)
        for (Int i = 0; i < width; i++) {
            x[i] = widen(inputs[row * width + i]), weighted[i] = widen(gradient[row * width + i]) * weight[i];
            along += x[i] * weighted[i];
        }
        float scale = inverse_rms(x, width, epsilon), share = along * scale * scale / width;
        for (Int i = 0; i < width; i++) out[row * width + i] = narrow(scale * (weighted[i] - share * x[i]));
    }
}

// Rotary embeddings in place, on the first `heads` heads of each row. With `norms`, [heads, width], RMSNorm is first.
void rotate(Number* states, const float* cos, const float* sin, const float* norms, Int rows, Int stride, Int heads,
            Int width, float epsilon) {
#pragma omp parallel for if (rows * heads * width > PARALLEL)
    for (Int row = 0; row < rows; row++)
        for (Int head = 0; head < heads; head++) {
            Number* state = states + row * stride + head * width;
            float x[width];
            for (Int i = 0; i < width; i++) x[i] = widen(state[i]);
            if (norms) {
                float scale = inverse_rms(x, width, epsilon);
                for (Int i = 0; i < width; i++) x[i] *= scale * norms[head * width + i];
            }
            const float *c = cos + row * width, *s = sin + row * width;
            const Int half = width / 2;
#pragma omp simd
            for (Int i = 0; i < half; i++) {
                state[i] = narrow(x[i] * c[i] - x[half + i] * s[i]);
                state[half + i] = narrow(x[half + i] * c[i] + x[i] * s[i]);
            }
        }
}

// out = silu(gate) * up.
void swiglu(const Number* gates, const Number* ups, Int stride, Number* out, Int rows, Int width) {
#pragma omp parallel for if (rows * width > PARALLEL / 4)
    for (Int row = 0; row < rows; row++)
#pragma omp simd
        for (Int i = 0; i < width; i++) {
            float gate = widen(gates[row * stride + i]), up = widen(ups[row * stride + i]);
            float small = exp_negative(-fabsf(gate));
            out[row * width + i] = narrow(gate * up * (gate < 0 ? small : 1) / (1 + small));
        }
}

void swiglu_backward(const Number* gates, const Number* ups, const Number* gradient, Number* of_gates, Number* of_ups,
                     Int count) {
#pragma omp parallel for simd if (parallel : count > PARALLEL / 4)
    for (Int i = 0; i < count; i++) {
        float gate = widen(gates[i]), small = exp_negative(-fabsf(gate));
        float sigmoid = (gate < 0 ? small : 1) / (1 + small), passed = widen(gradient[i]) * sigmoid;
        of_gates[i] = narrow(passed * widen(ups[i]) * (1 + gate * (1 - sigmoid)));
        of_ups[i] = narrow(passed * gate);
    }
}

// Write the key and the value of token `sources[i]` to `slots[i]`, which is its page times PAGE plus its place there.
void store(Number* pages, const Number* key, Int key_stride, const Number* value, Int value_stride,
           const Int* sources, const Int* slots, Int count, Int heads, Int width) {
    Pool pool{pages, heads, width};
#pragma omp parallel for if (count * heads * width > PARALLEL / 16)
    for (Int i = 0; i < count; i++)
        for (Int head = 0; head < heads; head++) {
            Int page = slots[i] / PAGE, at = slots[i] % PAGE;
            Number* keys = pool.keys(page, head) + at / PANEL * PANEL * width + place(at % PANEL);
            Number* values = pool.values(page, head) + at * PANEL;
            for (Int d = 0; d < width; d++) keys[d * PANEL] = key[sources[i] * key_stride + head * width + d];
            for (Int first = 0; first < width; first += PANEL)
                for (Int d = 0; d < min(PANEL, width - first); d++)
                    values[first * PAGE + place(d)] = value[sources[i] * value_stride + head * width + first + d];
        }
}

// Attention of one token in each row, [heads, groups, width], over the last `window` positions up to its own.
void attend(Number* pages, const Int* table, const Int* positions, const Number* query, Int query_stride, Number* out,
            Int table_stride, Int rows, Int heads, Int groups, Int width, Int window, float scale) {
    Pool pool{pages, heads, width};
#pragma omp parallel if (rows * heads * width * table_stride * PAGE > PARALLEL)
    {
        std::vector<float> memory(groups * (width + pool.padded + table_stride * PAGE + 1));
        Matrix queries{memory.data(), width}, sums{queries[groups], pool.padded};
        Matrix scores{sums[groups], table_stride * PAGE};
        float *totals = scores[groups], zeros[PANEL] = {};
        // A head's rows follow each other, so that the pages which they share stay in the processor's cache.
#pragma omp for collapse(2) schedule(guided, 2)
        for (Int head = 0; head < heads; head++)
            for (Int row = 0; row < rows; row++) {
                const Int *listed = table + row * table_stride, end = positions[row] + 1, begin = end - min(window, end);
                const Int first = begin / PAGE, last = (end - 1) / PAGE;
                const Int following = listed[row + 1 < rows ? table_stride : 0];
                for (Int i = 0; i < groups * width; i++)
                    queries.data[i] = widen(query[row * query_stride + head * groups * width + i]) * scale;

                for (Int p = first; p <= last; p++) {
                    const Number* next = p < last ? pool.keys(listed[p + 1], head) : pool.values(listed[first], head);
                    for (Int at = 0; at < min(PAGE, end - p * PAGE); at += PANEL)
                        multiply(queries, groups, pool.keys(listed[p], head) + at * width, width, {zeros, 0},
                                 scores.from(0, p * PAGE + at), next + at * width);
                }
                for (Int g = 0; g < groups; g++) {
                    float *weights = scores[g], total = 0;
                    const Int whole = ceil_div(end, LANES) * LANES;
                    for (Int i = first * PAGE; i < begin; i++) weights[i] = -INFINITY;
                    for (Int i = end; i < whole; i++) weights[i] = -INFINITY;
                    float highest = maximum(weights + first * PAGE, whole - first * PAGE);
#pragma omp simd reduction(+ : total)
                    for (Int i = first * PAGE; i < whole; i++) total += weights[i] = exp_negative(weights[i] - highest);
                    totals[g] = total;
                }
                for (Int p = first; p <= last; p++) {
                    const Number* next = p < last ? pool.values(listed[p + 1], head) : pool.keys(following, head);
                    for (Int d = 0; d < width; d += PANEL)
                        multiply(scores.from(0, p * PAGE), groups, pool.values(listed[p], head) + d * PAGE,
                                 min(PAGE, end - p * PAGE), p > first ? sums.from(0, d) : Matrix{zeros, 0},
                                 sums.from(0, d), next + d * PAGE);
                }
                for (Int g = 0; g < groups; g++)
                    for (Int d = 0; d < width; d++)
                        out[((row * heads + head) * groups + g) * width + d] = narrow(sums[g][d] / totals[g]);
            }
    }
}

// Inverse transform sampling from softmax(logits * scale). It finds the block of the token first, and then the token.
void sample(const float* logits, const float* uniforms, Int* tokens, float* logprobs, Int rows, Int size, float scale) {
    const Int BLOCK = 256, blocks = ceil_div(size, BLOCK);
#pragma omp parallel for if (rows * size > PARALLEL)
    for (Int row = 0; row < rows; row++) {
        const float *x = logits + row * size, highest = maximum(x, size);
        float masses[blocks];
        double total = 0;
        for (Int b = 0; b < blocks; b++) {
            float mass = 0;
            const Int end = min((b + 1) * BLOCK, size);
#pragma omp simd reduction(+ : mass)
            for (Int i = b * BLOCK; i < end; i++) mass += exp_negative((x[i] - highest) * scale);
            total += masses[b] = mass;
        }
        // Where rounding leaves something over, the last token that has any probability is taken.
        double left = uniforms[row] * total, left_in_block = 0;
        Int block = 0, token = 0;
        for (Int b = 0; b < blocks && left >= 0; left -= masses[b++])
            if (masses[b] > 0) block = b, left_in_block = left;
        const Int count = min(BLOCK, size - block * BLOCK);
        float weights[BLOCK];
        for (Int i = 0; i < count; i++) weights[i] = exp_negative((x[block * BLOCK + i] - highest) * scale);
        for (Int i = 0; i < count && left_in_block >= 0; left_in_block -= weights[i++])
            if (weights[i] > 0) token = block * BLOCK + i;
        tokens[row] = token, logprobs[row] = (x[token] - highest) * scale - log(total);
    }
}
}
