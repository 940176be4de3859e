/* The undecimated Haar bands of LANES z-normalized curves. A point is a vector, with a curve in
 * each lane, so a curve's result does not depend on the other curves. */
#pragma once

#include <stdlib.h>

#include "common/simd.h"
#include "patterns/kernels.h"
#include "wavelets/transpose.h"

enum band { SMOOTH, SLOPE, CURVATURE };
enum { SIGN_SPACING = 2 }; /* between the points of a sign word, in units of the scale */

/* Each signal has a margin on both sides, which implements the clamping of indices. */
struct band_workspace {
    vec *bands[N_BANDS], *next_smooth, *signs;
    vec *allocation; /* starts with the `n_extra` vectors of allocate_bands */
    ptrdiff_t n_points;
};

/* The caller frees `allocation`, which is NULL on failure. */
static struct band_workspace allocate_bands(struct channel_rows rows, ptrdiff_t n_extra)
{
    /* The padding keeps signals of 2^n points from sharing their cache sets. */
    enum { N_SIGNALS = N_BANDS + 2, PADDING = 6 };
    ptrdiff_t margin = (ptrdiff_t)SIGN_SPACING << (rows.n_scales - 1);
    ptrdiff_t size = rows.n_points + 2 * margin + PADDING;
    vec *memory = aligned_alloc(sizeof(vec), (n_extra + N_SIGNALS * size) * sizeof(vec));
    if (!memory)
        return (struct band_workspace){0};
    vec *first = memory + n_extra + margin;
    return (struct band_workspace){{first, first + size, first + 2 * size},
                                   first + 3 * size, first + 4 * size, memory, rows.n_points};
}

INLINE void extend_ends(vec *signal, ptrdiff_t n_points, ptrdiff_t margin)
{
    vec first = signal[0], last = signal[n_points - 1];
    for (ptrdiff_t i = 0; i < margin; i++) signal[-1 - i] = first, signal[n_points + i] = last;
}

/* Converts a curve to float32 values within (-8, 8) that start at 0, by exact scaling. This avoids
 * overflow, underflow and the rounding error of a large offset. */
static void rescale_curve(const input_real *restrict curve, ptrdiff_t n_points, real *restrict out)
{
    enum { MAX_EXPONENT = sizeof(input_real) == sizeof(float) ? FLT_MAX_EXP : DBL_MAX_EXP };
    /* Magnitudes order like their bit patterns, and an integer maximum is vectorized. */
    union { input_real value; input_bits bits; } largest = {0}, magnitude;
    for (ptrdiff_t t = 0; t < n_points; t++) {
        magnitude.value = fabs(curve[t]);
        largest.bits = MAX(largest.bits, magnitude.bits);
    }
    int exponent;
    frexp(largest.value, &exponent);
    input_real factor = ldexp(1, MIN(MAX(-exponent, 2 - MAX_EXPONENT), MAX_EXPONENT - 1));
    for (ptrdiff_t t = 0; t < n_points; t++) out[t] = curve[t] * factor - curve[0] * factor;
}

/* Z-normalizes rescaled curves in place. A constant curve stays 0. */
static void normalize_curves(vec *points, ptrdiff_t n_points)
{
    vec mean = {0}, variance = {0};
    for (ptrdiff_t t = 0; t < n_points; t++) mean += points[t];
    mean /= (real)n_points;
    for (ptrdiff_t t = 0; t < n_points; t++) variance += (points[t] - mean) * (points[t] - mean);
    vec factor = 1 / vsqrt(vmax(variance / (real)n_points, splat(REAL_MIN)));
    for (ptrdiff_t t = 0; t < n_points; t++) points[t] = (points[t] - mean) * factor;
}

/* Loads up to LANES rows from `first_row` on into `next_smooth`, and returns their number. */
static int load_curves(struct channel_rows rows, ptrdiff_t first_row,
                       const struct band_workspace *workspace)
{
    int n_lanes = MIN(LANES, rows.n_rows - first_row);
    if (n_lanes < LANES)
        memset(workspace->next_smooth, 0, rows.n_points * sizeof(vec));
    real *rescaled = (real *)workspace->signs;
    for (int lane = 0; lane < n_lanes; lane++)
        rescale_curve((const input_real *)rows.values + (first_row + lane) * rows.stride,
                      rows.n_points, rescaled + lane * rows.n_points);
    transpose_matrix(rescaled, rows.n_points, n_lanes, rows.n_points,
                     (real *)workspace->next_smooth, LANES);
    normalize_curves(workspace->next_smooth, rows.n_points);
    return n_lanes;
}

/* Computes the bands at a scale of `step` points, from the `next_smooth` of the previous scale. */
static void compute_bands(struct band_workspace *workspace, ptrdiff_t step)
{
    vec *restrict smooth = workspace->next_smooth, *restrict next = workspace->bands[SMOOTH];
    vec *restrict slope = workspace->bands[SLOPE];
    vec *restrict curvature = workspace->bands[CURVATURE];
    ptrdiff_t n_points = workspace->n_points;
    extend_ends(smooth, n_points, step);
    for (ptrdiff_t t = 0; t < n_points; t++) {
        vec left = smooth[t - step / 2], right = smooth[t + step - step / 2];
        slope[t] = (right - left) / 2;
        curvature[t] = (smooth[t - step] + smooth[t + step]) / 4 - smooth[t] / 2;
        next[t] = (left + right) / 2;
    }
    workspace->bands[SMOOTH] = smooth, workspace->next_smooth = next;
}
