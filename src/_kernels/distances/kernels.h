/* The kernel table of distances.pyx. Void pointers point to floats of the table's dtype. */
#pragma once

#include "distances/metric.h"

/* Whether a distance is stored in out[row][column], in out[column][row], or in both. SYMMETRIC is
 * for rows against themselves, and skips the panels below the diagonal. */
enum store_mode { DIRECT = 1, TRANSPOSED = 2, SYMMETRIC = DIRECT | TRANSPOSED };

struct output_matrix {
    void *values;
    ptrdiff_t stride;
    int itemsize; /* float64 rows may fill a float32 matrix */
    enum store_mode store_mode;
};

/* Rows [top, bottom) and columns [left, right). `left` is a multiple of PANEL. */
struct block {
    ptrdiff_t top, bottom, left, right;
};

struct block_operands {
    const void *rows, *columns; /* all of them */
    const void *row_norms;      /* squared; they select the product form unless NULL */
};

struct distances_kernels {
    /* Returns the index of the first value that is NaN or outside [low, high], or n_values. */
    ptrdiff_t (*find_first_out_of_range)(const void *values, ptrdiff_t n_values, double low,
                                         double high);
    /* Only for float64, but `rows` may be float32. A row of `out` is the unit vector and one more
     * value: 1 for a zero vector, and otherwise 0. `out` is float32 if `float64_row`, a workspace
     * of one such row, is not NULL. */
    void (*normalize_rows)(const void *rows, int itemsize, ptrdiff_t n_rows, ptrdiff_t n_features,
                           bool subtract_mean, void *out, void *float64_row);
    void (*compute_squared_norms)(const void *rows, ptrdiff_t n_rows, ptrdiff_t n_features,
                                  void *norms);
    void (*pack_panels)(const void *rows, ptrdiff_t n_rows, ptrdiff_t n_features, void *panels);
    /* Partitions the rows of leaves [start, stop), and returns the right subtree's first leaf. */
    ptrdiff_t (*split_leaves)(const void *rows, ptrdiff_t n_features,
                              const struct kd_leaves *leaves, ptrdiff_t start, ptrdiff_t stop);
    /* Orders the rows of leaves [start, stop), and fills their rows, panels and boxes. */
    void (*build_leaves)(const void *rows, ptrdiff_t n_features, const struct kd_leaves *leaves,
                         ptrdiff_t start, ptrdiff_t stop);
    /* Returns the number of floats that compute_block needs, aligned to a cache line. */
    ptrdiff_t (*get_workspace_size)(const struct metric *metric,
                                    const struct block_operands *operands, struct block block);
    void (*compute_block)(const struct metric *metric, const struct block_operands *operands,
                          struct block block, const struct output_matrix *out, void *workspace);
};
