/* Approximation coefficients, as weighted sums of the mean period of each row. */
#pragma once

#include "wavelets/signals.h"

enum { MAX_TRANSPOSED_WIDTH = 512 }; /* wider windows are summed in the SINGLE_CURVE layout */

/* The mean over a curve's periods, minus its first sample. The last period may be partial. */
static void compute_mean_period(const real *curve, ptrdiff_t n_points, ptrdiff_t period, real *mean)
{
    ptrdiff_t n_periods = n_points / period, n_remaining = n_points % period;
    if (period < LANES) {
        for (ptrdiff_t phase = 0; phase < period; phase++) {
            real sum = 0;
            for (ptrdiff_t i = 0; i < n_periods; i++) sum += curve[i * period + phase] - curve[0];
            mean[phase] = sum;
        }
    } else {
        for (ptrdiff_t start = 0; start < period; start += LANES) {
            ptrdiff_t phase = MIN(start, period - LANES);
            vec sum = {0};
            for (ptrdiff_t i = 0; i < n_periods; i++)
                sum += load(curve + i * period + phase) - curve[0];
            store(mean + phase, sum);
        }
    }
    const real *last_period = curve + n_periods * period;
    for (ptrdiff_t phase = 0; phase < n_remaining; phase++)
        mean[phase] = (mean[phase] + (last_period[phase] - curve[0])) / (n_periods + 1);
    for (ptrdiff_t phase = n_remaining; phase < period; phase++)
        mean[phase] /= n_periods;
}

/* One feature of the signal minus its first sample. */
INLINE vec sum_window(int point_stride, struct weight_windows windows, const real *signal,
                      ptrdiff_t feature)
{
    const real *weights = (const real *)windows.weights + feature * windows.width;
    const real *points = signal + windows.starts[feature] * point_stride;
    vec first = load_point(point_stride, signal), sum = {0};
    ptrdiff_t size = windows.width * point_stride, tail_start = size - size % (2 * LANES);
    for (ptrdiff_t start = 0; start < tail_start; start += PARTIAL_SUM_SIZE) {
        vec partial_sums[2] = {{0}, {0}};
        for (ptrdiff_t i = start; i < MIN(start + PARTIAL_SUM_SIZE, tail_start); i += 2 * LANES)
            UNROLLED for (int v = 0; v < 2; v++) {
                ptrdiff_t offset = i + v * LANES;
                vec weight = point_stride == SINGLE_CURVE ? load(weights + offset)
                                                          : splat(weights[offset / point_stride]);
                partial_sums[v] += (load(points + offset) - first) * weight;
            }
        sum += partial_sums[0] + partial_sums[1];
    }
    if (point_stride == SINGLE_CURVE)
        sum = splat(reduce_sum(sum));
    for (ptrdiff_t i = tail_start; i < size; i += point_stride)
        sum += (load_point(point_stride, points + i) - first) * weights[i / point_stride];
    return sum;
}

/* Computes the sums of up to LANES rows. Longer rows are averaged over their periods first. */
INLINE void compute_weighted_sums(struct row_batch rows, ptrdiff_t period,
                                  struct weight_windows windows, ptrdiff_t n_features,
                                  struct workspace workspace, vec *sums)
{
    int has_several_periods = period < rows.n_points;
    real *means = workspace.scratch.even;
    if (period > MAX_TRANSPOSED_POINTS || windows.width > MAX_TRANSPOSED_WIDTH) {
        for (int lane = 0; lane < rows.n_rows; lane++) {
            const real *signal = get_batch_row(rows, lane);
            if (has_several_periods) {
                compute_mean_period(signal, rows.n_points, period, means);
                signal = means;
            }
            for (ptrdiff_t feature = 0; feature < n_features; feature++)
                sums[feature][lane] = sum_window(SINGLE_CURVE, windows, signal, feature)[0];
        }
        return;
    }
    if (has_several_periods) {
        for (int lane = 0; lane < rows.n_rows; lane++)
            compute_mean_period(get_batch_row(rows, lane), rows.n_points, period,
                                means + lane * period);
        rows = (struct row_batch){means, rows.n_rows, period, period};
    }
    pack_lanes(rows, workspace.signal.even);
    for (ptrdiff_t feature = 0; feature < n_features; feature++)
        sums[feature] = sum_window(CURVE_PER_LANE, windows, workspace.signal.even, feature);
}
