#include "reductions/kernels.h"

#include "common/simd.h"

typedef double double_vec __attribute__((vector_size(LANES * sizeof(double))));

struct terms {
    const real *values, *caps;
    const double *weights;
    ptrdiff_t n_rows, n_columns;
    double rounding_offset;
};

/* Sums 1 or 2 vectors of columns from `first_column` on, in registers. */
INLINE void sum_column_vectors(struct terms terms, ptrdiff_t first_column, int n_vectors,
                               double *sums)
{
    double_vec accumulators[2] = {{0}, {0}};
    for (ptrdiff_t i = 0; i < terms.n_rows; i++) {
        double weight = terms.weights ? terms.weights[i] : 1;
        vec cap = splat(terms.caps ? terms.caps[i] : INFINITY);
        const real *row = terms.values + i * terms.n_columns + first_column;
        UNROLLED for (int v = 0; v < n_vectors; v++) {
            vec values = vmin(load(row + v * LANES), cap);
            double_vec term = __builtin_convertvector(values, double_vec) * weight;
            accumulators[v] += (term + terms.rounding_offset) - terms.rounding_offset;
        }
    }
    memcpy(sums + first_column, accumulators, n_vectors * sizeof *accumulators);
}

static void sum_columns(const void *values, ptrdiff_t n_rows, ptrdiff_t n_columns,
                        const double *weights, const void *caps, double rounding_offset,
                        double *sums)
{
    struct terms terms = {values, caps, weights, n_rows, n_columns, rounding_offset};
    ptrdiff_t j = 0;
    for (; j + 2 * LANES <= n_columns; j += 2 * LANES)
        sum_column_vectors(terms, j, 2, sums);
    for (; j + LANES <= n_columns; j += LANES)
        sum_column_vectors(terms, j, 1, sums);
    for (; j < n_columns; j++) {
        double sum = 0;
        for (ptrdiff_t i = 0; i < n_rows; i++) {
            real value = terms.values[i * n_columns + j];
            value = caps ? MIN(value, terms.caps[i]) : value;
            sum += (value * (weights ? weights[i] : 1) + rounding_offset) - rounding_offset;
        }
        sums[j] = sum;
    }
}

INLINE void add_rows_by_label(const real *restrict values, ptrdiff_t n_rows, ptrdiff_t n_columns,
                              const int32_t *labels, ptrdiff_t n_labels, double rounding_offset,
                              double *restrict sums, int64_t *restrict counts)
{
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        if ((size_t)labels[i] >= (size_t)n_labels)
            continue;
        counts[labels[i]]++;
        const real *row = values + i * n_columns;
        double *sum = sums + labels[i] * n_columns;
        for (ptrdiff_t j = 0; j < n_columns; j++)
            sum[j] += rounding_offset ? (row[j] + rounding_offset) - rounding_offset : row[j];
    }
}

static void sum_by_label(const void *values, ptrdiff_t n_rows, ptrdiff_t n_columns,
                         const int32_t *labels, ptrdiff_t n_labels, double rounding_offset,
                         double *sums, int64_t *counts)
{
    if (n_columns == 1) /* constant arguments specialize the inlined loop */
        add_rows_by_label(values, n_rows, 1, labels, n_labels, rounding_offset, sums, counts);
    else if (rounding_offset == 0)
        add_rows_by_label(values, n_rows, n_columns, labels, n_labels, 0, sums, counts);
    else
        add_rows_by_label(values, n_rows, n_columns, labels, n_labels, rounding_offset, sums, counts);
}

static ptrdiff_t count_negative_rows(const void *values, ptrdiff_t n_rows, ptrdiff_t n_columns)
{
    ptrdiff_t count = 0;
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        const real *row = (const real *)values + i * n_columns;
        uint32_t mask = 0;
        ptrdiff_t j = 0;
        for (; j + LANES <= n_columns; j += LANES)
            mask |= less_than_mask(load(row + j), splat(0));
        for (; j < n_columns; j++)
            mask |= row[j] < 0;
        count += mask != 0;
    }
    return count;
}

const struct reductions_kernels KERNEL_TABLE = {sum_columns, sum_by_label, count_negative_rows};
