/* Nearest rows under DTW, which violates the triangle inequality. A pair is pruned by LB_Keogh, or
 * abandoned early once its partial cost plus LB_Keogh of the remaining points exceeds the limit.
 * Both bounds also hold for ADTW, whose penalties only add to the cost of each path. The curves
 * have one channel and equal lengths. */
#pragma once

#include "distances/elastic.h"
#include "neighbors/top_k.h"

enum {
    ABANDON_CHECK_INTERVAL = 16, /* rows of the cost matrix */
    MAX_SEED_ROWS = 2 * PANEL,   /* rows that are evaluated first, in the order of their bounds */
};

struct dtw_search {
    const struct metric *metric;
    const real *rows;
    ptrdiff_t n_rows, first_row; /* the latter is the global index of rows[0] */
    real *panel;
    cell *boundary_row, *suffix_bounds;
    struct top_k *seeds; /* the rows with the smallest bounds */
};

/* The minimum and maximum of the values that each point of another curve can be aligned with. */
struct envelope {
    real *low, *high;
};

/* Doubles the span of a running minimum and maximum. Each array needs 3 * n_features values. */
static void compute_envelope(const struct metric *metric, const real *curve,
                             struct envelope envelope)
{
    ptrdiff_t width = 2 * metric->radius + 1, padded = metric->n_features + width - 1;
    real *restrict low = envelope.low, *restrict high = envelope.high;
    for (ptrdiff_t j = 0; j < padded; j++)
        low[j] = high[j] = curve[MIN(MAX(j - metric->radius, 0), metric->n_features - 1)];
    for (ptrdiff_t span = 1, step; span < width; span += step) {
        step = MIN(span, width - span);
        for (ptrdiff_t j = 0; j + step < padded; j++) {
            low[j] = MIN(low[j], low[j + step]);
            high[j] = MAX(high[j], high[j + step]);
        }
    }
}

INLINE vec add_squared_excess(vec sum, vec values, struct envelope envelope, ptrdiff_t j)
{
    vec excess = values - vmin(vmax(values, splat(envelope.low[j])), splat(envelope.high[j]));
    return sum + excess * excess;
}

/* Sets bounds[i * stride + lane] to LB_Keogh (squared) from query i to each row of a panel. */
INLINE void compute_lb_keogh_tile(int n_queries, const struct envelope *envelopes,
                                  const real *panel, ptrdiff_t n_features, real *bounds,
                                  ptrdiff_t stride)
{
    for (int lane = 0; lane < PANEL; lane += 2 * LANES) {
        vec sums[DTW_QUERY_BATCH_SIZE][2] = {{{0}}};
        for (ptrdiff_t j = 0; j < n_features; j++)
            UNROLLED for (int i = 0; i < n_queries; i++)
                UNROLLED for (int half = 0; half < 2; half++) {
                    vec values = load(panel + j * PANEL + lane + half * LANES);
                    sums[i][half] = add_squared_excess(sums[i][half], values, envelopes[i], j);
                }
        UNROLLED for (int i = 0; i < n_queries; i++)
            UNROLLED for (int half = 0; half < 2; half++)
                store(bounds + i * stride + lane + half * LANES, sums[i][half]);
    }
}

/* Returns the squared search radius, widened because bounds round differently from distances. */
INLINE real get_cost_limit(const struct metric *metric, const struct top_k *top_k)
{
    real radius = get_max_distance(top_k) * get_bound_tolerance(metric->n_features);
    return radius * radius + REAL_MIN * metric->n_features;
}

/* Sets suffix_bounds[i] to LB_Keogh of the columns outside the band of the first
 * i * ABANDON_CHECK_INTERVAL rows. */
static void compute_cumulative_lb_keogh(const struct band *band, struct envelope envelope,
                                        cell *suffix_bounds)
{
    cell sums = {{0}, {0}};
    ptrdiff_t j = band->n_columns - 1;
    for (ptrdiff_t i = j / ABANDON_CHECK_INTERVAL; i > 0; i--) {
        for (; j >= i * ABANDON_CHECK_INTERVAL + band->upper; j--)
            UNROLLED for (int half = 0; half < 2; half++) {
                vec values = load(band->lanes + j * PANEL + half * LANES);
                sums[half] = add_squared_excess(sums[half], values, envelope, j);
            }
        suffix_bounds[i][0] = sums[0], suffix_bounds[i][1] = sums[1];
    }
}

