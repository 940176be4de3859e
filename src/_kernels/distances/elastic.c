#include "distances/elastic.h"

#include <stdlib.h>

#include "common/dispatch.h"

enum { MAX_STACK_CELLS = 256 }; /* a larger workspace is allocated on the heap */

#define DEFINE_SWEEP(name, ...)                                                                    \
    static __attribute__((noinline)) bool name(const struct band *band, ptrdiff_t start,           \
                                               ptrdiff_t stop)                                     \
    {                                                                                              \
        return sweep_rows((struct sweep){__VA_ARGS__}, band, start, stop);                         \
    }
DEFINE_SWEEP(sweep_dtw, .kind = DTW)
DEFINE_SWEEP(sweep_adtw, .kind = ADTW)
DEFINE_SWEEP(sweep_msm, .kind = MSM)
DEFINE_SWEEP(sweep_dependent, .kind = ADTW, .is_dependent = true)
DEFINE_SWEEP(sweep_ragged_adtw, .kind = ADTW, .has_floors = true)
DEFINE_SWEEP(sweep_ragged_msm, .kind = MSM, .has_floors = true)
DEFINE_SWEEP(sweep_ragged_dependent, .kind = ADTW, .is_dependent = true, .has_floors = true)
DEFINE_SWEEP(sweep_scaled, .kind = ADTW, .is_dependent = true, .has_floors = band->floors != NULL,
             .is_scaled = true)

bool sweep_band(const struct band *band, ptrdiff_t start, ptrdiff_t stop)
{
    if (band->metric->kind == MSM)
        return (band->floors ? sweep_ragged_msm : sweep_msm)(band, start, stop);
    if (band->n_channels > 1)
        return (band->floors ? sweep_ragged_dependent : sweep_dependent)(band, start, stop);
    if (band->floors)
        return sweep_ragged_adtw(band, start, stop);
    return (band->metric->kind == DTW ? sweep_dtw : sweep_adtw)(band, start, stop);
}

/* Adapts a band to rows that start with their lengths. The band of a pair has the radius for the
 * longer curve, and is widened on one side by the difference of the lengths. The sweep covers all
 * lanes' bands, with floors if they differ. `floors` has room for 2 * n_points + 1 cells. */
static void fit_band_to_lengths(struct band *band, cell *floors)
{
    const struct metric *metric = band->metric;
    ptrdiff_t n_rows = get_length(metric, *band->curve), n_columns = 1, lower = 1, upper = 1;
    ptrdiff_t min_lower = PTRDIFF_MAX, min_upper = PTRDIFF_MAX;
    real lowers[2 * LANES], uppers[2 * LANES];
    for (int lane = 0; lane < 2 * LANES; lane++) {
        ptrdiff_t length = get_length(metric, band->lanes[lane]);
        ptrdiff_t radius = metric->radius + (ptrdiff_t)ceil(metric->window * MAX(length, n_rows));
        ptrdiff_t lane_lower = MIN(radius + MAX(n_rows - length, 0), n_rows);
        ptrdiff_t lane_upper = MIN(radius + MAX(length - n_rows, 0), length);
        lowers[lane] = lane_lower, uppers[lane] = lane_upper;
        n_columns = MAX(n_columns, length);
        lower = MAX(lower, lane_lower), upper = MAX(upper, lane_upper);
        min_lower = MIN(min_lower, lane_lower);
        if (lane_upper < length) /* otherwise the band contains all of the lane's columns */
            min_upper = MIN(min_upper, lane_upper);
    }
    band->curve += 1, band->lanes += PANEL, band->floors = NULL;
    band->n_rows = n_rows, band->n_columns = n_columns, band->lower = lower, band->upper = upper;
    if (min_lower >= lower && min_upper >= upper)
        return;
    band->floors = floors + lower;
    for (ptrdiff_t offset = -lower; offset <= upper; offset++)
        UNROLLED for (int half = 0; half < 2; half++) {
            ivec is_outside = (splat(-offset) > load(lowers + half * LANES)) |
                              (splat(offset) > load(uppers + half * LANES));
            floors[lower + offset][half] = blend(is_outside, splat(INFINITY), splat(0));
        }
}

