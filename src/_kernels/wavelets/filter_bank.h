/* One level of a wavelet transform. Both filters are applied in one pass. The approximation
 * coefficients are stored; the detail coefficients are only squared and summed. */
#pragma once

#include "wavelets/signals.h"

enum { HAAR_TAPS = 2 };

#define LANE_INDEX(i) i

/* Filters BLOCK_SIZE reals, and returns the sums of the first `n_valid` squared details. */
INLINE vec filter_block(int point_stride, enum store_mode mode, const real *taps, int n_taps,
                        const real *const *tap_inputs, ptrdiff_t offset, ptrdiff_t n_valid,
                        struct signal_buffer out)
{
    vec approximation[BLOCK_VECTORS], detail[BLOCK_VECTORS];
    UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) {
        vec points = load(tap_inputs[0] + offset + v * LANES);
        approximation[v] = points * taps[0], detail[v] = points * taps[n_taps];
    }
    for (int tap = 1; tap < n_taps; tap++)
        UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) {
            vec points = load(tap_inputs[tap] + offset + v * LANES);
            approximation[v] += points * taps[tap], detail[v] += points * taps[n_taps + tap];
        }
    UNROLLED for (int v = 0; v < BLOCK_VECTORS; v += 2)
        store_vector_pair(point_stride, mode, out, offset + v * LANES, approximation[v],
                          approximation[v + 1]);

    vec squares = {0};
    UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) {
        if (n_valid < BLOCK_SIZE)
            detail[v] = blend((ivec){EACH_LANE(LANE_INDEX)} < (integer)(n_valid - v * LANES),
                              detail[v], splat(0));
        squares += detail[v] * detail[v];
    }
    return squares;
}

INLINE vec filter_signal(int point_stride, enum store_mode mode, const real *taps, int n_taps,
                         const real *const *tap_inputs, ptrdiff_t size, struct workspace *workspace)
{
    /* Local copies stay in registers: the stores could alias the workspace. */
    struct signal_buffer out = workspace->scratch;
    struct prefetch_range prefetch = workspace->prefetch;
    vec squares = {0};
    double total = 0;
    ptrdiff_t offset = 0;
    while (offset + BLOCK_SIZE <= size) {
        prefetch_block(&prefetch);
        squares +=
            filter_block(point_stride, mode, taps, n_taps, tap_inputs, offset, BLOCK_SIZE, out);
        offset += BLOCK_SIZE;
        if (point_stride == SINGLE_CURVE && offset % PARTIAL_SUM_SIZE == 0)
            total += reduce_sum(squares), squares = splat(0);
    }
    if (offset < size)
        squares +=
            filter_block(point_stride, mode, taps, n_taps, tap_inputs, offset, size - offset, out);
    workspace->prefetch = prefetch;
    return point_stride == SINGLE_CURVE ? splat(total + reduce_sum(squares)) : squares;
}

/* Writes `size` reals of approximation coefficients to the workspace's scratch buffer, and returns
 * each curve's detail energy. Tap j of output i multiplies tap_inputs[j][i]. */
INLINE vec apply_filter_bank(int point_stride, enum store_mode mode, struct filter_bank bank,
                             const real *const *tap_inputs, ptrdiff_t size,
                             struct workspace *workspace)
{
    if (bank.n_taps == HAAR_TAPS) /* a constant tap count unrolls the loop */
        return filter_signal(point_stride, mode, bank.taps, HAAR_TAPS, tap_inputs, size, workspace);
    return filter_signal(point_stride, mode, bank.taps, bank.n_taps, tap_inputs, size, workspace);
}
