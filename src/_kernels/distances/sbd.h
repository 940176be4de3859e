/* The shape-based distance: 1 minus the maximum cross-correlation, averaged over the channels.
 * A channel of a row is the real FFT of its zero-padded unit vector, divided by the root of the
 * FFT's size, as (real, imaginary) pairs. Two imaginary parts are always 0, and hold other values:
 * that of frequency 0 a key that orders the curves, and the last one 1 for a constant curve. */
#pragma once

#include <stdlib.h>

#include "common/dispatch.h"
#include "common/panel.h"

#define MIN_SBD (64 * REAL_EPSILON) /* a smaller distance is the rounding error of 0 */

struct complex_vec {
    vec re, im;
};

INLINE struct complex_vec add_complex(struct complex_vec a, struct complex_vec b)
{
    return (struct complex_vec){a.re + b.re, a.im + b.im};
}

INLINE struct complex_vec subtract_complex(struct complex_vec a, struct complex_vec b)
{
    return (struct complex_vec){a.re - b.re, a.im - b.im};
}

/* Multiplies by exp(2 pi i index / size), for the size of the real FFT. */
INLINE struct complex_vec rotate_complex(struct complex_vec a, const double *twiddles,
                                         ptrdiff_t index)
{
    real cosine = twiddles[2 * index], sine = twiddles[2 * index + 1];
    return (struct complex_vec){a.re * cosine - a.im * sine, a.re * sine + a.im * cosine};
}

/* Returns x * conj(y), or its conjugate where `sign` is set. Exchanging x and y and inverting the
 * sign gives the same bits, since the sign's XOR keeps the products from being fused. */
INLINE struct complex_vec multiply_spectra(const real *x, struct complex_vec y, ivec sign)
{
    vec minuend = (vec)((ivec)(x[1] * y.re) ^ sign), subtrahend = (vec)((ivec)(x[0] * y.im) ^ sign);
    return (struct complex_vec){x[0] * y.re + x[1] * y.im, minuend - subtrahend};
}

/* Fills z[0..n) with the spectrum of the sequence that has the correlations at even lags as its
 * real part, and those at odd lags as its imaginary part. */
INLINE void fold_cross_spectrum(const real *x, const struct complex_vec *y, ptrdiff_t n,
                                const double *twiddles, struct complex_vec *z)
{
    ivec sign = (y[0].im < x[1]) & (ivec)splat(-0.0);
    vec first = x[0] * y[0].re, last = x[2 * n] * y[n].re;
    z[0] = (struct complex_vec){first + last, first - last};
    for (ptrdiff_t k = 1; k <= n / 2; k++) {
        struct complex_vec low = multiply_spectra(x + 2 * k, y[k], sign);
        struct complex_vec high = multiply_spectra(x + 2 * (n - k), y[n - k], sign);
        struct complex_vec even = {low.re + high.re, low.im - high.im};
        struct complex_vec odd = {low.re - high.re, low.im + high.im};
        odd = rotate_complex(odd, twiddles, k);
        z[k] = (struct complex_vec){even.re - odd.im, even.im + odd.re};
        z[n - k] = (struct complex_vec){even.re + odd.im, odd.re - even.im};
    }
}

/* Computes the inverse DFT of the 4 values z[0], z[stride], ... */
INLINE void compute_butterfly(const struct complex_vec *z, ptrdiff_t stride,
                              struct complex_vec out[4])
{
    struct complex_vec even_sum = add_complex(z[0], z[2 * stride]);
    struct complex_vec even_difference = subtract_complex(z[0], z[2 * stride]);
    struct complex_vec odd_sum = add_complex(z[stride], z[3 * stride]);
    struct complex_vec odd_difference = {z[3 * stride].im - z[stride].im,
                                         z[stride].re - z[3 * stride].re}; /* times i */
    out[0] = add_complex(even_sum, odd_sum);
    out[1] = add_complex(even_difference, odd_difference);
    out[2] = subtract_complex(even_sum, odd_sum);
    out[3] = subtract_complex(even_difference, odd_difference);
}

/* Returns the largest real or imaginary part of the inverse FFT of z[0..n), which it overwrites.
 * The FFT decimates in frequency with radix 4. Its output needs no reordering for a maximum. */
INLINE vec find_inverse_fft_maximum(struct complex_vec *z, ptrdiff_t n, const double *twiddles)
{
    struct complex_vec out[4];
    ptrdiff_t size = n;
    for (ptrdiff_t step = 2; size > 4; size /= 4, step *= 4)
        for (struct complex_vec *block = z; block < z + n; block += size)
            for (ptrdiff_t k = 0; k < size / 4; k++) {
                compute_butterfly(block + k, size / 4, out);
                block[k] = out[0];
                UNROLLED for (int i = 1; i < 4; i++)
                    block[k + i * (size / 4)] = rotate_complex(out[i], twiddles, i * k * step);
            }
    vec maximum = {0};
    for (ptrdiff_t k = 0; k < n; k += 2) { /* the larger of a + b and a - b is a + |b| */
        struct complex_vec a = z[k], b = z[k + 1];
        if (size == 4 && k % 4 == 0) {
            a = add_complex(z[k], z[k + 2]), b = add_complex(z[k + 1], z[k + 3]);
        } else if (size == 4) {
            a = subtract_complex(z[k - 2], z[k]);
            b = (struct complex_vec){z[k - 1].im - z[k + 1].im, z[k - 1].re - z[k + 1].re};
        }
        maximum = vmax(maximum, vmax(a.re + vabs(b.re), a.im + vabs(b.im)));
    }
    return maximum;
}

/* Implements compute_panel_distances. Sets allocation_failed if there is no memory. */
static void compute_sbd_distances(const struct metric *metric, const real *rows,
                                  const int32_t *row_indices, ptrdiff_t n_rows, const real *panel,
                                  real *out, ptrdiff_t out_stride)
{
    ptrdiff_t n = metric->n_points / 2 - 1;
    for (ptrdiff_t i = 0; i < n_rows; i++)
        memset(out + i * out_stride, 0, PANEL * sizeof(real));
    struct complex_vec *y = aligned_alloc(sizeof *y, (2 * n + 1) * sizeof *y);
    if (!y) {
        allocation_failed = 1;
        return;
    }
    struct complex_vec *z = y + n + 1;
    for (ptrdiff_t channel = 0; channel < metric->n_channels; channel++)
        for (int lane = 0; lane < PANEL; lane += LANES) {
            const real *lanes = panel + channel * metric->n_points * PANEL + lane;
            for (ptrdiff_t k = 0; k <= n; k++, lanes += 2 * PANEL) /* adjacent, for the cache */
                y[k] = (struct complex_vec){load(lanes), load(lanes + PANEL)};
            for (ptrdiff_t i = 0; i < n_rows; i++) {
                const real *x = get_row(rows, metric->n_features, row_indices, i);
                x += channel * metric->n_points;
                fold_cross_spectrum(x, y, n, metric->twiddles, z);
                vec distance = 1 - find_inverse_fft_maximum(z, n, metric->twiddles);
                distance -= x[2 * n + 1] * y[n].im;
                distance = blend(distance < MIN_SBD, splat(0), distance);
                real *target = out + i * out_stride + lane;
                store(target, load(target) + distance / (real)metric->n_channels);
            }
        }
    free(y);
}
