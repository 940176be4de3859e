/* Separable distances without a panel, for blocks with too few pairs to amortize the packing.
 * A vector lane sums one feature block of one pair. The order of the sums is that of lp_norms.h,
 * and so are the bits of each distance. */
#pragma once

#include "distances/lp_norms.h"

enum {
    /* Independent sums hide the latency. GCC would not contract a single chain into FMAs, which
     * would change the bits. */
    RUN_VECTORS = 2,
    RUN_BATCH = RUN_VECTORS * LANES,
};

/* One row, and up to PANEL consecutive columns. */
struct unpacked_pairs {
    const real *row, *columns;
    ptrdiff_t n_features;
    int n_columns;
};

/* Sets out[k] to the sum over the first `length` differences of x[k] and y[k]. */
INLINE void sum_run_batch(enum metric_kind kind, const real *const x[RUN_BATCH],
                          const real *const y[RUN_BATCH], ptrdiff_t length, real out[RUN_BATCH])
{
    vec sums[RUN_VECTORS] = {{0}};
    ptrdiff_t j = 0;
    for (; j + LANES <= length; j += LANES)
        UNROLLED for (int v = 0; v < RUN_VECTORS; v++) {
            vec square[LANES];
            UNROLLED for (int lane = 0; lane < LANES; lane++)
                square[lane] = load(y[v * LANES + lane] + j) - load(x[v * LANES + lane] + j);
            transpose(square);
            UNROLLED for (int i = 0; i < LANES; i++)
                sums[v] = accumulate_difference(kind, sums[v], square[i]);
        }
    for (; j < length; j++)
        UNROLLED for (int v = 0; v < RUN_VECTORS; v++) {
#define LANE_DIFFERENCE(lane) y[v * LANES + lane][j] - x[v * LANES + lane][j]
            sums[v] = accumulate_difference(kind, sums[v], (vec){EACH_LANE(LANE_DIFFERENCE)});
        }
    UNROLLED for (int v = 0; v < RUN_VECTORS; v++) store(out + v * LANES, sums[v]);
}

/* Adds n_runs consecutive runs of `length` features, from first_feature, to each pair's total. */
INLINE void accumulate_runs(enum metric_kind kind, const struct unpacked_pairs *pairs,
                            ptrdiff_t first_feature, ptrdiff_t n_runs, ptrdiff_t length,
                            real totals[PANEL])
{
    ptrdiff_t n_items = n_runs * pairs->n_columns;
    for (ptrdiff_t first = 0; first < n_items; first += RUN_BATCH) {
        const real *x[RUN_BATCH], *y[RUN_BATCH];
        UNROLLED for (int k = 0; k < RUN_BATCH; k++) {
            ptrdiff_t item = MIN(first + k, n_items - 1);
            ptrdiff_t feature = first_feature + item % n_runs * length;
            x[k] = pairs->row + feature;
            y[k] = pairs->columns + item / n_runs * pairs->n_features + feature;
        }
        real sums[RUN_BATCH];
        sum_run_batch(kind, x, y, length, sums);
        for (int k = 0; k < MIN(RUN_BATCH, n_items - first); k++) {
            real *total = totals + (first + k) / n_runs;
            *total = kind == CHEBYSHEV ? MAX(*total, sums[k]) : *total + sums[k];
        }
    }
}

INLINE void compute_pair_distances(enum metric_kind kind, const struct unpacked_pairs *pairs,
                                   real out[PANEL])
{
    ptrdiff_t n_full_blocks = (pairs->n_features - 1) / FEATURE_BLOCK;
    ptrdiff_t last_block = n_full_blocks * FEATURE_BLOCK;
    memset(out, 0, PANEL * sizeof *out);
    accumulate_runs(kind, pairs, 0, n_full_blocks, FEATURE_BLOCK, out);
    accumulate_runs(kind, pairs, last_block, 1, pairs->n_features - last_block, out);
    for (int lane = 0; lane < PANEL; lane += LANES)
        store(out + lane, finalize_distance(kind, load(out + lane)));
}

/* Stores the distances. Returns false if they must be computed from a panel instead. */
static bool compute_unpacked_distances(enum metric_kind metric_kind,
                                       const struct unpacked_pairs *pairs, real out[PANEL])
{
    switch (metric_kind) {
#define SEPARABLE_METRIC(kind, name)                                                               \
    case kind:                                                                                     \
        compute_pair_distances(kind, pairs, out);                                                  \
        return kind != EUCLIDEAN || !needs_rescaling(pairs->row, pairs->columns, pairs->n_columns, \
                                                     pairs->n_features, out);
#define METRIC(kind, name, is_banded, function)
#include "distances/metrics.def"
    default: return false;
    }
}
