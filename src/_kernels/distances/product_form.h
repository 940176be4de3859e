/* Euclidean distances in the product form |x|^2 + |y|^2 - 2 x.y, which takes one operation per
 * feature instead of two. Its rounding error is proportional to |x|^2 + |y|^2. A pair "cancels" if
 * its result is below a fraction of that sum, and is then recomputed from its differences. That
 * test and both sums depend only on the pair, and not on the order of its rows. */
#pragma once

#include "distances/lp_norms.h"

enum {
    PRODUCT_RUN = 64, /* products summed in a register; the error bound grows with it */
    NORM_SUMS = 16,   /* independent partial sums of a norm */
    PAIR_ROWS = 2, PAIR_COLUMNS = 4, PAIR_BATCH = PAIR_ROWS * PAIR_COLUMNS, /* recomputed at once */
};

/* The limit on the relative error of a distance in the product form. */
#define MAX_PRODUCT_ERROR BY_DTYPE(9e-5, 1e-11)
/* A sum of differences below this fraction of the limit proves that the pair cancels. */
#define CANCELLATION_MARGIN ((real)0.99)

/* Up to PANEL rows and PANEL columns. Their distances are out[row * out_stride + column]. */
struct product_subblock {
    enum metric_kind kind; /* EUCLIDEAN or HALF_SQUARED */
    ptrdiff_t n_features;
    real threshold; /* see get_cancellation_threshold */
    int height, width;
    const real *rows, *columns, *panel;   /* the panel is the packed form of the columns */
    const real *row_norms, *column_norms; /* squared; of all lanes of the panel */
    real *out;
    ptrdiff_t out_stride;
};

/* A norm that could overflow in the product form becomes infinite, so that all its pairs cancel. */
static void compute_squared_norms(const void *input, ptrdiff_t n_rows, ptrdiff_t n_features,
                                  void *norms)
{
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        const real *row = get_row(input, n_features, NULL, i);
        double sums[NORM_SUMS] = {0}, total = 0;
        ptrdiff_t j = 0;
        for (; j + NORM_SUMS <= n_features; j += NORM_SUMS)
            for (int k = 0; k < NORM_SUMS; k++)
                sums[k] += (double)row[j + k] * row[j + k];
        for (; j < n_features; j++)
            total += (double)row[j] * row[j];
        for (int k = 0; k < NORM_SUMS; k++)
            total += sums[k];
        ((real *)norms)[i] = total < REAL_MAX / 8 ? total : INFINITY;
    }
}

/* Returns the fraction of |x|^2 + |y|^2 above which the error is at most MAX_PRODUCT_ERROR. */
static real get_cancellation_threshold(const struct metric *metric)
{
    enum { EXTRA_ROUNDINGS = 4 }; /* of a product, the norms, their sum and the subtraction */
    ptrdiff_t n_roundings = MIN(metric->n_features, PRODUCT_RUN) + EXTRA_ROUNDINGS +
                            MIN(metric->n_features, FEATURE_BLOCK) / PRODUCT_RUN +
                            count_feature_blocks(metric);
    double norm_error = (metric->n_features / NORM_SUMS + 2 * NORM_SUMS) * DBL_EPSILON / 2;
    double error = n_roundings * REAL_EPSILON / 2 + norm_error;
    return error / MAX_PRODUCT_ERROR / (metric->kind == EUCLIDEAN ? 2 : 1); /* a root halves it */
}

/* Returns the squared distance up to which a pair cancels, given the sum of its squared norms. */
INLINE vec get_cancellation_limit(real threshold, vec norms)
{
    return norms * threshold + 2 * MIN_SAFE_DISTANCE * MIN_SAFE_DISTANCE;
}

/* Sums the products over the features [start, stop) of `height` rows and two vectors of a panel. */
INLINE void sum_product_tile(int height, const real *const *row, const real *lanes, ptrdiff_t start,
                             ptrdiff_t stop, vec totals[][2])
{
    UNROLLED for (int i = 0; i < height; i++) totals[i][0] = totals[i][1] = splat(0);
    while (start < stop) {
        vec sums[TILE_ROWS][2];
        UNROLLED for (int i = 0; i < height; i++) sums[i][0] = sums[i][1] = splat(0);
        ptrdiff_t run_stop = MIN(start + PRODUCT_RUN, stop);
        _Pragma("GCC unroll 2") for (; start < run_stop; start++) {
            __builtin_prefetch(lanes + (start + PREFETCH_FEATURES) * PANEL);
            vec left = load(lanes + start * PANEL), right = load(lanes + start * PANEL + LANES);
            UNROLLED for (int i = 0; i < height; i++)
                sums[i][0] += left * row[i][start], sums[i][1] += right * row[i][start];
        }
        UNROLLED for (int i = 0; i < height; i++)
            totals[i][0] += sums[i][0], totals[i][1] += sums[i][1];
    }
}

