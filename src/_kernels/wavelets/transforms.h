/* The energies of the DWT and the MODWT. energies[j] holds scale j of the curve in each lane. */
#pragma once

#include "wavelets/filter_bank.h"

enum {
    MAX_SHORT_POINTS = 512, /* longer curves start in the SINGLE_CURVE layout */
    TRANSPOSE_LEVEL = 8,    /* their DWT continues as CURVE_PER_LANE from 2^8 points on */
    DEFAULT_TAPS = 6,       /* of db3 */
};

/* Writes the curve minus its mean. The first sample is subtracted first, since a large DC offset
 * would cause cancellation error. */
INLINE void center_curve(int point_stride, enum store_mode mode, const real *curve,
                         ptrdiff_t n_points, struct signal_buffer out)
{
    ptrdiff_t size = n_points * point_stride, tail_start = size - size % (2 * LANES);
    vec first = load_point(point_stride, curve), tail[2] = {first, first};
    if (tail_start < size)
        memcpy(tail, curve + tail_start, (size - tail_start) * sizeof(real));

    vec left = tail[0] - first, right = tail[1] - first;
    double total = 0;
    for (ptrdiff_t start = 0; start < tail_start; start += PARTIAL_SUM_SIZE) {
        for (ptrdiff_t i = start; i < MIN(start + PARTIAL_SUM_SIZE, tail_start); i += 2 * LANES)
            left += load(curve + i) - first, right += load(curve + i + LANES) - first;
        if (point_stride == SINGLE_CURVE)
            total += reduce_sum(left + right), left = right = splat(0);
    }
    vec mean =
        point_stride == SINGLE_CURVE ? splat(total / n_points) : (left + right) / (real)n_points;

    for (ptrdiff_t i = 0; i < tail_start; i += 2 * LANES)
        store_vector_pair(point_stride, mode, out, i, load(curve + i) - first - mean,
                          load(curve + i + LANES) - first - mean);
    store_vector_pair(point_stride, mode, out, tail_start, tail[0] - first - mean,
                      tail[1] - first - mean);
}

/* A periodic signal of 2^level points, which is 0 after its first `support` points. Filtering
 * widens the support on both sides, so the signal is stored with a `delay` that keeps the support
 * at the start. The zeros are then skipped. */
struct dwt_state {
    int level, delay;
    ptrdiff_t support;
};

/* Initializes points [-n_before, 0) and [support, stop) of a periodic signal. */
INLINE void extend_periodically(int point_stride, real *signal, ptrdiff_t support, ptrdiff_t period,
                                int n_before, ptrdiff_t stop)
{
    for (ptrdiff_t i = support * point_stride; i < stop * point_stride; i += LANES)
        store(signal + i, splat(0));
    for (ptrdiff_t point = -n_before; point < 0; point++) {
        ptrdiff_t wrapped = point & (period - 1);
        if (point_stride == SINGLE_CURVE)
            signal[point] = wrapped < support ? signal[wrapped] : 0;
        else
            store(signal + point * point_stride,
                  wrapped < support ? load(signal + wrapped * point_stride) : splat(0));
    }
}

/* Decimates the workspace's signal down to `last_level`. Scale j has 2^j detail coefficients. */
INLINE struct dwt_state run_dwt(int point_stride, struct filter_bank bank,
                                struct workspace *workspace, struct dwt_state state, int last_level,
                                vec *energies)
{
    int n_taps = bank.n_taps;
    while (state.level > last_level) {
        /* As in PyWavelets, tap j of output i multiplies point 2 i + n_taps / 2 - j. */
        int delay = n_taps / 2 + state.delay, phase = delay % 2, level = state.level - 1;
        ptrdiff_t period = (ptrdiff_t)1 << level;
        ptrdiff_t n_outputs = MIN(period, (state.support + n_taps - phase) / 2);
        real *even = workspace->signal.even, *odd = workspace->signal.odd;
        extend_periodically(point_stride, even, (state.support + 1) / 2, period, n_taps / 2 - 1,
                            n_outputs);
        extend_periodically(point_stride, odd, state.support / 2, period, n_taps / 2 - phase,
                            n_outputs);

        const real *tap_inputs[MAX_TAPS];
        for (int pair = 0; pair < n_taps / 2; pair++) {
            tap_inputs[2 * pair] = (phase ? odd : even) - pair * point_stride;
            tap_inputs[2 * pair + 1] = (phase ? even : odd - point_stride) - pair * point_stride;
        }
        energies[level] = apply_filter_bank(point_stride, DEINTERLEAVED, bank, tap_inputs,
                                            n_outputs * point_stride, workspace);
        swap_buffers(workspace);
        state = (struct dwt_state){level, delay / 2, n_outputs};
    }
    return state;
}

