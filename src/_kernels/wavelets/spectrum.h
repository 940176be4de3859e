/* The energies of the MODWT, as weighted sums of a curve's power spectrum.
 *
 * The finest scales of a long curve need no row of weights each. The filters of all later levels
 * have half the period in frequency. So after a level, the spectrum of an even length can be
 * folded: the sum of its two halves is the spectrum of half the length. */
#pragma once

#include "wavelets/transforms.h"

enum { SCALES_PER_PASS = 6 }; /* independent sums, which hide the latency of a multiply-add */

#define REVERSED_LANE(i) (LANES - 1 - i)

INLINE vec load_reversed(const real *last)
{
    vec values = load(last - (LANES - 1));
    return SHUFFLE(values, values, EACH_LANE(REVERSED_LANE));
}

/* The squared moduli of interleaved complex coefficients, with the DC term set to 0. */
INLINE void compute_power_spectrum(const real *spectrum, ptrdiff_t n_frequencies, real *power)
{
    ptrdiff_t i = 0;
    for (; i + LANES <= n_frequencies; i += LANES) {
        vec left = load(spectrum + 2 * i), right = load(spectrum + 2 * i + LANES);
        vec real_parts = SHUFFLE(left, right, EACH_LANE(EVEN_LANE));
        vec imaginary_parts = SHUFFLE(left, right, EACH_LANE(ODD_LANE));
        store(power + i, real_parts * real_parts + imaginary_parts * imaginary_parts);
    }
    for (; i < n_frequencies; i++)
        power[i] = spectrum[2 * i] * spectrum[2 * i] + spectrum[2 * i + 1] * spectrum[2 * i + 1];
    power[0] = 0;
}

/* Folds power[0] to power[nyquist] in place. Returns the level's detail energy, as partial sums.
 * The high-pass filter's gain at a frequency is the low-pass filter's at the mirrored frequency. */
static vec fold_spectrum(real *power, ptrdiff_t nyquist, const real *low_pass)
{
    power[nyquist] /= 2; /* every other coefficient also stands for its conjugate */
    vec energy = {0};
    ptrdiff_t i = 0, tail_start = nyquist / 2 / LANES * LANES;
    while (i < tail_start) {
        vec partial_sum = {0};
        for (ptrdiff_t stop = MIN(i + PARTIAL_SUM_SIZE, tail_start); i < stop; i += LANES) {
            vec values = load(power + i), mirrored_values = load_reversed(power + nyquist - i);
            vec gains = load(low_pass + i), mirrored_gains = load_reversed(low_pass + nyquist - i);
            partial_sum += values * mirrored_gains + mirrored_values * gains;
            store(power + i, (values * gains + mirrored_values * mirrored_gains) / 2);
        }
        energy += partial_sum;
    }
    real tail_sum = 0;
    for (ptrdiff_t mirror = nyquist - i; i <= mirror; i++, mirror--) {
        real detail = power[i] * low_pass[mirror] + power[mirror] * low_pass[i];
        tail_sum += i == mirror ? detail / 2 : detail;
        power[i] = (power[i] * low_pass[i] + power[mirror] * low_pass[mirror]) / 2;
    }
    power[0] = 0;
    energy[0] += tail_sum;
    return energy / (real)nyquist;
}

/* Sets sums[scale * LANES] to the partial sums of each scale that has a row of gains. */
INLINE void apply_scale_gains(struct spectrum_gains gains, ptrdiff_t n_scales, const real *power,
                              vec *sums)
{
    for (ptrdiff_t first = 0; first < n_scales; first += SCALES_PER_PASS) {
        const real *row[SCALES_PER_PASS];
        vec totals[SCALES_PER_PASS] = {{0}};
        UNROLLED for (int j = 0; j < SCALES_PER_PASS; j++)
            row[j] = (const real *)gains.by_scale + MIN(first + j, n_scales - 1) * gains.width;
        for (ptrdiff_t i = 0; i < gains.width;) {
            vec partial_sums[SCALES_PER_PASS] = {{0}};
            for (ptrdiff_t stop = MIN(i + PARTIAL_SUM_SIZE, gains.width); i < stop; i += LANES)
                UNROLLED for (int j = 0; j < SCALES_PER_PASS; j++)
                    partial_sums[j] += load(power + i) * load(row[j] + i);
            UNROLLED for (int j = 0; j < SCALES_PER_PASS; j++) totals[j] += partial_sums[j];
        }
        UNROLLED for (int j = 0; j < SCALES_PER_PASS; j++)
            sums[MIN(first + j, n_scales - 1) * LANES] = totals[j];
    }
}

