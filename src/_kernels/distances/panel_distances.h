/* The distances from some rows to one panel, under any metric of metrics.def. */
#pragma once

#include "common/dispatch.h"
#include "common/panel.h"
#include "distances/variant.h"

#define accumulate_feature_block VARIANT_SYMBOL(accumulate_feature_block)

/* Runs one of the count_feature_blocks() passes of compute_panel_distances. `out` contains
 * partial sums until the last pass. */
void accumulate_feature_block(const struct metric *metric, ptrdiff_t block, const real *rows,
                              const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                              real *out, ptrdiff_t out_stride);

/* Sets out[i * out_stride + lane] to the distance from get_row(rows, row_indices, i) to row `lane`
 * of the panel. The Cython caller must then call check_distance_status. */
INLINE void compute_panel_distances(const struct metric *metric, const real *rows,
                                    const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                                    real *out, ptrdiff_t out_stride)
{
    for (ptrdiff_t block = 0; block < count_feature_blocks(metric); block++)
        accumulate_feature_block(metric, block, rows, row_indices, n_rows, panel, out, out_stride);
}