/* Adds the feature block at `start` to the products in `out`, for `height` rows from `top`. The
 * last block converts them to distances, or to NaN where they cancel, and returns those lanes. */
INLINE ivec accumulate_product_tiles(int height, const struct product_subblock *block, int top,
                                     ptrdiff_t start)
{
    const real *row[TILE_ROWS];
    UNROLLED for (int i = 0; i < height; i++)
        row[i] = get_row(block->rows, block->n_features, NULL, top + i);
    ptrdiff_t stop = MIN(start + FEATURE_BLOCK, block->n_features), stride = block->out_stride;
    bool is_last_block = stop == block->n_features;
    enum metric_kind kind = block->kind;
    ivec any_cancelled = {0};
    for (int lane = 0; lane < block->width; lane += 2 * LANES) {
        vec products[TILE_ROWS][2];
        sum_product_tile(height, row, block->panel + lane, start, stop, products);
        real *out = block->out + top * stride + lane, threshold = block->threshold;
        const real *row_norms = block->row_norms + top;
        UNROLLED for (int i = 0; i < height; i++)
            UNROLLED for (int half = 0; half < 2; half++) {
                real *target = out + i * stride + half * LANES;
                vec value = start ? load(target) + products[i][half] : products[i][half];
                if (is_last_block) {
                    vec norms = load(block->column_norms + lane + half * LANES) + row_norms[i];
                    vec square = norms - 2 * value;
                    ivec is_cancelled = ~(square > get_cancellation_limit(threshold, norms));
                    value = kind == EUCLIDEAN ? vsqrt(square) : square * (real)0.5;
                    value = (vec)((ivec)value | is_cancelled);
                    any_cancelled |= is_cancelled;
                }
                store(target, value);
            }
    }
    return any_cancelled;
}

/* Stores the distances, or NaN for the pairs that cancel. Returns false if there are none. */
static __attribute__((noinline)) bool accumulate_products(const struct product_subblock *block)
{
    ivec any_cancelled = {0};
    for (ptrdiff_t start = 0; start < block->n_features; start += FEATURE_BLOCK) {
        int top = 0, height = block->height;
        /* A tile of 2 rows would not hide the latency of the FMA units, so it is avoided. */
        for (; top + TILE_ROWS <= height && top + TILE_ROWS + 2 != height; top += TILE_ROWS)
            any_cancelled |= accumulate_product_tiles(TILE_ROWS, block, top, start);
        for (; top + 4 <= height; top += 4)
            any_cancelled |= accumulate_product_tiles(4, block, top, start);
        for (; top < height; top++)
            any_cancelled |= accumulate_product_tiles(1, block, top, start);
    }
    return less_than_mask((vec)any_cancelled, splat(1)) != ALL_LANES;
}

#define LANE_INDEX(i) i

/* Stores the distances of the pairs (i[k], j[k]) from their differences. Vector lanes run across
 * the features, of which there are at least LANES. */
INLINE void recompute_pair_batch(const struct product_subblock *block, const int i[PAIR_BATCH],
                                 const int j[PAIR_BATCH])
{
    ptrdiff_t n_features = block->n_features, tail = (n_features - 1) / LANES * LANES;
    ptrdiff_t last = n_features - LANES; /* this vector overlaps the one before `tail` */
    ivec is_in_tail = (ivec){EACH_LANE(LANE_INDEX)} >= (integer)(tail - last);
    const real *x[PAIR_BATCH], *y[PAIR_BATCH];
    vec totals[PAIR_BATCH];
    UNROLLED for (int k = 0; k < PAIR_BATCH; k++) {
        x[k] = block->rows + i[k] * n_features, y[k] = block->columns + j[k] * n_features;
        vec difference = blend(is_in_tail, load(x[k] + last) - load(y[k] + last), splat(0));
        totals[k] = accumulate_difference(EUCLIDEAN, splat(0), difference);
    }
    for (ptrdiff_t start = 0; start < tail;) {
        vec sums[PAIR_BATCH];
        UNROLLED for (int k = 0; k < PAIR_BATCH; k++) sums[k] = splat(0);
        ptrdiff_t stop = MIN(start + FEATURE_BLOCK * LANES, tail);
        for (; start < stop; start += LANES)
            UNROLLED for (int k = 0; k < PAIR_BATCH; k++) {
                vec difference = load(x[k] + start) - load(y[k] + start);
                sums[k] = accumulate_difference(EUCLIDEAN, sums[k], difference);
            }
        UNROLLED for (int k = 0; k < PAIR_BATCH; k++) totals[k] += sums[k];
    }
    /* Each step halves the lanes of a pair, and interleaves two vectors while there are several. */
    int n_vectors = PAIR_BATCH;
    UNROLLED for (int step = 1; step < LANES; step *= 2) {
        int offset = n_vectors / 2;
        n_vectors -= offset;
        UNROLLED for (int k = 0; k < n_vectors; k++)
            totals[k] = zip_low(totals[k], totals[k + offset]) +
                        zip_high(totals[k], totals[k + offset]);
    }
    UNROLLED for (int k = 0; k < n_vectors; k++)
        totals[k] = finalize_distance(block->kind, totals[k]);
    UNROLLED for (int k = 0; k < PAIR_BATCH; k++)
        block->out[i[k] * block->out_stride + j[k]] =
            totals[k % n_vectors][k / n_vectors * MAX(LANES / PAIR_BATCH, 1)];
}