/* Computes the energies of up to LANES spectra. `sums` is a workspace of n_scales * LANES vectors,
 * and `powers` one of LANES * gains.width more values than a spectrum has. */
static void transform_spectra(struct row_batch spectra, struct spectrum_gains gains,
                              ptrdiff_t n_scales, vec *sums, real *powers, vec *energies)
{
    for (int lane = 0; lane < spectra.n_rows; lane++) {
        ptrdiff_t nyquist = spectra.n_points / 2 - 1;
        const real *low_pass = gains.low_pass;
        real *power = powers + lane * gains.width;
        compute_power_spectrum(get_batch_row(spectra, lane), nyquist + 1, power);
        for (int level = 0; level < gains.n_folds; level++, low_pass += nyquist + 1, nyquist /= 2)
            sums[(n_scales - 1 - level) * LANES + lane] = fold_spectrum(power, nyquist, low_pass);
        memset(power + nyquist + 1, 0, MAX_LANES * sizeof(real));
    }
    /* In the same loop, the vector loads would stall on the scalar stores above. */
    for (int lane = 0; lane < spectra.n_rows; lane++)
        apply_scale_gains(gains, n_scales - gains.n_folds, powers + lane * gains.width,
                          sums + lane);
    for (ptrdiff_t scale = 0; scale < n_scales; scale++) {
        vec square[LANES], energy = {0};
        UNROLLED for (int lane = 0; lane < LANES; lane++)
            square[lane] = sums[scale * LANES + MIN(lane, spectra.n_rows - 1)];
        transpose(square);
        UNROLLED for (int i = 0; i < LANES; i++) energy += square[i];
        energies[scale] = energy;
    }
}

/* Computes the energies of up to LANES short curves, with their DFT as a matrix product. The
 * cosines apply to the sums of mirrored points, and the sines to their differences. */
static void transform_curves_by_dft(struct row_batch rows, struct dft_weights weights, int n_scales,
                                    struct workspace workspace, vec *energies)
{
    ptrdiff_t n_points = rows.n_points, n_pairs = n_points / 2 + 1;
    const vec *points = (const vec *)workspace.signal.even;
    vec *pairs = (vec *)workspace.scratch.even;
    pack_lanes(rows, workspace.scratch.even);
    center_curve(CURVE_PER_LANE, CONTIGUOUS, workspace.scratch.even, n_points, workspace.signal);
    for (ptrdiff_t t = 0; t < n_pairs; t++) {
        vec mirrored = points[t ? n_points - t : 0];
        pairs[2 * t] = points[t] + mirrored, pairs[2 * t + 1] = points[t] - mirrored;
    }
    memset(energies, 0, n_scales * sizeof(vec));
    const real *basis = weights.basis;
    struct prefetch_range prefetch = get_prefetch_range(rows, LANES, LANES);
    for (ptrdiff_t first = 0; first < weights.n_frequencies; first += DFT_FREQUENCY_MULTIPLE) {
        vec parts[2 * DFT_FREQUENCY_MULTIPLE] = {{0}}, power[DFT_FREQUENCY_MULTIPLE];
        prefetch_block(&prefetch), prefetch_block(&prefetch);
        for (ptrdiff_t t = 0; t < n_pairs; t++)
            UNROLLED for (int i = 0; i < 2 * DFT_FREQUENCY_MULTIPLE; i++)
                parts[i] += pairs[2 * t + i % 2] * *basis++;
        UNROLLED for (int i = 0; i < DFT_FREQUENCY_MULTIPLE; i++)
            power[i] = parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1];
        for (int scale = 0; scale < n_scales; scale++) {
            const real *gains = (const real *)weights.gains + scale * weights.n_frequencies + first;
            UNROLLED for (int i = 0; i < DFT_FREQUENCY_MULTIPLE; i++)
                energies[scale] += power[i] * gains[i];
        }
    }
}
