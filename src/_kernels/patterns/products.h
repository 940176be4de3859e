/* A matrix product in which a row's result has the same bits in any batch, unlike in BLAS. */
#pragma once

#include <stdlib.h>

#include "common/simd.h"
#include "patterns/kernels.h"

enum { TILE_ROWS = 4, TILE_VECTORS = 3, TILE_COLUMNS = TILE_VECTORS * LANES };

/* Finds the rows from `first` on. The last row fills an incomplete tile. */
INLINE void get_tile_rows(struct matrix rows, ptrdiff_t first, const real *tile_rows[TILE_ROWS])
{
    for (int row = 0; row < TILE_ROWS; row++)
        tile_rows[row] = rows.values + MIN(first + row, rows.n_rows - 1) * rows.n_columns;
}

/* Computes offsets + rows @ weights for TILE_COLUMNS packed columns, with the sums in registers. */
INLINE void multiply_tile(const real *const rows[TILE_ROWS], ptrdiff_t n_inputs, const vec *weights,
                          const vec *offsets, vec *out, ptrdiff_t out_stride)
{
    vec sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int row = 0; row < TILE_ROWS; row++)
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = offsets[v];
    for (ptrdiff_t input = 0; input < n_inputs; input++)
        UNROLLED for (int row = 0; row < TILE_ROWS; row++)
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
                sums[row][v] += rows[row][input] * weights[input * TILE_VECTORS + v];
    UNROLLED for (int row = 0; row < TILE_ROWS; row++)
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) out[row * out_stride + v] = sums[row][v];
}

static int multiply_rows(struct matrix rows, struct matrix weights, float *out)
{
    static const vec ZEROS[TILE_VECTORS];
    ptrdiff_t n_inputs = weights.n_rows, n_outputs = weights.n_columns;
    size_t packed_bytes = n_inputs * TILE_VECTORS * sizeof(vec);
    vec *packed = aligned_alloc(sizeof(vec), packed_bytes);
    if (!packed)
        return -1;
    memset(packed, 0, packed_bytes);
    for (ptrdiff_t column = 0; column < n_outputs; column += TILE_COLUMNS) {
        size_t row_bytes = MIN(TILE_COLUMNS, n_outputs - column) * sizeof(real);
        for (ptrdiff_t input = 0; input < n_inputs; input++)
            memcpy(packed + input * TILE_VECTORS, weights.values + input * n_outputs + column,
                   row_bytes);
        for (ptrdiff_t first = 0; first < rows.n_rows; first += TILE_ROWS) {
            const real *tile_rows[TILE_ROWS];
            vec tile[TILE_ROWS * TILE_VECTORS];
            get_tile_rows(rows, first, tile_rows);
            multiply_tile(tile_rows, n_inputs, packed, ZEROS, tile, TILE_VECTORS);
            for (int row = 0; row < MIN(TILE_ROWS, rows.n_rows - first); row++)
                memcpy(out + (first + row) * n_outputs + column, tile + row * TILE_VECTORS,
                       row_bytes);
        }
    }
    free(packed);
    return 0;
}
