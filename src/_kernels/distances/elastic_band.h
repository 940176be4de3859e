/* The sweep of an elastic metric's cost matrix within a Sakoe-Chiba band, for any cell update.
 * One curve is compared with two vectors of a panel, with one pair of curves per lane. The matrix
 * is swept in strips of a few rows, which stay in registers. Only the boundary row, the last row
 * of the previous strip, is stored, starting at the left edge of the band. */
#pragma once

#include "distances/elastic_cells.h"

enum {
    STRIP_ROWS = 4, /* at most 4: both ends of a strip must fit in a band of radius 1 */
    INTERRUPT_CHECK_CELLS = 1 << 24, /* about 30 ms */
    INTERRUPT_CHECK_ROWS = 32,       /* the count of cells is compared after this many rows */
};

/* One cell of the cost matrix, for both vectors. */
typedef vec cell[2];

/* The cells (i, j) with -lower <= j - i <= upper. Both limits are at least 1. */
struct band {
    const struct metric *metric;
    const real *curve, *lanes; /* the rows and the columns, with adjacent channels */
    ptrdiff_t n_rows, n_columns, n_channels, lower, upper;
    cell *boundary_row; /* of get_boundary_row_size() cells */
    const cell *floors; /* if set, entry j - i is infinite where a lane's own band ends, else 0 */
    real penalty, scale;
    ptrdiff_t *unchecked_cells; /* the address of the thread-local variable, which is slow to get */
};

/* The compile-time options of a sweep, which is always inlined. */
struct sweep {
    enum metric_kind kind;
    bool is_dependent; /* the cost of two points is the sum of squares over their channels */
    bool has_floors;
    bool is_scaled; /* differences are multiplied by band->scale; requires is_dependent */
};

/* The rows [first_row, first_row + STRIP_ROWS), and their cells in the last swept column. */
struct strip {
    ptrdiff_t first_row;
    struct point points[STRIP_ROWS];
    cell left[STRIP_ROWS];
    cell gaps[STRIP_ROWS]; /* for MSM: the absolute differences of those cells' points */
};

INLINE ptrdiff_t get_boundary_row_size(const struct metric *metric)
{
    return (metric->has_lengths ? metric->n_points : MIN(metric->n_points, 2 * metric->radius + 1))
           + 2;
}

INLINE ptrdiff_t get_point_stride(struct sweep sweep, const struct band *band)
{
    return sweep.kind == MSM || sweep.is_dependent ? band->n_channels : 1;
}

INLINE void copy_cell(cell target, const cell source)
{
    target[0] = source[0], target[1] = source[1];
}

/* Sums the squared differences over the channels, from rows [top, bottom) to column j. */
INLINE void sum_channels(struct sweep sweep, int top, int bottom, const struct band *band,
                         ptrdiff_t first_row, ptrdiff_t j, cell *sums)
{
    ptrdiff_t n_channels = band->n_channels;
    const real *rows = band->curve + first_row * n_channels;
    const real *column = band->lanes + j * n_channels * PANEL;
    UNROLLED for (int row = top; row < bottom; row++) sums[row][0] = sums[row][1] = splat(0);
    for (ptrdiff_t channel = 0; channel < n_channels; channel++)
        UNROLLED for (int row = top; row < bottom; row++)
            UNROLLED for (int half = 0; half < 2; half++) {
                vec difference = load(column + channel * PANEL + half * LANES) -
                                 rows[row * n_channels + channel];
                if (sweep.is_scaled)
                    difference *= band->scale;
                sums[row][half] += difference * difference;
            }
}

/* Advances rows [top, bottom) of a strip to column j. `corner` and `above` contain the cells of
 * row top - 1 in columns j - 1 and j. */
INLINE void update_column(struct sweep sweep, int top, int bottom, const struct band *band,
                          struct strip *strip, ptrdiff_t j, const cell corner, const cell above)
{
    const vec penalty = splat(band->penalty);
    const ptrdiff_t stride = get_point_stride(sweep, band) * PANEL;
    cell sums[STRIP_ROWS];
    if (sweep.is_dependent)
        sum_channels(sweep, top, bottom, band, strip->first_row, j, sums);
    UNROLLED for (int half = 0; half < 2; half++) {
        const real *values = band->lanes + j * stride + half * LANES;
        struct point column = create_point(load(values), j ? load(values - stride) : splat(0),
                                           penalty);
        struct predecessors costs = {.diagonal = corner[half], .up = above[half]};
        costs.diagonal_gap = vabs(column.previous_value - strip->points[top].previous_value);
        UNROLLED for (int row = top; row < bottom; row++) {
            costs.left = strip->left[row][half];
            costs.up = sweep.is_dependent
                           ? get_warping_cost(sweep.kind, costs, penalty) + sums[row][half]
                           : update_cell(sweep.kind, costs, strip->points[row], column, penalty);
            if (sweep.has_floors)
                costs.up = vmax(costs.up, band->floors[j - strip->first_row - row][half]);
            costs.diagonal = costs.left, costs.diagonal_gap = strip->gaps[row][half];
            strip->gaps[row][half] = vabs(column.value - strip->points[row].value);
            strip->left[row][half] = costs.up;
        }
    }
}

