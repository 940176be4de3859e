/* Two approximations of a wide row, each with a bounded error. Both are made from the Haar
 * coefficients of (row - center) * scale. The transform is orthogonal, so it preserves distances,
 * and it concentrates the energy of a curve in a few coefficients, which `order` lists first.
 *
 * The projection is the first coefficients, followed by the norm of the others. The distance
 * between projections is a lower bound on the distance between rows.
 *
 * The code has all coefficients rounded to int16. Its dot products are exact, so the only error
 * that grows with the width is this rounding, which the triangle inequality bounds. */
#pragma once

#include <stdlib.h>

#include "common/panel.h"
#include "neighbors/kernels.h"

#define CODE_NORM 32000 /* of a row's int16 values, so that dot products fit in int32 */
#define MIN_NORM 1e-12f /* a row with a smaller norm uses the step of this norm */

/* One word of a code for each lane of a vec. */
typedef int32_t word_lanes __attribute__((vector_size(LANES * sizeof(int32_t)), aligned(4)));
typedef float float_lanes __attribute__((vector_size(LANES * sizeof(float))));
#define TO_FLOAT_WORDS(v) ((word_lanes)__builtin_convertvector(v, float_lanes))

/* Returns a bound on the error of a row's code and of its projection, relative to its norm. */
INLINE float get_relative_error(ptrdiff_t n_features)
{
    return 0.51f * sqrtf(n_features) / CODE_NORM + 2e-5f;
}

/* Replaces the sums of two adjacent ranges of values by their joint sum and their difference, all
 * normalized. The weights are the square roots of the ranges' fractions of the values. */
INLINE void rotate_pair(vec *left, vec *right, real left_weight, real right_weight)
{
    vec sum = *left * left_weight + *right * right_weight;
    *right = *left * right_weight - *right * left_weight, *left = sum;
}

/* Computes the levels of the Haar transform of `count` values from ranges of `length` on. */
INLINE void transform_levels(vec *values, ptrdiff_t count, ptrdiff_t length)
{
    for (; length < count; length *= 2) {
        ptrdiff_t j = 0;
        for (; j + 2 * length <= count; j += 2 * length)
            rotate_pair(values + j, values + j + length, sqrt(0.5), sqrt(0.5));
        double n_remaining = count - j;
        if (n_remaining > length)
            rotate_pair(values + j, values + j + length, sqrt(length / n_remaining),
                        sqrt((n_remaining - length) / n_remaining));
    }
}

/* Sets square[i] to the centered and scaled feature j + i of a row in each lane. */
INLINE void load_features(const real *const *row, const real *center, real scale, ptrdiff_t j,
                          vec *square)
{
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        square[lane] = (load(row[lane] + j) - load(center + j)) * scale;
    transpose(square);
}

/* Computes the Haar coefficients of the rows [first, first + LANES) of `count`, one in each lane.
 * The lanes past `count` repeat the last row. Requires n_features >= LANES. */
static void transform_lanes(const struct quantizer *quantizer, const real *rows,
                            const int32_t *row_indices, ptrdiff_t first, ptrdiff_t count,
                            vec *coefficients)
{
    ptrdiff_t n_features = quantizer->n_features;
    const real *center = quantizer->center, scale = quantizer->scale, *row[LANES];
    for (int lane = 0; lane < LANES; lane++)
        row[lane] = get_row(rows, n_features, row_indices, MIN(first + lane, count - 1));
    ptrdiff_t n_remaining = n_features % LANES;
    vec square[LANES];
    if (n_remaining) {
        load_features(row, center, scale, n_features - LANES, square);
        UNROLLED for (int i = 0; i < LANES; i++) coefficients[n_features - LANES + i] = square[i];
        transform_levels(coefficients + n_features - n_remaining, n_remaining, 1);
    }
    for (ptrdiff_t j = 0; j + LANES <= n_features; j += LANES) { /* the levels within registers */
        load_features(row, center, scale, j, square);
        UNROLLED for (int length = 1; length < LANES; length *= 2)
            UNROLLED for (int i = 0; i < LANES; i += 2 * length)
                rotate_pair(square + i, square + i + length, sqrt(0.5), sqrt(0.5));
        UNROLLED for (int i = 0; i < LANES; i++) coefficients[j + i] = square[i];
    }
    transform_levels(coefficients, n_features, LANES);
}

