/* The statistics of the bands at one scale, for LANES curves. */
#pragma once

#include "patterns/bands.h"

enum { WORD_POINTS = 3 }; /* a sign word has this many bits per band */

INLINE vec convert_counts(ivec counts) { return __builtin_convertvector(counts, vec); }

/* Returns an integer lane by a scalar load, which is cheaper than extracting it from a register. */
INLINE integer read_lane(const vec *vector, int lane)
{
    integer value;
    memcpy(&value, (const real *)vector + lane, sizeof value);
    return value;
}

/* Computes the fractions of a band above the thresholds, and its minimum and maximum. */
static void summarize_band(const vec *band, ptrdiff_t n_points, const real *thresholds,
                           vec *curve_fractions, vec *segment_fractions, vec *extremes)
{
    vec limits[N_THRESHOLDS], low = band[0], high = low;
    ivec counts[N_THRESHOLDS], previous_counts[N_SEGMENT_THRESHOLDS];
    UNROLLED for (int i = 0; i < N_THRESHOLDS; i++)
        limits[i] = splat(thresholds[i]), counts[i] = (ivec){0};
    for (int segment = 0; segment < N_SEGMENTS; segment++) {
        ptrdiff_t start = segment * n_points / N_SEGMENTS;
        ptrdiff_t stop = (segment + 1) * n_points / N_SEGMENTS;
        UNROLLED for (int i = 0; i < N_SEGMENT_THRESHOLDS; i++)
            previous_counts[i] = counts[2 * i + 1];
        for (ptrdiff_t t = start; t < stop; t++) {
            UNROLLED for (int i = 0; i < N_THRESHOLDS; i++) counts[i] -= band[t] > limits[i];
            low = vmin(low, band[t]), high = vmax(high, band[t]);
        }
        real weight = 1 / (real)MAX(1, stop - start);
        UNROLLED for (int i = 0; i < N_SEGMENT_THRESHOLDS; i++)
            *segment_fractions++ = convert_counts(counts[2 * i + 1] - previous_counts[i]) * weight;
    }
    UNROLLED for (int i = 0; i < N_THRESHOLDS; i++)
        curve_fractions[i] = convert_counts(counts[i]) * (1 / (real)n_points);
    extremes[0] = low, extremes[1] = high;
}

/* Computes the square roots of the frequencies of the sign words: first those of the curvature
 * and the slope, then those of the slope and the smooth. A word's low bits are its first band, and
 * within a band its earlier points. */
static void count_sign_words(const struct band_workspace *workspace, ptrdiff_t step,
                             real sign_threshold, vec *frequencies)
{
    ptrdiff_t n_points = workspace->n_points, spacing = SIGN_SPACING * step;
    const vec *smooth = workspace->bands[SMOOTH], *slope = workspace->bands[SLOPE];
    const vec *curvature = workspace->bands[CURVATURE];
    vec *signs = workspace->signs;
    for (ptrdiff_t t = 0; t < n_points; t++)
        signs[t] = (vec)(((curvature[t] > sign_threshold) & 1) |
                         ((slope[t] > sign_threshold) & (1 << WORD_POINTS)) |
                         ((smooth[t] > sign_threshold) & (1 << 2 * WORD_POINTS)));
    extend_ends(signs, n_points, spacing);

    /* The slope and the curvature are no longer needed, so the bin offsets replace them. */
#define LANE_OFFSET(i) i
    vec *first_bins = workspace->bands[SLOPE], *second_bins = workspace->bands[CURVATURE];
    ivec lanes = {EACH_LANE(LANE_OFFSET)};
    for (ptrdiff_t t = 0; t < n_points; t++) {
        ivec bits = (ivec)signs[t - spacing] | (ivec)signs[t] << 1 | (ivec)signs[t + spacing] << 2;
        first_bins[t] = (vec)((bits & (N_SIGN_WORDS - 1)) * LANES + lanes);
        second_bins[t] = (vec)(((bits >> WORD_POINTS) + N_SIGN_WORDS) * LANES + lanes);
    }
    _Alignas(vec) integer counts[2 * N_SIGN_WORDS * LANES] = {0};
    for (ptrdiff_t t = 0; t < n_points; t++)
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            counts[read_lane(first_bins + t, lane)]++;
            counts[read_lane(second_bins + t, lane)]++;
        }
    for (int word = 0; word < 2 * N_SIGN_WORDS; word++) {
        vec word_counts = convert_counts((ivec)load((const real *)(counts + word * LANES)));
        frequencies[word] = vsqrt(word_counts * (1 / (real)n_points));
    }
}

/* Computes FEATURES_PER_SCALE features. It overwrites the slope and the curvature. */
static void summarize_scale(const struct band_workspace *workspace, ptrdiff_t step,
                            const real *thresholds, real sign_threshold, vec *features)
{
    vec *segment_fractions = features + N_CURVE_FRACTIONS;
    vec *extremes = segment_fractions + N_SEGMENT_FRACTIONS;
    for (int band = 0; band < N_BANDS; band++)
        summarize_band(workspace->bands[band], workspace->n_points,
                       thresholds + band * N_THRESHOLDS, features + band * N_THRESHOLDS,
                       segment_fractions + band * N_SEGMENTS * N_SEGMENT_THRESHOLDS,
                       extremes + 2 * band);
    count_sign_words(workspace, step, sign_threshold, extremes + N_EXTREMES);
}