/* Recomputes the pairs (i, j) for which bit j of masks[i] is set, and clears the masks. */
static void recompute_pairs(const struct product_subblock *block, uint32_t masks[PANEL])
{
    int i[PAIR_BATCH], j[PAIR_BATCH], n_pairs = 0;
    /* The pairs of a complete rectangle share their loads. */
    for (int top = 0; top + PAIR_ROWS <= block->height; top += PAIR_ROWS)
        for (int left = 0; masks[top] && left < block->width; left += PAIR_COLUMNS) {
            uint32_t columns = ((1u << PAIR_COLUMNS) - 1) << left;
            if ((masks[top] & masks[top + 1] & columns) != columns)
                continue;
            masks[top] ^= columns, masks[top + 1] ^= columns;
            UNROLLED for (int k = 0; k < PAIR_BATCH; k++)
                i[k] = top + k / PAIR_COLUMNS, j[k] = left + k % PAIR_COLUMNS;
            recompute_pair_batch(block, i, j);
        }
    uint16_t pairs[PANEL * PANEL];
    for (int row = 0; row < block->height; row++)
        for (; masks[row]; masks[row] &= masks[row] - 1)
            pairs[n_pairs++] = row * PANEL + __builtin_ctz(masks[row]);
    for (int first = 0; first < n_pairs; first += PAIR_BATCH) {
        UNROLLED for (int k = 0; k < PAIR_BATCH; k++) {
            unsigned pair = pairs[MIN(first + k, n_pairs - 1)];
            i[k] = pair / PANEL, j[k] = pair % PANEL;
        }
        recompute_pair_batch(block, i, j);
    }
}

/* Recomputes the pairs that are NaN, or all pairs. Returns whether the new distances prove that
 * all pairs cancel. */
static bool recompute_from_differences(const struct product_subblock *block, bool only_nan)
{
    uint32_t masks[PANEL], all_columns = UINT32_MAX >> (PANEL - block->width);
    for (int i = 0; i < block->height; i++) {
        masks[i] = all_columns;
        for (int lane = 0; only_nan && lane < block->width; lane += LANES) {
            vec distances = load(block->out + i * block->out_stride + lane);
            masks[i] &= ~(less_than_mask(distances, splat(INFINITY)) << lane);
        }
    }
    recompute_pairs(block, masks);
    uint32_t cancelled = all_columns;
    for (int i = 0; i < block->height; i++) {
        real *out = block->out + i * block->out_stride;
        const real *row = get_row(block->rows, block->n_features, NULL, i);
        if (block->kind == EUCLIDEAN &&
            needs_rescaling(row, block->columns, block->width, block->n_features, out))
            recompute_with_rescaling(row, block->panel, block->n_features, out);
        for (int lane = 0; cancelled == all_columns && lane < block->width; lane += LANES) {
            vec distances = load(out + lane);
            vec square = distances * (block->kind == EUCLIDEAN ? distances : splat(2));
            vec norms = load(block->column_norms + lane) + block->row_norms[i];
            vec limit = get_cancellation_limit(block->threshold, norms) * CANCELLATION_MARGIN;
            cancelled &= ~((less_than_mask(square, limit) ^ ALL_LANES) << lane);
        }
    }
    return cancelled == all_columns;
}

/* Stores the distances of a sub-block, and returns whether all its pairs cancel. Passing that on to
 * the next sub-block saves the products if all rows are close, and never changes a result. */
static bool compute_product_distances(const struct product_subblock *block, bool expects_all_cancel)
{
    /* The lanes past the width are not computed, and must not look like an underflow. */
    for (int i = 0; block->width < PANEL && i < block->height; i++)
        for (int lane = 0; lane < PANEL; lane += LANES)
            store(block->out + i * block->out_stride + lane, splat(1));
    if (expects_all_cancel && recompute_from_differences(block, false))
        return true;
    return accumulate_products(block) && recompute_from_differences(block, true);
}