INLINE vec sum_squares(const vec *values, ptrdiff_t count)
{
    enum { N_SUMS = 4 }; /* they hide the latency */
    vec sums[N_SUMS] = {{0}};
    ptrdiff_t j = 0;
    for (; j + N_SUMS <= count; j += N_SUMS)
        UNROLLED for (int i = 0; i < N_SUMS; i++) sums[i] += values[j + i] * values[j + i];
    for (; j < count; j++)
        sums[0] += values[j] * values[j];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static int project_rows(const struct quantizer *quantizer, const void *rows, ptrdiff_t count,
                        ptrdiff_t width, float *projections, float *norms)
{
    vec *coefficients = aligned_alloc(sizeof(vec), quantizer->n_features * sizeof(vec));
    if (!coefficients)
        return 0;
    for (ptrdiff_t first = 0; first < count; first += LANES) {
        transform_lanes(quantizer, rows, NULL, first, count, coefficients);
        int n_lanes = MIN(LANES, count - first);
        vec squares = {0};
        for (ptrdiff_t j = 0; j < width - 1; j++) {
            vec *coefficient = coefficients + quantizer->order[j];
            squares += *coefficient * *coefficient;
            for (int lane = 0; lane < n_lanes; lane++)
                projections[(first + lane) * width + j] = ((const real *)coefficient)[lane];
            *coefficient = splat(0);
        }
        vec residual_squares = sum_squares(coefficients, quantizer->n_features);
        vec residual_norm = vsqrt(residual_squares), norm = vsqrt(squares + residual_squares);
        for (int lane = 0; lane < n_lanes; lane++) {
            projections[(first + lane + 1) * width - 1] = residual_norm[lane];
            norms[first + lane] = norm[lane];
        }
    }
    free(coefficients);
    return 1;
}

/* Rounds to the nearest integers, which must fit in int16. */
INLINE word_lanes round_lanes(vec values)
{
    vec signed_half = (vec)(((ivec)values & (ivec)splat(-0.0)) | (ivec)splat(0.5));
    return __builtin_convertvector(values + signed_half, word_lanes);
}

/* Computes the code of the coefficients in each lane. */
static void quantize_lanes(const struct quantizer *quantizer, const vec *coefficients,
                           word_lanes *code)
{
    const int32_t *order = quantizer->order;
    ptrdiff_t n_features = quantizer->n_features, n_words = get_word_count(n_features);
    vec norm = vsqrt(sum_squares(coefficients, n_features));
    vec step = vmax(norm, splat(MIN_NORM)) / CODE_NORM, inverse_step = 1 / step;
    word_lanes *words = code + CODE_WORDS, *tail_norms = words + n_words, squares = {0};
    ptrdiff_t n_stages = 0;
    for (ptrdiff_t i = 0; i < n_words; tail_norms[n_stages++] = squares)
        for (ptrdiff_t stop = get_stage_stop(i, n_words); i < stop; i++) {
            word_lanes low = round_lanes(coefficients[order[2 * i]] * inverse_step), high = {0};
            if (2 * i + 1 < n_features)
                high = round_lanes(coefficients[order[2 * i + 1]] * inverse_step);
            squares += low * low + high * high;
            words[i] = (low & UINT16_MAX) + high * (UINT16_MAX + 1);
        }
    for (ptrdiff_t stage = 0; stage < n_stages; stage++) {
        vec tail_norm = vsqrt(__builtin_convertvector(squares - tail_norms[stage], vec));
        /* Round up, with a margin for the error of the square root. */
        tail_norms[stage] = __builtin_convertvector(tail_norm + (real)1.5, word_lanes);
    }
    code[CODE_STEP] = TO_FLOAT_WORDS(step);
    code[CODE_HALF_SQUARED_NORM] =
        TO_FLOAT_WORDS(__builtin_convertvector(squares, vec) * step * step / 2);
}

static int quantize_rows(const struct quantizer *quantizer, const void *rows,
                         const int32_t *row_indices, ptrdiff_t count, bool is_packed,
                         int32_t *codes)
{
    ptrdiff_t n_features = quantizer->n_features, length = get_code_length(n_features);
    vec *coefficients = aligned_alloc(sizeof(vec), (n_features + length) * sizeof(vec));
    if (!coefficients)
        return 0;
    word_lanes *code = (word_lanes *)(coefficients + n_features);
    for (ptrdiff_t first = 0; first < count || (is_packed && first % PANEL); first += LANES) {
        transform_lanes(quantizer, rows, row_indices, first, count, coefficients);
        quantize_lanes(quantizer, coefficients, code);
        if (is_packed)
            for (ptrdiff_t i = 0; i < length; i++)
                memcpy(codes + (first / PANEL * length + i) * PANEL + first % PANEL, code + i,
                       sizeof *code);
        else
            for (int lane = 0; lane < MIN(LANES, count - first); lane++)
                for (ptrdiff_t i = 0; i < length; i++)
                    codes[(first + lane) * length + i] = code[i][lane];
    }
    free(coefficients);
    return 1;
}
