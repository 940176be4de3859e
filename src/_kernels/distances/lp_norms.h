/* The p-norms of row differences. The kernels subtract before they sum, so there is no
 * cancellation error, and a pair's distance is bitwise independent of the rest of its tile. */
#pragma once

#include "common/panel.h"
#include "common/simd_math.h"

/* A tile has two vectors of sums per row. 8 sums do not hide the latency of two FMA units. */
enum { TILE_ROWS = REGISTERS == 16 ? 6 : 8 };
enum { PREFETCH_FEATURES = 8 }; /* a panel of wide rows exceeds the L1 cache */

INLINE vec accumulate_difference(enum metric_kind kind, vec sum, vec difference)
{
    switch (kind) {
    case MANHATTAN: return sum + vabs(difference);
    case CHEBYSHEV: return vmax(sum, vabs(difference));
    default: return sum + difference * difference;
    }
}

INLINE vec finalize_distance(enum metric_kind kind, vec sum)
{
    switch (kind) {
    case EUCLIDEAN: return vsqrt(sum);
    case HALF_SQUARED: return sum * (real)0.5;
    default: return sum;
    }
}

/* Sums features [start, stop) of `height` rows against two vectors of a panel. */
INLINE void sum_tile(enum metric_kind kind, int height, const real *const *row, const real *lanes,
                     ptrdiff_t start, ptrdiff_t stop, vec sums[][2])
{
    UNROLLED for (int i = 0; i < height; i++) sums[i][0] = sums[i][1] = splat(0);
    _Pragma("GCC unroll 2") for (ptrdiff_t j = start; j < stop; j++) {
        __builtin_prefetch(lanes + (j + PREFETCH_FEATURES) * PANEL);
        vec left = load(lanes + j * PANEL), right = load(lanes + j * PANEL + LANES);
        UNROLLED for (int i = 0; i < height; i++) {
            sums[i][0] = accumulate_difference(kind, sums[i][0], left - row[i][j]);
            sums[i][1] = accumulate_difference(kind, sums[i][1], right - row[i][j]);
        }
    }
}

/* sum_tile for a full tile of wide rows. Inlined in its caller, the loop would spill registers. */
static __attribute__((noinline, unused)) void sum_wide_tile(enum metric_kind kind,
                                                            const real *const *row,
                                                            const real *lanes, ptrdiff_t start,
                                                            ptrdiff_t stop, vec out[][2])
{
    vec sums[TILE_ROWS][2];
    switch (kind) {
    case MANHATTAN: sum_tile(MANHATTAN, TILE_ROWS, row, lanes, start, stop, sums); break;
    case CHEBYSHEV: sum_tile(CHEBYSHEV, TILE_ROWS, row, lanes, start, stop, sums); break;
    default: sum_tile(EUCLIDEAN, TILE_ROWS, row, lanes, start, stop, sums);
    }
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) out[i][0] = sums[i][0], out[i][1] = sums[i][1];
}

static inline vec compute_max_difference(const real *row, const real *lanes, ptrdiff_t n_features)
{
    vec maximum = {0};
    for (ptrdiff_t j = 0; j < n_features; j++)
        maximum = accumulate_difference(CHEBYSHEV, maximum, load(lanes + j * PANEL) - row[j]);
    return maximum;
}

/* Computes the p-norm of the differences, divided by their maximum so that no power overflows. */
static vec compute_scaled_norm(const real *row, const real *lanes, ptrdiff_t n_features, double p,
                               vec maximum)
{
    vec scale = vmax(maximum, splat(REAL_MIN)), inverse = 1 / scale, sum = {0};
    for (ptrdiff_t start = 0; start < n_features; start += FEATURE_BLOCK) {
        vec block_sum = {0};
        for (ptrdiff_t j = start; j < MIN(start + FEATURE_BLOCK, n_features); j++)
            block_sum += vpow(vmin(vabs(load(lanes + j * PANEL) - row[j]) * inverse, splat(1)), p);
        sum += block_sum;
    }
    /* The largest term should be 1, but a very large p can round it to 0. */
    return vmax(blend(maximum > 0, scale * vpow(sum, 1 / p), maximum), maximum);
}

INLINE void compute_minkowski_distances(const struct metric *metric, const real *rows,
                                        const int32_t *row_indices, ptrdiff_t n_rows,
                                        const real *panel, real *out, ptrdiff_t out_stride)
{
    ptrdiff_t n_features = metric->n_features;
    for (ptrdiff_t i = 0; i < n_rows; i++)
        for (int lane = 0; lane < PANEL; lane += LANES) {
            const real *row = get_row(rows, n_features, row_indices, i);
            vec maximum = compute_max_difference(row, panel + lane, n_features);
            store(out + i * out_stride + lane,
                  compute_scaled_norm(row, panel + lane, n_features, metric->p, maximum));
        }
}

/* Returns a mask of the Euclidean distances whose squares may have underflowed or overflowed. */
INLINE uint32_t find_out_of_range_lanes(vec distances)
{
    return less_than_mask(distances, splat(MIN_SAFE_DISTANCE)) |
           less_than_mask(splat(REAL_MAX), distances);
}

/* Returns whether one of the PANEL distances from `row` to the unpacked `columns` is out of range.
 * The distance 0 of equal rows is exact, and the lanes from n_columns on are ignored. */
