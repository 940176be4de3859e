/* Packing of rows into a panel. */
#pragma once

#include "common/simd.h"
#include "distances/metric.h"

/* Below this distance, the squared differences have lost digits to underflow. */
#define MIN_SAFE_DISTANCE BY_DTYPE(1e-15f, 1e-140)

/* Returns rows[row_indices[i]], or rows[i] if row_indices is NULL. */
INLINE const real *get_row(const real *rows, ptrdiff_t n_features, const int32_t *row_indices,
                           ptrdiff_t i)
{
    return rows + n_features * (row_indices ? row_indices[i] : i);
}

/* Packs 1 to PANEL rows. Full vectors are loaded past a row's end, but never past `rows_end`. */
static inline void pack_panel(const real *rows, const real *rows_end, ptrdiff_t n_features,
                              const int32_t *row_indices, int n_rows, real *panel)
{
    ptrdiff_t padded_features = (n_features + LANES - 1) / LANES * LANES;
    for (int first = 0; first < PANEL; first += LANES) {
        const real *row[LANES];
        int in_bounds = 1;
        for (int lane = 0; lane < LANES; lane++) {
            row[lane] = get_row(rows, n_features, row_indices, MIN(first + lane, n_rows - 1));
            in_bounds &= rows_end - row[lane] >= padded_features;
        }
        ptrdiff_t j = 0;
        for (; j < n_features && (in_bounds || j + LANES <= n_features); j += LANES) {
            vec square[LANES];
            UNROLLED for (int lane = 0; lane < LANES; lane++) square[lane] = load(row[lane] + j);
            transpose(square);
            UNROLLED for (int i = 0; i < LANES; i++)
                if (j + i < n_features)
                    store(panel + (j + i) * PANEL + first, square[i]);
        }
        for (; j < n_features; j++)
            for (int lane = 0; lane < LANES; lane++)
                panel[j * PANEL + first + lane] = row[lane][j];
    }
}

/* Computes the corners of a panel's bounding box. */
static inline void compute_panel_box(const real *panel, ptrdiff_t n_features, real *low, real *high)
{
    for (ptrdiff_t j = 0; j < n_features; j++) {
        vec minimum = load(panel + j * PANEL), maximum = minimum;
        for (int lane = LANES; lane < PANEL; lane += LANES) {
            minimum = vmin(minimum, load(panel + j * PANEL + lane));
            maximum = vmax(maximum, load(panel + j * PANEL + lane));
        }
        low[j] = reduce_min(minimum), high[j] = reduce_max(maximum);
    }
}

/* Returns the factor by which rounding can make a lower bound exceed the computed distance. */
INLINE real get_bound_tolerance(ptrdiff_t n_features)
{
    enum { EXTRA_ROUNDINGS = 16 }; /* besides one per feature */
    return 1 + (n_features + EXTRA_ROUNDINGS) * 2 * REAL_EPSILON;
}
