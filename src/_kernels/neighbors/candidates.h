/* Lists of the rows that the quantized bounds cannot prune, and their exact ranking. */
#pragma once

#include "distances/panel_distances.h"
#include "neighbors/quantization.h"
#include "neighbors/top_k.h"

/* Removes the candidates beyond `radius`. The count of an overflowed list stays -1. */
static inline void prune_candidates(const struct candidate_lists *lists, ptrdiff_t slot,
                                    float radius)
{
    struct candidate *list = lists->candidates + slot * lists->capacity;
    int32_t n_kept = 0;
    for (int32_t i = 0; i < lists->counts[slot]; i++) {
        list[n_kept] = list[i];
        n_kept += list[i].half_squared_distance <= radius;
    }
    lists->counts[slot] = MIN(n_kept, lists->counts[slot]);
}

/* Appends the lanes of `mask` within `radius`, and pushes their distances to `top_k`. On overflow,
 * sets the count to -1 and returns 0. */
static inline int append_candidates(const struct candidate_lists *lists, ptrdiff_t slot,
                                    real radius, const real *half_squared_distances, uint32_t mask,
                                    const int32_t *rows, const struct top_k *top_k)
{
    int32_t *count = lists->counts + slot;
    if (*count + PANEL > lists->capacity) {
        prune_candidates(lists, slot, radius);
        if (2 * (*count + PANEL) > lists->capacity) {
            *count = -1;
            return 0;
        }
    }
    struct candidate *list = lists->candidates + slot * lists->capacity;
    const struct top_k local_top_k = *top_k; /* the stores could alias the original */
    int32_t new_count = *count;
    for (mask &= get_mask_within(half_squared_distances, radius); mask; mask &= mask - 1) {
        int lane = __builtin_ctz(mask);
        if (is_excluded(&local_top_k, rows[lane]))
            continue;
        list[new_count++] = (struct candidate){half_squared_distances[lane], rows[lane]};
        push_distance(&local_top_k, half_squared_distances[lane], rows[lane]);
    }
    *count = new_count;
    return 1;
}

/* Up to PANEL (row, query) pairs, from any queries. */
struct pair_batch {
    int count;
    const real *row[PANEL], *query_row[PANEL];
    const struct top_k *top_k[PANEL];
    int32_t row_index[PANEL];
};

/* Packs each pair's difference into a lane and computes its distance from the origin. This sums
 * the same terms as for the pair itself, with all lanes in use. Requires n_features >= LANES. */
static void push_pairs(const struct metric *metric, struct pair_batch *pairs, const real *origin,
                       real *panel)
{
    ptrdiff_t n_features = metric->n_features;
    for (int first = 0; first < pairs->count; first += LANES)
        for (ptrdiff_t next = 0; next < n_features; next += LANES) {
            ptrdiff_t j = MIN(next, n_features - LANES);
            vec differences[LANES];
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                int pair = MIN(first + lane, pairs->count - 1);
                differences[lane] = load(pairs->row[pair] + j) - load(pairs->query_row[pair] + j);
            }
            transpose(differences);
            UNROLLED for (int i = 0; i < LANES; i++)
                store(panel + (j + i) * PANEL + first, differences[i]);
        }
    real distances[PANEL];
    compute_panel_distances(metric, origin, NULL, 1, panel, distances, PANEL);
    for (int pair = 0; pair < pairs->count; pair++)
        push_neighbor(pairs->top_k[pair], distances[pair], pairs->row_index[pair]);
    pairs->count = 0;
}

static int rank_candidates(const struct metric *metric, const struct neighbor_query *query,
                           const void *rows, const struct candidate_lists *lists)
{
    ptrdiff_t n_features = metric->n_features;
    struct top_k *top_k = allocate_top_k(query->count, query->k);
    real *panel = aligned_alloc(sizeof(vec), 2 * n_features * PANEL * sizeof(real));
    if (!top_k || !panel) {
        free(top_k), free(panel);
        return 0;
    }
    real *origin = panel + n_features * PANEL;
    memset(panel, 0, n_features * (PANEL + 1) * sizeof(real));

    struct pair_batch pairs = {0};
    for (ptrdiff_t i = 0; i < query->count; i++) {
        start_query(top_k + i, query, query->selection[i]);
        for (int32_t j = 0; j < lists->counts[i]; j++) {
            int pair = pairs.count++;
            pairs.row_index[pair] = lists->candidates[i * lists->capacity + j].row;
            pairs.row[pair] = get_row(rows, n_features, NULL, pairs.row_index[pair]);
            pairs.query_row[pair] = get_row(query->rows, n_features, query->selection, i);
            pairs.top_k[pair] = top_k + i;
            if (pairs.count == PANEL)
                push_pairs(metric, &pairs, origin, panel);
        }
    }
    if (pairs.count)
        push_pairs(metric, &pairs, origin, panel);
    for (ptrdiff_t i = 0; i < query->count; i++)
        finish_query(top_k + i, query, query->selection[i]);
    free(top_k), free(panel);
    return 1;
}
