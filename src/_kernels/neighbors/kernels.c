#include "neighbors/kernels.h"

#include "neighbors/dtw_search.h"
#include "neighbors/tree_search.h"

static int select_nearest(const struct neighbor_query *query, ptrdiff_t n_rows)
{
    struct top_k *top_k = allocate_top_k(1, query->k);
    if (!top_k)
        return 0;
    for (ptrdiff_t i = 0; i < query->count; i++) {
        const real *distances = get_row(query->rows, n_rows, query->selection, i);
        start_query(top_k, query, query->selection[i]);
        for (ptrdiff_t first = 0; first < n_rows; first += PANEL) {
            uint32_t mask = get_prefix_mask(n_rows - first);
            if (mask == UINT32_MAX)
                mask = get_mask_within(distances + first, get_max_distance(top_k));
            for (; mask; mask &= mask - 1) { /* fabs below: the matrix may contain -0.0 */
                ptrdiff_t row = first + __builtin_ctz(mask);
                push_neighbor(top_k, fabs(distances[row]), row);
            }
        }
        finish_query(top_k, query, query->selection[i]);
    }
    free(top_k);
    return 1;
}

/* Rows are visited in index order, so a query with k neighbors at distance 0 is finished. */
static void search_brute_force_batch(const struct metric *metric,
                                     const struct neighbor_query *query, const real *rows,
                                     ptrdiff_t n_rows, const int32_t *query_indices, int count,
                                     struct top_k *top_k, real *panel)
{
    ptrdiff_t n_features = metric->n_features;
    int32_t slots[QUERY_BATCH_SIZE], active_queries[QUERY_BATCH_SIZE], n_active = count;
    for (int slot = 0; slot < count; slot++) {
        start_query(top_k + slot, query, query_indices[slot]);
        slots[slot] = slot, active_queries[slot] = query_indices[slot];
    }
    for (ptrdiff_t first = 0; first < n_rows && n_active; first += PANEL) {
        pack_panel(rows + first * n_features, rows + n_rows * n_features, n_features, NULL,
                   MIN(PANEL, n_rows - first), panel);
        int has_finished_query = 0;
        for (int first_query = 0; first_query < n_active; first_query += PANEL) {
            _Alignas(vec) real distances[PANEL][PANEL];
            int n_queries = MIN(PANEL, n_active - first_query), hits[PANEL], n_hits = 0;
            compute_panel_distances(metric, query->rows, active_queries + first_query, n_queries,
                                    panel, distances[0], PANEL);
            for (int i = 0; i < n_queries; i++) {
                hits[n_hits] = i;
                n_hits += get_mask_within(distances[i],
                                          get_max_distance(top_k + slots[first_query + i])) != 0;
            }
            while (n_hits--) {
                const struct top_k *list = top_k + slots[first_query + hits[n_hits]];
                push_neighbors(list, distances[hits[n_hits]], n_rows - first, NULL, first);
                has_finished_query |= get_max_distance(list) == 0;
            }
        }
        for (int i = n_active - 1; has_finished_query && i >= 0; i--)
            if (get_max_distance(top_k + slots[i]) == 0) {
                n_active--;
                slots[i] = slots[n_active];
                active_queries[i] = active_queries[n_active];
            }
    }
    for (int slot = 0; slot < count; slot++)
        finish_query(top_k + slot, query, query_indices[slot]);
}

static int search_brute_force(const struct metric *metric, const struct neighbor_query *query,
                              const void *rows, ptrdiff_t n_rows)
{
    struct top_k *top_k = allocate_top_k(MIN(query->count, QUERY_BATCH_SIZE), query->k);
    real *panel = aligned_alloc(sizeof(vec), metric->n_features * PANEL * sizeof(real));
    int is_allocated = top_k && panel;
    for (ptrdiff_t first = 0; is_allocated && first < query->count; first += QUERY_BATCH_SIZE)
        search_brute_force_batch(metric, query, rows, n_rows, query->selection + first,
                                 MIN(QUERY_BATCH_SIZE, query->count - first), top_k, panel);
    free(top_k), free(panel);
    return is_allocated;
}

const struct neighbors_kernels KERNEL_TABLE = {
    .select_nearest = select_nearest,
    .search_brute_force = search_brute_force,
    .search_dtw = search_dtw,
    .find_leaf_indices = find_leaf_indices,
    .search_tree = search_tree,
    .rank_candidates = rank_candidates,
    .project_rows = project_rows,
    .quantize_rows = quantize_rows,
};