/* Runs all levels of the undecimated transform. The dilation of the filters doubles per level. */
INLINE void run_modwt(int point_stride, struct filter_bank bank, struct workspace *workspace,
                      ptrdiff_t n_points, int n_scales, vec *energies)
{
    ptrdiff_t size = n_points * point_stride, dilation = 1;
    const real *tap_inputs[MAX_TAPS];
    for (int level = n_scales - 1; level > 0; level--, dilation *= 2) {
        real *signal = workspace->signal.even;
        ptrdiff_t n_wrapped = MIN(n_points, (bank.n_taps - 1) * dilation);
        memcpy(signal + size, signal, n_wrapped * point_stride * sizeof(real));
        for (ptrdiff_t tap = 0, offset = 0; tap < bank.n_taps; tap++) {
            tap_inputs[tap] = signal + offset * point_stride;
            offset += offset + dilation < n_points ? dilation : dilation - n_points;
        }
        energies[level] =
            apply_filter_bank(point_stride, CONTIGUOUS, bank, tap_inputs, size, workspace);
        swap_buffers(workspace);
    }
    /* The coarsest scale has all remaining energy: its high-pass filter is the identity. */
    tap_inputs[0] = workspace->signal.even;
    energies[0] =
        filter_signal(point_stride, CONTIGUOUS, (real[]){0, 1}, 1, tap_inputs, size, workspace);
}

INLINE void transform_short_curves(struct row_batch rows, struct filter_bank bank, int n_scales,
                                   struct workspace workspace, vec *energies)
{
    real *curves = workspace.scratch.even;
    workspace.prefetch = get_prefetch_range(rows, LANES, LANES);
    pack_lanes(rows, curves);
    if (bank.is_decimated) {
        struct dwt_state initial_state = {n_scales, 0, rows.n_points};
        center_curve(CURVE_PER_LANE, DEINTERLEAVED, curves, rows.n_points, workspace.signal);
        if (bank.n_taps == DEFAULT_TAPS) /* a constant tap count unrolls the loops of each level */
            run_dwt(CURVE_PER_LANE, (struct filter_bank){bank.taps, DEFAULT_TAPS, 1}, &workspace,
                    initial_state, 0, energies);
        else
            run_dwt(CURVE_PER_LANE, bank, &workspace, initial_state, 0, energies);
    } else {
        center_curve(CURVE_PER_LANE, CONTIGUOUS, curves, rows.n_points, workspace.signal);
        run_modwt(CURVE_PER_LANE, bank, &workspace, rows.n_points, n_scales, energies);
    }
}

static void transform_long_curves(struct row_batch rows, struct filter_bank bank, int n_scales,
                                  struct workspace workspace, vec *energies)
{
    enum { N_PAIRS = 1 << (TRANSPOSE_LEVEL - 1) };
    real even_points[LANES][N_PAIRS], odd_points[LANES][N_PAIRS];
    struct dwt_state initial_state = {n_scales, 0, rows.n_points}, state = {0};
    for (int lane = 0; lane < rows.n_rows; lane++) {
        const real *row = get_batch_row(rows, lane);
        vec row_energies[MAX_FEATURES];
        workspace.prefetch = get_prefetch_range(rows, lane + 1, 1);
        if (bank.is_decimated) {
            center_curve(SINGLE_CURVE, DEINTERLEAVED, row, rows.n_points, workspace.signal);
            state = run_dwt(SINGLE_CURVE, bank, &workspace, initial_state, TRANSPOSE_LEVEL,
                            row_energies);
            memcpy(even_points[lane], workspace.signal.even, sizeof even_points[lane]);
            memcpy(odd_points[lane], workspace.signal.odd, sizeof odd_points[lane]);
        } else {
            center_curve(SINGLE_CURVE, CONTIGUOUS, row, rows.n_points, workspace.signal);
            run_modwt(SINGLE_CURVE, bank, &workspace, rows.n_points, n_scales, row_energies);
        }
        for (int level = state.level; level < n_scales; level++)
            energies[level][lane] = row_energies[level][0];
    }
    if (bank.is_decimated) {
        pack_lanes((struct row_batch){even_points, rows.n_rows, N_PAIRS, N_PAIRS},
                   workspace.signal.even);
        pack_lanes((struct row_batch){odd_points, rows.n_rows, N_PAIRS, N_PAIRS},
                   workspace.signal.odd);
        run_dwt(CURVE_PER_LANE, bank, &workspace, state, 0, energies);
    }
}
