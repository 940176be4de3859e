/* Each sum has a fixed order, so a result does not depend on the other rows of a call. */
#include "scalograms/kernels.h"

#include "common/simd.h"

enum {
    INTERPOLATED_ROWS = 4,           /* share each load of the weights */
    TILE_HEIGHT = 4, TILE_WIDTH = 3, /* the products whose sums stay in registers */
    CHUNK = 4096 / sizeof(real),     /* values summed in `real` before they are added to a double */
};

/* Below this fraction of the two variances, a squared distance has lost too many digits to the
 * cancellation in |x|^2 + |y|^2 - 2 x.y, and is recomputed from differences. */
#define MIN_DISTANCE_FRACTION 1e-3

INLINE real *get_moduli(const struct moduli *moduli, ptrdiff_t row)
{
    return (real *)moduli->rows + MIN(row, moduli->n_rows - 1) * moduli->width;
}

static void interpolate_moduli(const struct interpolation *interpolation, const void *grids,
                               const struct moduli *moduli)
{
    ptrdiff_t n_taps = interpolation->n_taps;
    for (ptrdiff_t first = 0; first < moduli->n_rows; first += INTERPOLATED_ROWS) {
        const real *grid[INTERPOLATED_ROWS];
        real *out[INTERPOLATED_ROWS];
        UNROLLED for (int i = 0; i < INTERPOLATED_ROWS; i++) {
            ptrdiff_t row = MIN(first + i, moduli->n_rows - 1);
            grid[i] = (const real *)grids + 2 * row * interpolation->grid_size;
            out[i] = get_moduli(moduli, row);
        }
        for (ptrdiff_t point = 0; point < moduli->width; point += LANES) {
            ptrdiff_t block = point / POINT_BLOCK, start = interpolation->starts[block];
            const real *weights = interpolation->weights;
            weights += block * n_taps * POINT_BLOCK + point % POINT_BLOCK;
            vec re[INTERPOLATED_ROWS] = {{0}}, im[INTERPOLATED_ROWS] = {{0}};
            for (ptrdiff_t tap = 0; tap < n_taps; tap++) {
                vec weight = load(weights + tap * POINT_BLOCK);
                UNROLLED for (int i = 0; i < INTERPOLATED_ROWS; i++) {
                    re[i] += weight * grid[i][2 * (start + tap)];
                    im[i] += weight * grid[i][2 * (start + tap) + 1];
                }
            }
            UNROLLED for (int i = 0; i < INTERPOLATED_ROWS; i++)
                store(out[i] + point, vsqrt(re[i] * re[i] + im[i] * im[i]));
        }
    }
}

enum summand { VALUES, SQUARES, SQUARED_DIFFERENCES };

INLINE double sum_row(enum summand summand, const real *x, const real *y, ptrdiff_t width)
{
    double total = 0;
    for (ptrdiff_t start = 0; start < width; start += CHUNK) {
        vec sums[POINT_BLOCK / LANES] = {{0}};
        for (ptrdiff_t j = start; j < MIN(start + CHUNK, width); j += POINT_BLOCK)
            UNROLLED for (int v = 0; v < POINT_BLOCK / LANES; v++) {
                vec values = load(x + j + v * LANES);
                if (summand == SQUARED_DIFFERENCES)
                    values -= load(y + j + v * LANES);
                sums[v] += summand == VALUES ? values : values * values;
            }
        UNROLLED for (int v = 0; v < POINT_BLOCK / LANES; v++) total += reduce_sum(sums[v]);
    }
    return total;
}

static void normalize_moduli(const struct moduli *moduli, ptrdiff_t n_points, double scale)
{
    for (ptrdiff_t i = 0; i < moduli->n_rows; i++) {
        real *row = get_moduli(moduli, i);
        memset(row + n_points, 0, (moduli->width - n_points) * sizeof(real));
        double energy = sum_row(SQUARES, row, NULL, moduli->width);
        real mean = sum_row(VALUES, row, NULL, moduli->width) / n_points;
        real factor = energy > REAL_MIN ? 1 / sqrt(energy) : 0;
        for (ptrdiff_t j = 0; j < n_points; j++)
            row[j] = (row[j] - mean) * factor;
        moduli->moments[i] = (struct row_moments){
            sqrt(n_points) * mean * factor, sum_row(SQUARES, row, NULL, moduli->width),
            energy * scale};
    }
}

