/* The kernel table of patterns.pyx. Only the curves have the table's dtype; the rest is float32.
 * A function that returns an int returns nonzero if an allocation failed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The features of one scale, in order. The bands are the smooth, the slope and the curvature. */
enum {
    N_BANDS = 3,
    N_THRESHOLDS = 7,
    N_SEGMENTS = 8,
    N_SEGMENT_THRESHOLDS = N_THRESHOLDS / 2, /* those with an odd index */
    N_SIGN_WORDS = 64,                       /* 2 bands at 3 points */

    N_CURVE_FRACTIONS = N_BANDS * N_THRESHOLDS,
    N_SEGMENT_FRACTIONS = N_BANDS * N_SEGMENTS * N_SEGMENT_THRESHOLDS,
    N_EXTREMES = N_BANDS * 2,
    FEATURES_PER_SCALE = N_CURVE_FRACTIONS + N_SEGMENT_FRACTIONS + N_EXTREMES + 2 * N_SIGN_WORDS,
};

/* One channel of `n_rows` curves, which are `stride` values apart. */
struct channel_rows {
    const void *values;
    ptrdiff_t n_rows, n_points, stride;
    int n_scales;
};

struct matrix {
    const float *values;
    ptrdiff_t n_rows, n_columns;
};

/* A sparse matrix in which each row has `count` weights, in the columns `indices`. */
struct neighbor_graph {
    const float *weights;
    const int64_t *indices;
    ptrdiff_t n_rows;
    int count;
};

enum { MAX_NEAREST_LANDMARKS = 12, COLUMN_MULTIPLE = 16 };

struct patterns_kernels {
    /* Sets out[scale][band][row][i] to the coefficient at points[i]. */
    int (*sample_bands)(struct channel_rows rows, const int64_t *points, ptrdiff_t n_sampled,
                        float *out);
    /* Writes n_scales * FEATURES_PER_SCALE features per row, `out_stride` floats apart.
     * `thresholds` is [scale][band][N_THRESHOLDS]. A sign bit is set above `sign_threshold`. */
    int (*compute_histograms)(struct channel_rows rows, const float *thresholds,
                              float sign_threshold, float *out, ptrdiff_t out_stride);
    /* out = rows @ weights. Each sum runs over the inputs in order, whatever the other rows. */
    int (*multiply_rows)(struct matrix rows, struct matrix weights, float *out);
    /* Finds each row's `count` nearest landmarks, in order up to rounding errors. */
    int (*find_nearest_landmarks)(struct matrix rows, struct matrix landmarks, int count,
                                  float *squared_distances, int64_t *indices);
    /* out += graph @ table, and optionally its transpose @ table. The number of columns is a
     * multiple of COLUMN_MULTIPLE. */
    void (*sum_neighbors)(struct neighbor_graph graph, struct matrix table, int adds_transpose,
                          float *out);
};