static inline bool needs_rescaling(const real *row, const real *columns, int n_columns,
                                   ptrdiff_t n_features, const real *distances)
{
    uint32_t mask = 0;
    for (int lane = 0; lane < PANEL; lane += LANES)
        mask |= find_out_of_range_lanes(load(distances + lane)) << lane;
    for (mask &= UINT32_MAX >> (PANEL - n_columns); mask; mask &= mask - 1) {
        const real *column = get_row(columns, n_features, NULL, __builtin_ctz(mask));
        if (memcmp(row, column, n_features * sizeof *row))
            return true;
    }
    return false;
}

/* Recomputes those Euclidean distances of one row whose squares underflowed or overflowed. */
static void recompute_with_rescaling(const real *row, const real *panel, ptrdiff_t n_features,
                                     real *out)
{
    for (int lane = 0; lane < PANEL; lane += LANES) {
        vec distance = load(out + lane);
        uint32_t out_of_range = find_out_of_range_lanes(distance);
        if (!out_of_range)
            continue;
        vec maximum = compute_max_difference(row, panel + lane, n_features);
        if (!(out_of_range & less_than_mask(splat(0), maximum)))
            continue; /* the rows are identical, so 0 is exact */
        vec rescaled = compute_scaled_norm(row, panel + lane, n_features, 2, maximum);
        store(out + lane,
              blend((distance < MIN_SAFE_DISTANCE) | (distance > REAL_MAX), rescaled, distance));
    }
}

/* Adds the feature block at `first_feature` to the sums in `out`, for `height` rows from
 * `first_row`. The last block converts the sums to distances. */
INLINE void accumulate_tiles(enum metric_kind kind, int height, const real *rows,
                             ptrdiff_t n_features, ptrdiff_t first_feature,
                             const int32_t *row_indices, ptrdiff_t first_row, const real *panel,
                             real *out, ptrdiff_t out_stride)
{
    const real *row[TILE_ROWS];
    UNROLLED for (int i = 0; i < height; i++)
        row[i] = get_row(rows, n_features, row_indices, first_row + i);
    out += first_row * out_stride;
    int is_last_block = first_feature + FEATURE_BLOCK >= n_features;

    vec min_sum = splat(REAL_MAX), max_sum = {0};
    for (int lane = 0; lane < PANEL; lane += 2 * LANES) {
        vec sums[TILE_ROWS][2];
        ptrdiff_t stop = is_last_block ? n_features : first_feature + FEATURE_BLOCK;
        if (height == TILE_ROWS && n_features > FEATURE_BLOCK)
            sum_wide_tile(kind, row, panel + lane, first_feature, stop, sums);
        else
            sum_tile(kind, height, row, panel + lane, first_feature, stop, sums);
        UNROLLED for (int i = 0; i < height; i++)
            UNROLLED for (int half = 0; half < 2; half++) {
                real *target = out + i * out_stride + lane + half * LANES;
                vec sum = sums[i][half];
                if (first_feature)
                    sum = kind == CHEBYSHEV ? vmax(load(target), sum) : load(target) + sum;
                store(target, is_last_block ? finalize_distance(kind, sum) : sum);
                min_sum = vmin(min_sum, sum), max_sum = vmax(max_sum, sum);
            }
    }
    if (kind == EUCLIDEAN && is_last_block &&
        (less_than_mask(min_sum, splat(2 * MIN_SAFE_DISTANCE * MIN_SAFE_DISTANCE)) |
         less_than_mask(splat(REAL_MAX), max_sum)))
        for (int i = 0; i < height; i++)
            recompute_with_rescaling(get_row(rows, n_features, row_indices, first_row + i), panel,
                                     n_features, out + i * out_stride);
}

INLINE void accumulate_rows(enum metric_kind kind, const real *rows, ptrdiff_t n_features,
                            ptrdiff_t first_feature, const int32_t *row_indices, ptrdiff_t n_rows,
                            const real *panel, real *out, ptrdiff_t out_stride)
{
    ptrdiff_t i = 0;
    for (; i + TILE_ROWS <= n_rows; i += TILE_ROWS)
        accumulate_tiles(kind, TILE_ROWS, rows, n_features, first_feature, row_indices, i, panel,
                         out, out_stride);
    for (; i + 2 <= n_rows; i += 2)
        accumulate_tiles(kind, 2, rows, n_features, first_feature, row_indices, i, panel, out,
                         out_stride);
    if (i < n_rows)
        accumulate_tiles(kind, 1, rows, n_features, first_feature, row_indices, i, panel, out,
                         out_stride);
}

/* Rows of one feature block get a specialization without the code for partial sums. */
INLINE void accumulate_distances(enum metric_kind kind, const real *rows, ptrdiff_t n_features,
                                 ptrdiff_t first_feature, const int32_t *row_indices,
                                 ptrdiff_t n_rows, const real *panel, real *out,
                                 ptrdiff_t out_stride)
{
    if (n_features <= FEATURE_BLOCK)
        accumulate_rows(kind, rows, n_features, 0, row_indices, n_rows, panel, out, out_stride);
    else
        accumulate_rows(kind, rows, n_features, first_feature, row_indices, n_rows, panel, out,
                        out_stride);
}