/* Adds what the final cells of MSM omit: half of the absolute difference of the last points. */
INLINE void add_final_gaps(const struct band *band, const real *lengths, cell sums)
{
    ptrdiff_t stride = band->n_channels;
    const real *last_points = band->lanes + (band->n_columns - 1) * stride * PANEL;
    real gathered[2 * LANES];
    for (int lane = 0; lengths && lane < 2 * LANES; lane++)
        gathered[lane] =
            band->lanes[(get_length(band->metric, lengths[lane]) - 1) * stride * PANEL + lane];
    UNROLLED for (int half = 0; half < 2; half++) {
        vec points = load((lengths ? gathered : last_points) + half * LANES);
        sums[half] += vabs(points - band->curve[(band->n_rows - 1) * stride]) * (real)0.5;
    }
}

vec compute_rescaled_distances(struct band band, const real *lengths, int half, real scale)
{
    cell sums = {{0}, {0}};
    band.scale = scale, band.penalty = band.metric->penalty * scale * scale;
    init_boundary_row(&band);
    if (sweep_scaled(&band, 0, band.n_rows))
        add_final_costs(&band, lengths, sums);
    return vsqrt(sums[half]) / scale;
}

/* Stores the 2 * LANES distances of a band. Returns false if it was interrupted. */
INLINE bool compute_band(struct band *band, const real *lengths, real *out)
{
    if (band->metric->kind != MSM) {
        init_boundary_row(band);
        if (!sweep_band(band, 0, band->n_rows))
            return false;
        finalize_dtw(band, lengths, out);
        return true;
    }
    cell sums = {{0}, {0}};
    for (ptrdiff_t channel = 0; channel < band->n_channels; channel++) {
        init_boundary_row(band);
        if (!sweep_band(band, 0, band->n_rows))
            return false;
        add_final_costs(band, lengths, sums);
        add_final_gaps(band, lengths, sums);
        band->curve += 1, band->lanes += PANEL;
    }
    store(out, sums[0]), store(out + LANES, sums[1]);
    return true;
}

/* Stores the distances from some rows to a panel. Returns false if it was interrupted.
 * `is_plain_dtw` is a constant, true for one channel and equal lengths. It inlines the sweep and
 * keeps the band in registers, since a narrow band of short curves takes only about 100 ns. */
INLINE bool compute_bands(bool is_plain_dtw, const struct metric *metric, const real *rows,
                          const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                          cell *workspace, real *out, ptrdiff_t out_stride)
{
    struct band band = create_band(metric, rows, panel, workspace);
    for (ptrdiff_t i = 0; i < n_rows; i++)
        for (int lane = 0; lane < PANEL; lane += 2 * LANES) {
            band.curve = get_row(rows, metric->n_features, row_indices, i);
            band.lanes = panel + lane;
            if (is_plain_dtw) {
                init_boundary_row(&band);
                if (!sweep_rows((struct sweep){.kind = DTW}, &band, 0, band.n_rows))
                    return false;
                finalize_dtw(&band, NULL, out + i * out_stride + lane);
                continue;
            }
            const real *lengths = metric->has_lengths ? panel + lane : NULL;
            if (lengths)
                fit_band_to_lengths(&band, workspace + get_boundary_row_size(metric));
            if (!compute_band(&band, lengths, out + i * out_stride + lane))
                return false;
        }
    return true;
}

void compute_elastic_distances(const struct metric *metric, const real *rows,
                               const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                               real *out, ptrdiff_t out_stride)
{
    ptrdiff_t n_floors = metric->has_lengths ? 2 * metric->n_points + 1 : 0;
    ptrdiff_t n_cells = get_boundary_row_size(metric) + n_floors;
    cell stack_cells[MAX_STACK_CELLS], *workspace = stack_cells;
    if (n_cells > MAX_STACK_CELLS)
        workspace = aligned_alloc(sizeof(cell), n_cells * sizeof(cell));
    bool is_valid = false;
    if (!workspace)
        allocation_failed = 1;
    else if (metric->kind == DTW && metric->n_channels == 1 && !metric->has_lengths)
        is_valid = compute_bands(true, metric, rows, row_indices, n_rows, panel, workspace, out,
                                 out_stride);
    else
        is_valid = compute_bands(false, metric, rows, row_indices, n_rows, panel, workspace, out,
                                 out_stride);
    for (ptrdiff_t i = 0; i < n_rows && !is_valid; i++)
        memset(out + i * out_stride, 0, PANEL * sizeof(real));
    if (workspace != stack_cells)
        free(workspace);
}
