/* Normalization of rows to unit vectors, for which 1 - cos is half the squared distance. */
#pragma once

#include <stdbool.h>

#include "common/simd.h"

/* A row whose squared norm is outside this range is first rescaled by a power of two. */
#define MIN_SQUARED_NORM 1e-280
#define MAX_SQUARED_NORM 1e280
#define NORM_UNDERFLOW_SCALE 0x1p700
#define NORM_OVERFLOW_SCALE 0x1p-600

enum summand { VALUES, SQUARES };

INLINE real sum_row(const real *row, ptrdiff_t n_features, enum summand summand)
{
    vec sums[2] = {{0}, {0}};
    ptrdiff_t j = 0;
    for (; j + 2 * LANES <= n_features; j += 2 * LANES)
        UNROLLED for (int half = 0; half < 2; half++) {
            vec values = load(row + j + half * LANES);
            sums[half] += summand == SQUARES ? values * values : values;
        }
    real sum = 0;
    for (; j < n_features; j++)
        sum += summand == SQUARES ? row[j] * row[j] : row[j];
    return sum + reduce_sum(sums[0] + sums[1]);
}

/* `out` may be `row`. */
INLINE void shift_and_scale(const real *row, ptrdiff_t n_features, real shift, real scale,
                            real *out)
{
    ptrdiff_t j = 0;
    for (; j + LANES <= n_features; j += LANES)
        store(out + j, (load(row + j) - shift) * scale);
    for (; j < n_features; j++)
        out[j] = (row[j] - shift) * scale;
}

/* `out` may be `row`. */
INLINE void normalize_row(const real *row, ptrdiff_t n_features, bool subtract_mean, real *out)
{
    if (subtract_mean) {
        /* Subtracting the first value makes a constant row exactly zero; the mean may not. */
        shift_and_scale(row, n_features, row[0], 1, out);
        row = out;
        shift_and_scale(row, n_features, sum_row(row, n_features, VALUES) / n_features, 1, out);
    }
    double squared_norm = sum_row(row, n_features, SQUARES);
    if (squared_norm < MIN_SQUARED_NORM || squared_norm > MAX_SQUARED_NORM) {
        double scale = squared_norm < 1 ? NORM_UNDERFLOW_SCALE : NORM_OVERFLOW_SCALE;
        shift_and_scale(row, n_features, 0, scale, out);
        row = out;
        squared_norm = sum_row(row, n_features, SQUARES);
    }
    shift_and_scale(row, n_features, 0, squared_norm ? 1 / sqrt(squared_norm) : 0, out);
    out[n_features] = squared_norm == 0;
}

static void normalize_rows(const void *rows, int itemsize, ptrdiff_t n_rows, ptrdiff_t n_features,
                           bool subtract_mean, void *out, void *float64_row)
{
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        real *row = float64_row ? float64_row : (real *)out + i * (n_features + 1);
        const real *source = row;
        if (itemsize == sizeof(real))
            source = (const real *)rows + i * n_features;
        else
            for (ptrdiff_t j = 0; j < n_features; j++)
                row[j] = ((const float *)rows)[i * n_features + j];
        normalize_row(source, n_features, subtract_mean, row);
        if (float64_row)
            for (ptrdiff_t j = 0; j <= n_features; j++)
                ((float *)out)[i * (n_features + 1) + j] = row[j];
    }
}