/* Adds the products over the values [start, stop) of one tile, whose first entry is `products`. */
INLINE void add_tile_products(const struct moduli *x, ptrdiff_t top, const struct moduli *y,
                              ptrdiff_t left, ptrdiff_t start, ptrdiff_t stop, double *products)
{
    const real *rows[TILE_HEIGHT], *columns[TILE_WIDTH];
    UNROLLED for (int i = 0; i < TILE_HEIGHT; i++) rows[i] = get_moduli(x, top + i);
    UNROLLED for (int j = 0; j < TILE_WIDTH; j++) columns[j] = get_moduli(y, left + j);
    vec sums[TILE_HEIGHT][TILE_WIDTH] = {{{0}}};
    for (ptrdiff_t t = start; t < stop; t += LANES) {
        vec column_values[TILE_WIDTH];
        UNROLLED for (int j = 0; j < TILE_WIDTH; j++) column_values[j] = load(columns[j] + t);
        UNROLLED for (int i = 0; i < TILE_HEIGHT; i++) {
            vec row_values = load(rows[i] + t);
            UNROLLED for (int j = 0; j < TILE_WIDTH; j++)
                sums[i][j] += row_values * column_values[j];
        }
    }
    UNROLLED for (int i = 0; i < TILE_HEIGHT; i++)
        UNROLLED for (int j = 0; j < TILE_WIDTH; j++)
            products[i * PRODUCT_BLOCK + j] += reduce_sum(sums[i][j]);
}

/* Returns 1 - cos^2 of two rows, given the product of their centered parts. */
INLINE double compute_squared_sine(const struct moduli *x, ptrdiff_t i, const struct moduli *y,
                                   ptrdiff_t j, double product)
{
    double mean_difference = x->moments[i].mean - y->moments[j].mean;
    double variances = x->moments[i].variance + y->moments[j].variance;
    double squared_distance = mean_difference * mean_difference + (variances - 2 * product);
    if (squared_distance < MIN_DISTANCE_FRACTION * variances)
        squared_distance =
            mean_difference * mean_difference +
            sum_row(SQUARED_DIFFERENCES, get_moduli(x, i), get_moduli(y, j), x->width);
    return squared_distance * (1 - squared_distance / 4);
}

static void accumulate_scale(const struct moduli *x, const struct moduli *y, ptrdiff_t first_row,
                             ptrdiff_t end_row, double *sums, double *weights)
{
    bool is_symmetric = x->rows == y->rows;
    for (ptrdiff_t top = first_row; top < end_row; top += PRODUCT_BLOCK)
        for (ptrdiff_t left = is_symmetric ? top : 0; left < y->n_rows; left += PRODUCT_BLOCK) {
            ptrdiff_t height = MIN(PRODUCT_BLOCK, end_row - top);
            ptrdiff_t width = MIN(PRODUCT_BLOCK, y->n_rows - left);
            bool is_diagonal = is_symmetric && left == top;
            double products[PRODUCT_BLOCK][PRODUCT_BLOCK] = {{0}};
            for (ptrdiff_t start = 0; start < x->width; start += CHUNK)
                for (int i = 0; i < height; i += TILE_HEIGHT)
                    for (int j = is_diagonal ? i - i % TILE_WIDTH : 0; j < width; j += TILE_WIDTH)
                        add_tile_products(x, top + i, y, left + j, start,
                                          MIN(start + CHUNK, x->width), &products[i][j]);
            for (ptrdiff_t i = top; i < top + height; i++)
                for (ptrdiff_t j = is_diagonal ? i + 1 : left; j < left + width; j++) {
                    double weight = x->moments[i].energy * y->moments[j].energy;
                    double product = products[i - top][j - left];
                    weights[i * y->n_rows + j] += weight;
                    sums[i * y->n_rows + j] += weight * compute_squared_sine(x, i, y, j, product);
                }
        }
}

const struct scalograms_kernels KERNEL_TABLE = {interpolate_moduli, normalize_moduli,
                                                accumulate_scale};