/* Returns whether every lane must end above `limit`, given the first `rows` rows of the matrix. */
static int can_abandon_early(const struct band *band, ptrdiff_t rows, const cell suffix_bound,
                             real limit)
{
    ptrdiff_t size = MIN(rows + band->upper, band->n_columns) - MAX(rows - band->lower, 0);
    cell minimum = {band->boundary_row[0][0], band->boundary_row[0][1]};
    for (ptrdiff_t j = 1; j <= size; j++) {
        minimum[0] = vmin(minimum[0], band->boundary_row[j][0]);
        minimum[1] = vmin(minimum[1], band->boundary_row[j][1]);
    }
    vec bound = vmin(minimum[0] + suffix_bound[0], minimum[1] + suffix_bound[1]);
    return less_than_mask(splat(limit), bound) == ALL_LANES;
}

/* Computes the distances from a query to 1 to PANEL candidates, and pushes those not pruned. */
static void push_dtw_candidates(const struct dtw_search *search, const real *query_row,
                                struct envelope envelope, const real *bounds,
                                const int32_t *candidates, int count, const struct top_k *top_k)
{
    const struct metric *metric = search->metric;
    ptrdiff_t n_features = metric->n_features;
    pack_panel(search->rows, search->rows + search->n_rows * n_features, n_features, candidates,
               count, search->panel);
    for (int first = 0; first < count; first += 2 * LANES) {
        struct band band = create_band(metric, query_row, search->panel + first,
                                       search->boundary_row);
        int width = MIN(2 * LANES, count - first), is_pruned = 1;
        real limit = get_cost_limit(metric, top_k), distances[2 * LANES];
        for (int lane = 0; lane < width; lane++)
            is_pruned &= bounds[candidates[first + lane]] > limit;
        if (is_pruned)
            continue;
        int has_limit = limit < INFINITY;
        if (has_limit)
            compute_cumulative_lb_keogh(&band, envelope, search->suffix_bounds);
        init_boundary_row(&band);
        for (ptrdiff_t n_done = 0; n_done < n_features && !is_pruned;) {
            if (!sweep_band(&band, n_done, MIN(n_done + ABANDON_CHECK_INTERVAL, n_features)))
                return;
            n_done += ABANDON_CHECK_INTERVAL;
            if (has_limit && n_done < n_features)
                is_pruned = can_abandon_early(
                    &band, n_done, search->suffix_bounds[n_done / ABANDON_CHECK_INTERVAL], limit);
        }
        if (is_pruned)
            continue;
        finalize_dtw(&band, NULL, distances);
        for (int lane = 0; lane < width; lane++)
            push_neighbor(top_k, distances[lane], search->first_row + candidates[first + lane]);
    }
}

/* Evaluates the rows with the smallest bounds first: their distances prune most other rows. */
static void search_dtw_query(const struct dtw_search *search, const real *query_row,
                             struct envelope envelope, const real *bounds,
                             const struct top_k *top_k)
{
    real seed_bounds[MAX_SEED_ROWS], limit = get_cost_limit(search->metric, top_k);
    int64_t seeds[MAX_SEED_ROWS];
    ptrdiff_t n_seeds = search->seeds->k;
    reset_neighbors(search->seeds, INFINITY);
    for (ptrdiff_t first = 0; first < search->n_rows; first += PANEL)
        push_neighbors(search->seeds, bounds + first, search->n_rows - first, NULL, first);
    write_neighbors(search->seeds, seed_bounds, seeds);

    int32_t candidates[PANEL], count = 0;
    for (ptrdiff_t position = -n_seeds; position < search->n_rows; position++) {
        int32_t row = position < 0 ? seeds[position + n_seeds] : position;
        int is_unvisited = (position < 0) | is_farther(bounds[row], row, seed_bounds[n_seeds - 1],
                                                       seeds[n_seeds - 1]);
        candidates[count] = row;
        count += is_unvisited & (bounds[row] <= limit) &
                 !is_excluded(top_k, search->first_row + row);
        if (count == PANEL || (count && position == search->n_rows - 1)) {
            push_dtw_candidates(search, query_row, envelope, bounds, candidates, count, top_k);
            limit = get_cost_limit(search->metric, top_k), count = 0;
        }
    }
}