/* Sweeps rows [i, i + height), and replaces the boundary row by the last of them. */
INLINE void sweep_strip(struct sweep sweep, int height, const struct band *band, ptrdiff_t i)
{
    const cell outside = {splat(INFINITY), splat(INFINITY)};
    ptrdiff_t first = i - band->lower, last = i + band->upper, n_columns = band->n_columns;
    /* Entry 0 is the diagonal predecessor of the next row's first cell. Writes trail the reads. */
    cell *boundary_row = band->boundary_row;
    ptrdiff_t read_offset = 1 - MAX(first, 0), write_offset = 1 - MAX(first + height, 0);
    ptrdiff_t stride = get_point_stride(sweep, band);
    cell corner, above;
    struct strip strip;
    strip.first_row = i;
    copy_cell(corner, boundary_row[0]);
    UNROLLED for (int row = 0; row < height; row++) {
        copy_cell(strip.left[row], outside);
        strip.gaps[row][0] = strip.gaps[row][1] = splat(0);
        const real *value = band->curve + (i + row) * stride;
        strip.points[row] = create_point(splat(*value), splat(i + row ? value[-stride] : 0),
                                         splat(band->penalty));
    }
    copy_cell(boundary_row[0], outside);

    /* Prologue: the rows enter the band one by one. */
    UNROLLED for (int bottom = 1; bottom < height; bottom++) {
        ptrdiff_t j = first + bottom - 1;
        if (j >= 0) {
            copy_cell(above, boundary_row[read_offset + j]);
            update_column(sweep, 0, bottom, band, &strip, j, corner, above);
            copy_cell(corner, above);
        }
    }
    for (ptrdiff_t j = MAX(first + height - 1, 0); j < MIN(last + 1, n_columns); j++) {
        copy_cell(above, boundary_row[read_offset + j]);
        update_column(sweep, 0, height, band, &strip, j, corner, above);
        copy_cell(corner, above);
        copy_cell(boundary_row[write_offset + j], strip.left[height - 1]);
    }
    /* Epilogue: the rows leave the band one by one. */
    UNROLLED for (int top = 1; top < height; top++) {
        ptrdiff_t j = last + top;
        if (j < n_columns) {
            update_column(sweep, top, height, band, &strip, j, strip.left[top - 1], outside);
            copy_cell(boundary_row[write_offset + j], strip.left[height - 1]);
        }
    }
    if (last + height < n_columns)
        copy_cell(boundary_row[write_offset + last + height], outside);
}

INLINE void init_boundary_row(const struct band *band)
{
    band->boundary_row[0][0] = band->boundary_row[0][1] = splat(0);
    for (ptrdiff_t j = MIN(band->upper + 1, band->n_columns); j > 0; j--)
        band->boundary_row[j][0] = band->boundary_row[j][1] = splat(INFINITY);
}

/* The cells that this thread has swept since its last check. The count stays above the limit after
 * an interrupt, so that all remaining sweeps of the call end at once. */
static _Thread_local ptrdiff_t unchecked_cells;

/* Sweeps rows [start, stop) of the cost matrix. Returns false if it was interrupted. */
INLINE bool sweep_rows(struct sweep sweep, const struct band *shared_band, ptrdiff_t start,
                       ptrdiff_t stop)
{
    const struct band band = *shared_band; /* the stores to the boundary row cannot alias a copy */
    ptrdiff_t row_cells = MIN(band.lower + band.upper, band.n_columns) * band.n_channels;
    while (start < stop) {
        if (__builtin_expect(*band.unchecked_cells > INTERRUPT_CHECK_CELLS, 0)) {
            if (band.metric->check_interrupted(band.metric->interrupt_context))
                return false;
            *band.unchecked_cells = 0;
        }
        ptrdiff_t end = MIN(start + INTERRUPT_CHECK_ROWS, stop);
        *band.unchecked_cells += (end - start) * row_cells;
        for (; !sweep.is_scaled && start + STRIP_ROWS <= end; start += STRIP_ROWS)
            sweep_strip(sweep, STRIP_ROWS, &band, start);
        for (; start < end; start++)
            sweep_strip(sweep, 1, &band, start);
    }
    return true;
}

/* Returns the cell of the last row in column j, after all rows have been swept. */
INLINE const vec *get_final_cell(const struct band *band, ptrdiff_t j)
{
    return band->boundary_row[j + 1 - MAX(band->n_rows - band->lower, 0)];
}
