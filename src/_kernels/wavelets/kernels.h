/* The kernels that wavelets.pyx calls. Every void pointer refers to reals of the input's dtype. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_TAPS = 128, MAX_FEATURES = 7 * 128 }; /* 128 features for each day of a week */
enum { MAX_LANES = 16 };                         /* of any instruction set */

/* The feature computed from each energy. FLOORED_ENERGY is safe to pass to a logarithm. */
enum energy_kind { ENERGY, NORM, RELATIVE_ENERGY, FLOORED_ENERGY };

/* ROW_NEEDS_RESCALING: the row is not finite, or its squares underflow or overflow. */
enum row_state { ROW_OK, ROW_CONSTANT, ROW_NEEDS_RESCALING };

/* Rows of `n_points` contiguous reals, which start `stride` reals apart. */
struct row_batch {
    const void *values;
    ptrdiff_t n_rows, n_points, stride;
};

/* A C-contiguous matrix of `n_features` reals per row, and an `enum row_state` per row. */
struct feature_output {
    void *features;
    ptrdiff_t n_features;
    uint8_t *states;
};

/* `taps` holds the low-pass filter, then the high-pass filter. Decimated: DWT. Otherwise: MODWT. */
struct filter_bank {
    const void *taps;
    int n_taps, is_decimated;
};

/* Feature j is the dot product of row j of `weights` with the `width` points from starts[j] on. */
struct weight_windows {
    const void *weights;
    const int64_t *starts;
    ptrdiff_t width;
};

/* The weights of a power spectrum. The `n_folds` finest scales are computed by folding it. */
struct spectrum_gains {
    const void *low_pass; /* the filter's squared gain at each frequency before fold 0, 1, ... */
    const void *by_scale; /* a row for each other scale, over the frequencies after the folds */
    ptrdiff_t width;      /* of a row, which is padded with zeros to a multiple of MAX_LANES */
    int n_folds;
};

/* The DFT of a short curve at `n_frequencies` frequencies, a multiple of DFT_FREQUENCY_MULTIPLE. */
enum { DFT_FREQUENCY_MULTIPLE = 4, MAX_DFT_POINTS = 100 }; /* for longer curves, an FFT is faster */
struct dft_weights {
    /* For each block of that many frequencies and each of the first n_points / 2 + 1 points: the
     * cosine and the sine of each frequency. */
    const void *basis;
    const void *gains; /* [n_scales][n_frequencies] */
    ptrdiff_t n_frequencies;
};

/* The functions that return int return nonzero if an allocation failed. */
struct wavelets_kernels {
    /* Energies per scale, from coarse to fine. */
    int (*compute_energies)(struct row_batch rows, struct filter_bank bank, enum energy_kind kind,
                            struct feature_output output);
    /* Energies from rows of interleaved complex Fourier coefficients. */
    int (*compute_spectral_energies)(struct row_batch spectra, struct spectrum_gains gains,
                                     enum energy_kind kind, struct feature_output output);
    /* Energies from the DFT of rows of at most MAX_DFT_POINTS points. */
    int (*compute_dft_energies)(struct row_batch rows, struct dft_weights weights,
                                enum energy_kind kind, struct feature_output output);
    /* Weighted means of each row's mean over its periods. They are z-normalized or, if
     * `is_relative`, divided by the row's mean absolute value. */
    int (*compute_approximations)(struct row_batch rows, struct weight_windows windows,
                                  ptrdiff_t period, int is_relative, struct feature_output output);
    /* out[i][j] = rows[i][j] - rows[i][0] */
    void (*subtract_first_sample)(struct row_batch rows, void *out);
    /* out[j][i] = rows[i][j] */
    void (*transpose_rows)(struct row_batch rows, void *out);
};
