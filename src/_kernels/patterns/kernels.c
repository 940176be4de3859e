#include "patterns/kernels.h"

/* Z-normalized curves need no more than float32, so the build's dtype is only that of the input. */
#if REAL_BITS == 32
typedef float input_real;
typedef int32_t input_bits;
#else
typedef double input_real;
typedef int64_t input_bits;
#endif
#undef REAL_BITS
#define REAL_BITS 32

#include "patterns/histograms.h"
#include "patterns/landmarks.h"
#include "patterns/products.h"

static int sample_bands(struct channel_rows rows, const int64_t *points, ptrdiff_t n_sampled,
                        float *out)
{
    struct band_workspace workspace = allocate_bands(rows, 0);
    if (!workspace.allocation)
        return -1;
    for (ptrdiff_t first_row = 0; first_row < rows.n_rows; first_row += LANES) {
        int n_lanes = load_curves(rows, first_row, &workspace);
        for (int scale = 0; scale < rows.n_scales; scale++) {
            compute_bands(&workspace, (ptrdiff_t)1 << scale);
            for (int band = 0; band < N_BANDS; band++) {
                ptrdiff_t out_row = (scale * N_BANDS + band) * rows.n_rows + first_row;
                real *samples = out + out_row * n_sampled;
                for (int lane = 0; lane < n_lanes; lane++)
                    for (ptrdiff_t i = 0; i < n_sampled; i++)
                        *samples++ = workspace.bands[band][points[i]][lane];
            }
        }
    }
    free(workspace.allocation);
    return 0;
}

static int compute_histograms(struct channel_rows rows, const float *thresholds,
                              float sign_threshold, float *out, ptrdiff_t out_stride)
{
    struct band_workspace workspace = allocate_bands(rows, FEATURES_PER_SCALE);
    vec *features = workspace.allocation;
    if (!features)
        return -1;
    for (ptrdiff_t first_row = 0; first_row < rows.n_rows; first_row += LANES) {
        int n_lanes = load_curves(rows, first_row, &workspace);
        for (int scale = 0; scale < rows.n_scales; scale++) {
            ptrdiff_t step = (ptrdiff_t)1 << scale;
            compute_bands(&workspace, step);
            summarize_scale(&workspace, step, thresholds + scale * N_CURVE_FRACTIONS,
                            sign_threshold, features);
            transpose_matrix((const real *)features, LANES, FEATURES_PER_SCALE, n_lanes,
                             out + first_row * out_stride + scale * FEATURES_PER_SCALE, out_stride);
        }
    }
    free(workspace.allocation);
    return 0;
}

const struct patterns_kernels KERNEL_TABLE = {
    .sample_bands = sample_bands,
    .compute_histograms = compute_histograms,
    .multiply_rows = multiply_rows,
    .find_nearest_landmarks = find_nearest_landmarks,
    .sum_neighbors = sum_neighbors,
};
