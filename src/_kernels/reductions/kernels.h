/* The kernel table of reductions.pyx. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct reductions_kernels {
    /* Sets sums[j] to the sum over i of weights[i] * min(values[i][j], caps[i]), with each term
     * rounded to the last bit of `rounding_offset`. `values` and `caps` have the table's dtype.
     * `weights` and `caps` may be NULL. */
    void (*sum_columns)(const void *values, ptrdiff_t n_rows, ptrdiff_t n_columns,
                        const double *weights, const void *caps, double rounding_offset,
                        double *sums);
    /* Adds each row, with the same rounding, to the row of `sums` that its label selects, and 1 to
     * that entry of `counts`. Skips a row whose label is not in [0, n_labels). */
    void (*sum_by_label)(const void *values, ptrdiff_t n_rows, ptrdiff_t n_columns,
                         const int32_t *labels, ptrdiff_t n_labels, double rounding_offset,
                         double *sums, int64_t *counts);
    /* Returns the number of rows with a negative value. */
    ptrdiff_t (*count_negative_rows)(const void *values, ptrdiff_t n_rows, ptrdiff_t n_columns);
};
