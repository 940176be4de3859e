/* One vector type for every dtype and instruction set. The build defines REAL_BITS and the target;
 * only this file uses the target's intrinsics for floats. */
#pragma once

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#if REAL_BITS == 32
typedef float real;
typedef int32_t integer;
#define BY_DTYPE(float32, float64) float32
#else
typedef double real;
typedef int64_t integer;
#define BY_DTYPE(float32, float64) float64
#endif
#define REAL_MIN BY_DTYPE(FLT_MIN, DBL_MIN)
#define REAL_MAX BY_DTYPE(FLT_MAX, DBL_MAX)
#define REAL_EPSILON BY_DTYPE(FLT_EPSILON, DBL_EPSILON)

#if defined(__AVX512F__)
#define VECTOR_BITS 512
#define X86(op) BY_DTYPE(_mm512_##op##_ps, _mm512_##op##_pd)
#elif defined(__AVX2__)
#define VECTOR_BITS 256
#define X86(op) BY_DTYPE(_mm256_##op##_ps, _mm256_##op##_pd)
#elif defined(__SSE2__)
#define VECTOR_BITS 128
#define X86(op) BY_DTYPE(_mm_##op##_ps, _mm_##op##_pd)
#elif defined(__aarch64__)
#define VECTOR_BITS 128
#define NEON(op) BY_DTYPE(v##op##q_f32, v##op##q_f64)
#else
#error "wavemedoids builds on x86-64 and 64-bit Arm"
#endif

#define LANES (VECTOR_BITS / REAL_BITS)
#define ALL_LANES ((1u << LANES) - 1) /* as a bit mask */
#if VECTOR_BITS == 512 || defined(NEON)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

typedef real vec __attribute__((vector_size(VECTOR_BITS / 8)));
/* Integer lanes. Comparing two vecs gives an ivec with all bits set in the true lanes. */
typedef integer ivec __attribute__((vector_size(VECTOR_BITS / 8)));

INLINE vec load(const real *source) { vec v; memcpy(&v, source, sizeof v); return v; }
INLINE void store(real *target, vec v) { memcpy(target, &v, sizeof v); }
INLINE vec splat(real value) { return value - (vec){0}; }
INLINE vec vabs(vec v) { return (vec)((ivec)v & ~(ivec)splat(-0.0)); }
INLINE vec blend(ivec mask, vec a, vec b) { return (vec)((mask & (ivec)a) | (~mask & (ivec)b)); }

/* less_than_mask(a, b) has bit i set where a[i] < b[i]. */
#if defined(X86)
#include <immintrin.h>
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vsqrt(vec v) { return X86(sqrt)(v); }
INLINE uint32_t less_than_mask(vec a, vec b)
{
#if VECTOR_BITS == 512
    return BY_DTYPE(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, _CMP_LT_OQ);
#else
    return X86(movemask)((vec)(a < b));
#endif
}
#else
#include <arm_neon.h>
INLINE vec vmin(vec a, vec b) { return NEON(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return NEON(max)(a, b); }
INLINE vec vsqrt(vec v) { return NEON(sqrt)(v); }
INLINE uint32_t less_than_mask(vec a, vec b)
{
    return BY_DTYPE(vaddvq_s32((a < b) & (ivec){1, 2, 4, 8}), vaddvq_s64((a < b) & (ivec){1, 2}));
}
#endif

/* SHUFFLE(a, b, EACH_LANE(F)): lane i takes element F(i) of the concatenation of a and b. */
#if LANES == 2
#define EACH_LANE(F) F(0), F(1)
#elif LANES == 4
#define EACH_LANE(F) F(0), F(1), F(2), F(3)
#elif LANES == 8
#define EACH_LANE(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7)
#else
#define EACH_LANE(F) \
    F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7), F(8), F(9), F(10), F(11), F(12), F(13), F(14), F(15)
#endif
#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

#define ZIP_LOW(i) (i / 2 + i % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + LANES / 2)
INLINE vec zip_low(vec a, vec b) { return SHUFFLE(a, b, EACH_LANE(ZIP_LOW)); }
INLINE vec zip_high(vec a, vec b) { return SHUFFLE(a, b, EACH_LANE(ZIP_HIGH)); }

/* Transposes a square of LANES vectors in place, in log2(LANES) rounds of shuffles. */
INLINE void transpose(vec square[LANES])
{
    /* On AVX2, shuffles across the halves of a vector are slow. So transpose each quadrant within
     * its half, and then exchange the off-diagonal ones. */
    enum { SIZE = VECTOR_BITS == 256 ? LANES / 2 : LANES };
#define BLOCK_ZIP_LOW(i) (i / SIZE * SIZE + ZIP_LOW(i % SIZE))
#define BLOCK_ZIP_HIGH(i) (BLOCK_ZIP_LOW(i) + SIZE / 2)
#define LOW_HALVES(i) (i % SIZE + i / SIZE * LANES)
#define HIGH_HALVES(i) (LOW_HALVES(i) + LANES - SIZE)
    vec next[LANES];
    UNROLLED for (int step = 1; step < SIZE; step *= 2) {
        UNROLLED for (int i = 0; i < LANES; i += 2) {
            const vec *pair = square + i / SIZE * SIZE + i % SIZE / 2;
            next[i] = SHUFFLE(pair[0], pair[SIZE / 2], EACH_LANE(BLOCK_ZIP_LOW));
            next[i + 1] = SHUFFLE(pair[0], pair[SIZE / 2], EACH_LANE(BLOCK_ZIP_HIGH));
        }
        UNROLLED for (int i = 0; i < LANES; i++) square[i] = next[i];
    }
    UNROLLED for (int i = SIZE; i < LANES; i++) {
        square[i - SIZE] = SHUFFLE(next[i - SIZE], next[i], EACH_LANE(LOW_HALVES));
        square[i] = SHUFFLE(next[i - SIZE], next[i], EACH_LANE(HIGH_HALVES));
    }
}

/* Horizontal reductions: each of the log2(LANES) shuffles pairs a lane with a different one. */
#define REDUCE(v, combine) \
    UNROLLED for (int step = 1; step < LANES; step *= 2) v = combine(zip_low(v, v), zip_high(v, v))
INLINE vec vadd(vec a, vec b) { return a + b; }
INLINE real reduce_sum(vec v) { REDUCE(v, vadd); return v[0]; }
INLINE real reduce_min(vec v) { REDUCE(v, vmin); return v[0]; }
INLINE real reduce_max(vec v) { REDUCE(v, vmax); return v[0]; }
