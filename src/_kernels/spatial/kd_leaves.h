/* The k-d ordering of rows: each split is at a multiple of PANEL, on the most variable feature. */
#pragma once

#include "common/panel.h"

enum { SPREAD_PAIRS = 16 }; /* of sampled rows, to estimate a feature's spread */

/* Knuth's MMIX generator, which samples the pivots. */
#define LCG_MULTIPLIER 6364136223846793005u
#define LCG_INCREMENT 1442695040888963407u

/* The spread is the sum of absolute differences within the pairs. Unlike the range, it is rarely
 * dominated by one outlier. */
static ptrdiff_t select_split_feature(const real *rows, ptrdiff_t n_features, const int32_t *order,
                                      ptrdiff_t n_rows)
{
    ptrdiff_t stride = n_rows / (2 * SPREAD_PAIRS), best_feature = 0;
    real max_spread = -1;
    for (ptrdiff_t j = 0; j < n_features; j++) {
        real spread = 0;
        for (ptrdiff_t i = 0; i < SPREAD_PAIRS; i++)
            spread += fabs(rows[order[i * stride] * n_features + j] -
                           rows[order[(i + SPREAD_PAIRS) * stride] * n_features + j]);
        if (spread > max_spread)
            max_spread = spread, best_feature = j;
    }
    return best_feature;
}

/* Moves the keys < pivot (<= if `inclusive`) to the front of [start, stop), without branches.
 * Returns the index after the last of them. */
INLINE ptrdiff_t partition_keys(real *keys, int32_t *order, ptrdiff_t start, ptrdiff_t stop,
                                real pivot, bool inclusive)
{
    ptrdiff_t boundary = start;
    for (ptrdiff_t i = start; i < stop; i++) {
        real key = keys[i];
        int32_t row = order[i];
        keys[i] = keys[boundary], order[i] = order[boundary];
        keys[boundary] = key, order[boundary] = row;
        boundary += inclusive ? key <= pivot : key < pivot;
    }
    return boundary;
}

/* Reorders so that no key before `split` exceeds a key from `split` on. Returns a value that
 * separates the two parts. */
static real quickselect(real *keys, int32_t *order, ptrdiff_t n_keys, ptrdiff_t split)
{
    uint64_t rng_state = n_keys;
    real pivot = 0;
    for (ptrdiff_t start = 0, stop = n_keys; start < split && split < stop;) {
        real sample[3];
        for (int i = 0; i < 3; i++) {
            rng_state = rng_state * LCG_MULTIPLIER + LCG_INCREMENT;
            sample[i] = keys[start + ((rng_state >> 32) * (stop - start) >> 32)];
        }
        pivot = MAX(MIN(sample[0], sample[1]), MIN(MAX(sample[0], sample[1]), sample[2]));
        ptrdiff_t boundary = partition_keys(keys, order, start, stop, pivot, false);
        if (boundary == start) /* the pivot is the minimum: skip all its duplicates */
            start = partition_keys(keys, order, start, stop, pivot, true);
        else if (boundary <= split)
            start = boundary;
        else
            stop = boundary;
    }
    return pivot;
}

static ptrdiff_t split_leaves(const void *input, ptrdiff_t n_features,
                              const struct kd_leaves *leaves, ptrdiff_t start, ptrdiff_t stop)
{
    const real *rows = input;
    ptrdiff_t n_rows = MIN(stop * PANEL, leaves->n_rows) - start * PANEL;
    ptrdiff_t n_left = count_left_leaves(stop - start), middle = start + n_left;
    int32_t *order = leaves->order + start * PANEL;
    real *keys = (real *)leaves->panels + start * PANEL * n_features; /* unused until packed */
    ptrdiff_t feature = select_split_feature(rows, n_features, order, n_rows);
    for (ptrdiff_t i = 0; i < n_rows; i++)
        keys[i] = rows[order[i] * n_features + feature];
    leaves->split_features[middle] = feature;
    ((real *)leaves->split_values)[middle] = quickselect(keys, order, n_rows, n_left * PANEL);
    return middle;
}

static void fill_leaf(const real *input, ptrdiff_t n_features, const struct kd_leaves *leaves,
                      ptrdiff_t leaf)
{
    ptrdiff_t first = leaf * PANEL, n_rows = MIN(PANEL, leaves->n_rows - first);
    real *rows = (real *)leaves->rows + first * n_features;
    real *panel = (real *)leaves->panels + first * n_features;
    for (ptrdiff_t i = 0; i < n_rows; i++)
        memcpy(rows + i * n_features, get_row(input, n_features, leaves->order, first + i),
               n_features * sizeof(real));
    pack_panel(input, input + leaves->n_rows * n_features, n_features, leaves->order + first,
               n_rows, panel);
    compute_panel_box(panel, n_features, (real *)leaves->low + leaf * n_features,
                      (real *)leaves->high + leaf * n_features);
}

static void build_leaves(const void *input, ptrdiff_t n_features, const struct kd_leaves *leaves,
                         ptrdiff_t start, ptrdiff_t stop)
{
    while (stop - start > 1) {
        ptrdiff_t middle = split_leaves(input, n_features, leaves, start, stop);
        build_leaves(input, n_features, leaves, start, middle);
        start = middle;
    }
    fill_leaf(input, n_features, leaves, start);
}
