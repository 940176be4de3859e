/* DTW, ADTW and MSM between curves with any number of channels, of equal or unequal length.
 * DTW and ADTW warp the channels together, and MSM adds the distances of the channels. */
#pragma once

#include "distances/elastic_band.h"
#include "distances/variant.h"

/* Powers of two that bring the squared differences back into the range of `real`. */
#define DTW_UNDERFLOW_SCALE BY_DTYPE(0x1p100, 0x1p700)
#define DTW_OVERFLOW_SCALE BY_DTYPE(0x1p-70, 0x1p-600)

#define compute_elastic_distances VARIANT_SYMBOL(compute_elastic_distances)
#define sweep_band VARIANT_SYMBOL(sweep_band)
#define compute_rescaled_distances VARIANT_SYMBOL(compute_rescaled_distances)

/* Implements compute_panel_distances. Sets allocation_failed if there is no memory for the
 * workspace. After that or an interrupt, the distances are 0, so that the caller can finish. */
void compute_elastic_distances(const struct metric *metric, const real *rows,
                               const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                               real *out, ptrdiff_t out_stride);

/* Runs sweep_rows with the options of a band. DTW is ADTW with a penalty of 0. */
bool sweep_band(const struct band *band, ptrdiff_t start, ptrdiff_t stop);

/* Returns the distances of one vector, from a sweep with the differences multiplied by `scale`. */
__attribute__((cold, noinline)) vec
compute_rescaled_distances(struct band band, const real *lengths, int half, real scale);

/* Returns the band between a row and two vectors of a panel, for curves of equal length. */
INLINE struct band create_band(const struct metric *metric, const real *row, const real *lanes,
                               cell *boundary_row)
{
    return (struct band){
        .metric = metric,
        .curve = row,
        .lanes = lanes,
        .n_rows = metric->n_points,
        .n_columns = metric->n_points,
        .n_channels = metric->n_channels,
        .lower = metric->radius,
        .upper = metric->radius,
        .boundary_row = boundary_row,
        .penalty = metric->penalty,
        .unchecked_cells = &unchecked_cells,
    };
}

/* Returns the length that a row stores, limited so that no value leads outside the row. */
INLINE ptrdiff_t get_length(const struct metric *metric, real stored_length)
{
    return stored_length >= 1 ? MIN(stored_length, metric->n_points) : 1;
}

/* Adds each lane's final cost to `sums`. `lengths` is NULL for curves of equal length. */
INLINE void add_final_costs(const struct band *band, const real *lengths, cell sums)
{
    if (!lengths) {
        UNROLLED for (int half = 0; half < 2; half++)
            sums[half] += get_final_cell(band, band->n_columns - 1)[half];
        return;
    }
    real costs[2 * LANES];
    for (int lane = 0; lane < 2 * LANES; lane++) {
        const vec *final_cell = get_final_cell(band, get_length(band->metric, lengths[lane]) - 1);
        costs[lane] = ((const real *)final_cell)[lane];
    }
    sums[0] += load(costs), sums[1] += load(costs + LANES);
}

/* Returns whether any lane in `lane_mask` differs from the curve, in a value or in its length. */
INLINE bool has_different_lane(const struct band *band, int half, uint32_t lane_mask)
{
    ptrdiff_t first = -band->metric->has_lengths;
    for (ptrdiff_t j = first; j < band->n_rows * band->n_channels; j++) {
        vec column_point = load(band->lanes + j * PANEL + half * LANES);
        if (lane_mask & less_than_mask(splat(0), vabs(column_point - band->curve[j])))
            return true;
    }
    return false;
}

/* Stores the roots of the sums. Sums that underflowed or overflowed are recomputed, rescaled. */
INLINE void finalize_dtw(const struct band *band, const real *lengths, real *out)
{
    const real min_safe_sum = MIN_SAFE_DISTANCE * MIN_SAFE_DISTANCE;
    cell sums = {{0}, {0}};
    add_final_costs(band, lengths, sums);
    bool is_in_range = !(less_than_mask(vmin(sums[0], sums[1]), splat(min_safe_sum)) |
                         less_than_mask(splat(REAL_MAX), vmax(sums[0], sums[1])));
    if (__builtin_expect(is_in_range, 1)) {
        store(out, vsqrt(sums[0])), store(out + LANES, vsqrt(sums[1]));
        return;
    }
    UNROLLED for (int half = 0; half < 2; half++) {
        vec distance = vsqrt(sums[half]);
        for (int is_overflow = 0; is_overflow < 2; is_overflow++) {
            ivec out_of_range = is_overflow ? sums[half] > REAL_MAX : sums[half] < min_safe_sum;
            uint32_t lane_mask = less_than_mask(splat(0), blend(out_of_range, splat(1), splat(0)));
            if (!lane_mask || !has_different_lane(band, half, lane_mask))
                continue;
            real scale = is_overflow ? DTW_OVERFLOW_SCALE : DTW_UNDERFLOW_SCALE;
            vec rescaled = compute_rescaled_distances(*band, lengths, half, scale);
            distance = blend(out_of_range, rescaled, distance);
        }
        store(out + half * LANES, distance);
    }
}
