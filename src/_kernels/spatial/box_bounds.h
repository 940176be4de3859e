/* Lower bounds on distances, from bounding boxes. A point is a box whose corners coincide. */
#pragma once

#include "distances/lp_norms.h"

/* Implements find_boxes_within_radius for a separable metric on every `step`-th feature. */
INLINE uint32_t compute_box_mask(enum metric_kind kind, ptrdiff_t n_features, ptrdiff_t step,
                                 const real *low, const real *high, const real *low_panel,
                                 const real *high_panel, const real *search_radii)
{
    uint32_t mask = 0;
    real tolerance = get_bound_tolerance(n_features);
    for (int lane = 0; lane < PANEL; lane += 2 * LANES) {
        vec sums[2] = {{0}, {0}};
        for (ptrdiff_t j = 0; j < n_features; j += step)
            UNROLLED for (int half = 0; half < 2; half++) {
                ptrdiff_t offset = j * PANEL + lane + half * LANES;
                vec max_low = vmax(load(low_panel + offset), splat(low[j]));
                vec gap = max_low - vmin(load(high_panel + offset), splat(high[j]));
                sums[half] = accumulate_difference(kind, sums[half], vmax(gap, splat(0)));
            }
        UNROLLED for (int half = 0; half < 2; half++) {
            vec limit = load(search_radii + lane + half * LANES) * tolerance;
            /* A squared limit may overflow to infinity, and is kept above the underflow range. */
            limit = kind == EUCLIDEAN ? limit * limit + REAL_MIN * n_features : limit;
            vec bound = kind == EUCLIDEAN ? sums[half] : finalize_distance(kind, sums[half]);
            mask |= (less_than_mask(limit, bound) ^ ALL_LANES) << (lane + half * LANES);
        }
    }
    return mask;
}

/* Returns a mask whose bit i is clear only if box i of the panels is farther than search_radii[i]
 * from the box [low, high]. A metric without a case below is never pruned. */
static uint32_t find_boxes_within_radius(const struct metric *metric, const real *low,
                                         const real *high, const real *low_panel,
                                         const real *high_panel, const real *search_radii)
{
    enum metric_kind kind = metric->kind;
    if (kind == MINKOWSKI) /* a p-norm is at least any norm with a larger p */
        kind = metric->p <= 2 ? EUCLIDEAN : CHEBYSHEV;
    ptrdiff_t n_features = metric->n_features;
#define BOX_MASK(kind, step) \
    compute_box_mask(kind, n_features, step, low, high, low_panel, high_panel, search_radii)
    switch (kind) {
    case EUCLIDEAN: return BOX_MASK(EUCLIDEAN, 1);
    case HALF_SQUARED: return BOX_MASK(HALF_SQUARED, 1);
    case MANHATTAN: return BOX_MASK(MANHATTAN, 1);
    case CHEBYSHEV: return BOX_MASK(CHEBYSHEV, 1);
    /* Every warping path matches the first points and the last points. */
    case DTW: return BOX_MASK(EUCLIDEAN, n_features - 1);
    default: return UINT32_MAX;
    }
#undef BOX_MASK
}
