/* Conversion between rows and the layout with a curve in each lane. */
#pragma once

#include "common/simd.h"

/* out[column][row] = matrix[row][column]. The last tiles overlap, so no access is out of bounds. */
static void transpose_matrix(const real *matrix, ptrdiff_t stride, ptrdiff_t n_rows,
                             ptrdiff_t n_columns, real *out, ptrdiff_t out_stride)
{
    if (n_rows < LANES || n_columns < LANES) {
        for (ptrdiff_t row = 0; row < n_rows; row++)
            for (ptrdiff_t column = 0; column < n_columns; column++)
                out[column * out_stride + row] = matrix[row * stride + column];
        return;
    }
    for (ptrdiff_t top = 0; top < n_rows; top += LANES)
        for (ptrdiff_t left = 0; left < n_columns; left += LANES) {
            ptrdiff_t row = MIN(top, n_rows - LANES), column = MIN(left, n_columns - LANES);
            vec tile[LANES];
            UNROLLED for (int i = 0; i < LANES; i++)
                tile[i] = load(matrix + (row + i) * stride + column);
            transpose(tile);
            UNROLLED for (int i = 0; i < LANES; i++)
                store(out + (column + i) * out_stride + row, tile[i]);
        }
}
