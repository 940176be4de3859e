/* Computes features of LANES curves at a time. Only the length of the curves selects the layout
 * (see signals.h), so a curve's result does not depend on the other curves. */
#include "wavelets/kernels.h"

#include "wavelets/approximation.h"
#include "wavelets/spectrum.h"
#include "wavelets/transforms.h"

/* Below this sum of squares, significant terms have lost digits to underflow. */
#define MIN_ACCURATE_TOTAL BY_DTYPE(1e-20f, 1e-280)
/* The floor of FLOORED_ENERGY as a fraction of the total. It is above float32's rounding noise, so
 * that both dtypes agree. */
#define LOG_FLOOR ((real)1e-12)
/* A standard deviation below this fraction of the mean is rounding noise. */
#define MIN_RELATIVE_DEVIATION (16 * REAL_EPSILON)

/* Converts energies to features in place, and returns the total energy. */
static vec finalize_energies(enum energy_kind kind, ptrdiff_t n_features, vec *features)
{
    vec total = {0};
    for (ptrdiff_t j = 0; j < n_features; j++) total += features[j];
    for (ptrdiff_t j = 0; j < n_features; j++)
        switch (kind) {
        case ENERGY: break;
        case NORM: features[j] = vsqrt(features[j]); break;
        case RELATIVE_ENERGY: features[j] /= vmax(total, splat(REAL_MIN)); break;
        case FLOORED_ENERGY:
            features[j] = vmax(features[j], vmax(total * LOG_FLOOR, splat(REAL_MIN)));
        }
    return total;
}

/* Z-normalizes features in place, and returns their sum of squares about the mean. Both are 0 for
 * features that are constant up to rounding. Inlining this crashes GCC 12 on SSE2. */
static __attribute__((noinline)) vec standardize_features(ptrdiff_t n_features, vec *features)
{
    vec mean = {0}, total = {0};
    for (ptrdiff_t j = 0; j < n_features; j++) mean += features[j];
    mean /= (real)n_features;
    for (ptrdiff_t j = 0; j < n_features; j++) {
        features[j] -= mean;
        total += features[j] * features[j];
    }
    vec deviation = vsqrt(total / (real)n_features);
    ivec is_constant = deviation <= MIN_RELATIVE_DEVIATION * vabs(mean);
    vec factor = blend(is_constant, splat(0), 1 / deviation);
    for (ptrdiff_t j = 0; j < n_features; j++) features[j] *= factor;
    return blend(is_constant, splat(0), total);
}

static int is_constant_row(const real *row, ptrdiff_t n_points)
{
    return row[0] == row[n_points / 2] && memcmp(row, row + 1, (n_points - 1) * sizeof(real)) == 0;
}

static real compute_mean_magnitude(const real *row, ptrdiff_t n_points)
{
    ptrdiff_t tail_start = n_points - n_points % LANES;
    double sum = 0;
    for (ptrdiff_t start = 0; start < tail_start; start += PARTIAL_SUM_SIZE) {
        vec partial_sum = {0};
        for (ptrdiff_t i = start; i < MIN(start + PARTIAL_SUM_SIZE, tail_start); i += LANES)
            partial_sum += vabs(load(row + i));
        sum += reduce_sum(partial_sum);
    }
    for (ptrdiff_t i = tail_start; i < n_points; i++) sum += row[i] < 0 ? -row[i] : row[i];
    return (real)(sum / n_points);
}

/* Adds back the first point of the mean period, which the weighted sums omit, and divides by each
 * row's mean absolute value. Returns the square of that value, or 0 for a finite, constant row. */
static vec divide_by_magnitudes(struct row_batch rows, ptrdiff_t period, ptrdiff_t n_features,
                                vec *features)
{
    vec first_points = {0}, magnitudes = {0}, is_varying = {0};
    real n_periods = (real)((rows.n_points + period - 1) / period);
    for (int lane = 0; lane < rows.n_rows; lane++) {
        const real *row = get_batch_row(rows, lane);
        real sum = 0;
        for (ptrdiff_t i = 0; i < rows.n_points; i += period) sum += row[i];
        first_points[lane] = sum / n_periods;
        magnitudes[lane] = compute_mean_magnitude(row, rows.n_points);
        is_varying[lane] = !is_constant_row(row, rows.n_points);
    }
    vec factors = 1 / vmax(magnitudes, splat(REAL_MIN));
    for (ptrdiff_t j = 0; j < n_features; j++) features[j] = (features[j] + first_points) * factors;
    return magnitudes * magnitudes * is_varying;
}

static enum row_state classify_row(const real *row, ptrdiff_t n_points, real total)
{
    if (total >= MIN_ACCURATE_TOTAL && total <= REAL_MAX)
        return ROW_OK;
    if (total == 0 && is_constant_row(row, n_points))
        return ROW_CONSTANT;
    return ROW_NEEDS_RESCALING;
}

/* Writes the features and states of up to LANES rows to the output, from `first_row` on. */
INLINE void store_features(struct row_batch rows, const vec *features, vec totals,
                           struct feature_output output, ptrdiff_t first_row)
{
    transpose_matrix((const real *)features, LANES, output.n_features, rows.n_rows,
                     (real *)output.features + first_row * output.n_features, output.n_features);
    for (int lane = 0; lane < rows.n_rows; lane++)
        output.states[first_row + lane] =
            classify_row(get_batch_row(rows, lane), rows.n_points, totals[lane]);
}