static void compute_lb_keogh(const struct dtw_search *search, const real *panels, int n_queries,
                             const struct envelope *envelopes, real *bounds, ptrdiff_t stride)
{
    ptrdiff_t n_features = search->metric->n_features;
    for (ptrdiff_t row = 0; row < search->n_rows; row += PANEL) {
        const real *panel = panels + (search->first_row + row) * n_features;
        if (n_queries == 1)
            compute_lb_keogh_tile(1, envelopes, panel, n_features, bounds + row, stride);
        else
            compute_lb_keogh_tile(DTW_QUERY_BATCH_SIZE, envelopes, panel, n_features, bounds + row,
                                  stride);
    }
}

/* Pushes the results that an earlier call wrote to the query's outputs. */
static void restore_neighbors(const struct top_k *top_k, const struct neighbor_query *query,
                              ptrdiff_t query_index)
{
    const real *distances = query->distances;
    for (ptrdiff_t i = query_index * query->k; i < (query_index + 1) * query->k; i++)
        push_neighbor(top_k, distances[i], query->indices[i]);
}

static int search_dtw(const struct metric *metric, const struct neighbor_query *query,
                      const void *rows, const void *panels, ptrdiff_t start, ptrdiff_t stop)
{
    ptrdiff_t n_features = metric->n_features, stride = (stop - start + PANEL - 1) / PANEL * PANEL;
    ptrdiff_t n_cells = get_boundary_row_size(metric) + n_features / ABANDON_CHECK_INTERVAL + 1;
    ptrdiff_t n_reals = n_features * 2 * PANEL + DTW_QUERY_BATCH_SIZE * stride;
    struct top_k *top_k = allocate_top_k(1, query->k);
    struct top_k *seeds = allocate_top_k(1, MIN(stop - start, MAX_SEED_ROWS));
    cell *workspace = aligned_alloc(sizeof(cell), n_cells * sizeof(cell) + n_reals * sizeof(real));
    int is_allocated = workspace && top_k && seeds;

    for (ptrdiff_t first = 0, n_queries; is_allocated && first < query->count; first += n_queries) {
        struct dtw_search search = {
            .metric = metric,
            .rows = get_row(rows, n_features, NULL, start),
            .n_rows = stop - start,
            .first_row = start,
            .panel = (real *)(workspace + n_cells),
            .boundary_row = workspace,
            .suffix_bounds = workspace + get_boundary_row_size(metric),
            .seeds = seeds,
        };
        real *envelope_values = search.panel + n_features * PANEL;
        real *bounds = envelope_values + n_features * PANEL;
        const int32_t *query_indices = query->selection + first;
        struct envelope envelopes[DTW_QUERY_BATCH_SIZE];
        n_queries = query->count - first >= DTW_QUERY_BATCH_SIZE ? DTW_QUERY_BATCH_SIZE : 1;
        for (int i = 0; i < n_queries; i++) {
            envelopes[i] = (struct envelope){envelope_values + 6 * i * n_features,
                                             envelope_values + (6 * i + 3) * n_features};
            compute_envelope(metric, get_row(query->rows, n_features, query_indices, i),
                             envelopes[i]);
        }
        compute_lb_keogh(&search, panels, n_queries, envelopes, bounds, stride);
        for (int i = 0; i < n_queries; i++) {
            start_query(top_k, query, query_indices[i]);
            if (start > 0)
                restore_neighbors(top_k, query, query_indices[i]);
            search_dtw_query(&search, get_row(query->rows, n_features, query_indices, i),
                             envelopes[i], bounds + i * stride, top_k);
            finish_query(top_k, query, query_indices[i]);
        }
    }
    free(seeds), free(top_k), free(workspace);
    return is_allocated;
}
