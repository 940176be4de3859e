/* The kernel table of scalograms.pyx. Void pointers point to floats of the table's dtype. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { POINT_BLOCK = 16 };   /* adjacent points, a whole number of vectors on any processor */
enum { PRODUCT_BLOCK = 60 }; /* the rows, and the columns, whose products share the cache */

/* Point i of block b is the sum over the taps of weights[b][tap][i] * grid[starts[b] + tap]. */
struct interpolation {
    ptrdiff_t n_blocks, n_taps, grid_size;
    const int64_t *starts;
    const void *weights;
};

/* A row of moduli, scaled to a unit vector, is its mean plus a centered row. */
struct row_moments {
    double mean;     /* times the root of the length */
    double variance; /* the squared norm of the centered row */
    double energy;   /* the squared norm before the scaling, times the scale of the wavelet */
};

/* One scale of some scalograms. Rows are padded with zeros to `width`, in whole blocks. */
struct moduli {
    ptrdiff_t n_rows, width;
    void *rows;
    struct row_moments *moments;
};

struct scalograms_kernels {
    /* Sets the rows to the moduli of complex curves, given on a coarser grid. */
    void (*interpolate_moduli)(const struct interpolation *, const void *grids,
                               const struct moduli *);
    /* Scales and centers the first n_points values of each row, and sets its moments. */
    void (*normalize_moduli)(const struct moduli *, ptrdiff_t n_points, double scale);
    /* For rows [top, bottom) of x, adds the product of the two energies to weights[i][j], and that
     * times 1 - cos^2 to sums[i][j]. If x is y, it does so only for j > i. */
    void (*accumulate_scale)(const struct moduli *x, const struct moduli *y, ptrdiff_t top,
                             ptrdiff_t bottom, double *sums, double *weights);
};