static int compute_energies(struct row_batch rows, struct filter_bank bank, enum energy_kind kind,
                            struct feature_output output)
{
    /* The MODWT appends up to one period to its signal. */
    struct workspace workspace;
    if (allocate_workspace(bank.is_decimated ? rows.n_points / 2 : rows.n_points, &workspace))
        return -1;
    vec features[MAX_FEATURES];
    memset(features, 0, output.n_features * sizeof(vec));
    for (ptrdiff_t first_row = 0; first_row < rows.n_rows; first_row += LANES) {
        struct row_batch batch = get_lane_batch(rows, first_row);
        if (rows.n_points <= MAX_SHORT_POINTS)
            transform_short_curves(batch, bank, output.n_features, workspace, features);
        else
            transform_long_curves(batch, bank, output.n_features, workspace, features);
        vec totals = finalize_energies(kind, output.n_features, features);
        store_features(batch, features, totals, output, first_row);
    }
    free(workspace.allocation);
    return 0;
}

static int compute_spectral_energies(struct row_batch spectra, struct spectrum_gains gains,
                                     enum energy_kind kind, struct feature_output output)
{
    ptrdiff_t n_sums = output.n_features * LANES;
    ptrdiff_t n_power_vectors = spectra.n_points / 2 / LANES + 1 + gains.width;
    vec *sums = aligned_alloc(sizeof(vec), (n_sums + n_power_vectors) * sizeof(vec));
    if (!sums)
        return -1;
    vec features[MAX_FEATURES];
    for (ptrdiff_t first_row = 0; first_row < spectra.n_rows; first_row += LANES) {
        struct row_batch batch = get_lane_batch(spectra, first_row);
        transform_spectra(batch, gains, output.n_features, sums, (real *)(sums + n_sums), features);
        vec totals = finalize_energies(kind, output.n_features, features);
        store_features(batch, features, totals, output, first_row);
    }
    free(sums);
    return 0;
}

static int compute_dft_energies(struct row_batch rows, struct dft_weights weights,
                                enum energy_kind kind, struct feature_output output)
{
    struct workspace workspace;
    if (allocate_workspace(rows.n_points, &workspace))
        return -1;
    vec features[MAX_FEATURES];
    for (ptrdiff_t first_row = 0; first_row < rows.n_rows; first_row += LANES) {
        struct row_batch batch = get_lane_batch(rows, first_row);
        transform_curves_by_dft(batch, weights, output.n_features, workspace, features);
        vec totals = finalize_energies(kind, output.n_features, features);
        store_features(batch, features, totals, output, first_row);
    }
    free(workspace.allocation);
    return 0;
}

static int compute_approximations(struct row_batch rows, struct weight_windows windows,
                                  ptrdiff_t period, int is_relative, struct feature_output output)
{
    struct workspace workspace;
    if (allocate_workspace(period / 2, &workspace))
        return -1;
    vec features[MAX_FEATURES];
    memset(features, 0, output.n_features * sizeof(vec));
    for (ptrdiff_t first_row = 0; first_row < rows.n_rows; first_row += LANES) {
        struct row_batch batch = get_lane_batch(rows, first_row);
        compute_weighted_sums(batch, period, windows, output.n_features, workspace, features);
        vec totals = is_relative ? divide_by_magnitudes(batch, period, output.n_features, features)
                                 : standardize_features(output.n_features, features);
        store_features(batch, features, totals, output, first_row);
    }
    free(workspace.allocation);
    return 0;
}

static void subtract_first_sample(struct row_batch rows, void *out)
{
    for (ptrdiff_t i = 0; i < rows.n_rows; i++) {
        const real *restrict row = get_batch_row(rows, i);
        real *restrict out_row = (real *)out + i * rows.n_points;
        for (ptrdiff_t point = 0; point < rows.n_points; point++)
            out_row[point] = row[point] - row[0];
    }
}

static void transpose_rows(struct row_batch rows, void *out)
{
    /* Short rows that are far apart defeat the processor's own prefetching. */
    enum { BAND_ROWS = MAX_LANES, PREFETCH_BYTES = 8 * CACHE_LINE_BYTES };
    size_t n_bytes = MIN(rows.n_points * sizeof(real), PREFETCH_BYTES);
    for (ptrdiff_t first = 0; first < rows.n_rows; first += BAND_ROWS) {
        for (ptrdiff_t i = first + BAND_ROWS; i < MIN(first + 2 * BAND_ROWS, rows.n_rows); i++)
            for (size_t offset = 0; offset < n_bytes + CACHE_LINE_BYTES; offset += CACHE_LINE_BYTES)
                __builtin_prefetch((const void *)((uintptr_t)get_batch_row(rows, i) + offset));
        ptrdiff_t stop = MIN(first + BAND_ROWS, rows.n_rows);
        ptrdiff_t start = MAX(MIN(first, stop - LANES), 0); /* whole vectors, if possible */
        transpose_matrix(get_batch_row(rows, start), rows.stride, stop - start, rows.n_points,
                         (real *)out + start, rows.n_rows);
    }
}

const struct wavelets_kernels KERNEL_TABLE = {
    .compute_energies = compute_energies,
    .compute_spectral_energies = compute_spectral_energies,
    .compute_dft_energies = compute_dft_energies,
    .compute_approximations = compute_approximations,
    .subtract_first_sample = subtract_first_sample,
    .transpose_rows = transpose_rows,
};
