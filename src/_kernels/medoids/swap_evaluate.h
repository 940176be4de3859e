/* Evaluates all swaps of PANEL candidates with all medoids in one pass over the rows (FastPAM1).
 *
 * Vector lanes run across the candidates. Let a row be at distance d from a candidate, and at
 * d1 <= d2 from its two nearest medoids. It adds a gain of min(d - d1, 0) to every swap, and a loss
 * of clamp(d - d1, 0, d2 - d1) to the swap that removes its nearest medoid. If d >= d2 for all
 * candidates, it adds only its margin d2 - d1, which removal_costs contains, so it is pruned.
 * Bounding boxes show that without a distance, and so do the distances of earlier evaluations. */
#pragma once

#include "medoids/swap_costs.h"

enum { SUM_BLOCK = 32 }; /* terms that are summed in the dtype before they are added in double */
enum { CACHE_LINE_VALUES = 64 / sizeof(real) };

struct blocked_sums {
    vec partial[PANEL_VECTORS];
    double total[PANEL];
    double visited_margins;
};

struct swap_evaluation {
    const int32_t *candidates;
    real *panel;  /* their rows */
    real *bounds; /* their part of distance_bounds, or NULL */
    struct blocked_sums gains;
    struct blocked_sums *losses; /* per slot; initialized at the first visit */
    int32_t *visit_counts;       /* per slot */
};

_Static_assert(sizeof(struct blocked_sums) + sizeof(int32_t) <= WORKSPACE_BYTES_PER_SLOT,
               "WORKSPACE_BYTES_PER_SLOT is too small");

static const struct blocked_sums ZERO_SUMS;

/* Prefetches the PANEL values from values[offset], which need not be aligned. */
INLINE void prefetch_panel_row(const real *values, ptrdiff_t offset)
{
    for (int lane = 0; lane <= PANEL; lane += CACHE_LINE_VALUES)
        prefetch_value(values, offset + MIN(lane, PANEL - 1));
}

INLINE void flush_partial_sums(struct blocked_sums *sums)
{
    real partial[PANEL];
    memcpy(partial, sums->partial, sizeof partial);
    for (int lane = 0; lane < PANEL; lane++)
        sums->total[lane] += partial[lane];
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) sums->partial[v] = splat(0);
}

/* Adds the rows in `mask` of up to SUM_BLOCK: row_indices, or if that is NULL, the rows from
 * first_row. costs[i * stride + lane] is the distance from the i-th of them to candidate `lane`. */
INLINE void accumulate_deltas(const struct swap_state *state, struct swap_evaluation *evaluation,
                              const int32_t *row_indices, ptrdiff_t first_row, uint32_t mask,
                              const real *costs, ptrdiff_t stride)
{
    const real *nearest_distances = state->nearest_distances;
    const real *second_distances = state->second_distances, *weights = state->weights;
    const int32_t *nearest_slots = state->nearest_slots;
    struct blocked_sums *losses = evaluation->losses;
    int32_t *visit_counts = evaluation->visit_counts;
    vec gains[PANEL_VECTORS] = {{0}};
    while (mask) {
        int i = pop_lowest_bit(&mask);
        ptrdiff_t row = row_indices ? row_indices[i] : first_row + i;
        real d1 = nearest_distances[row], margin = second_distances[row] - d1;
        real weight = weights[row];
        if (stride != PANEL) /* the hardware prefetcher does not follow long strides */
            prefetch_panel_row(costs, (i + SUM_BLOCK) * stride);
        struct blocked_sums *loss = losses + nearest_slots[row];
        int32_t visit_count = ++visit_counts[nearest_slots[row]];
        /* An index, since a branch on the first visit is unpredictable. */
        const struct blocked_sums *previous =
            (const struct blocked_sums *[]){loss, &ZERO_SUMS}[visit_count == 1];
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            vec difference = load(costs + i * stride + v * LANES) - d1;
            vec gain = vmin(difference, splat(0));
            gains[v] += gain * weight;
            loss->partial[v] =
                previous->partial[v] + vmin(difference - gain, splat(margin)) * weight;
        }
        if (row_indices)
            loss->visited_margins = previous->visited_margins + (double)margin * weight;
        if (visit_count % SUM_BLOCK == 0) {
            if (visit_count == SUM_BLOCK)
                memset(loss->total, 0, sizeof loss->total);
            flush_partial_sums(loss);
        }
    }
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) evaluation->gains.partial[v] = gains[v];
    flush_partial_sums(&evaluation->gains);
}

/* Returns the minimum of each of LANES rows of `costs`. */
INLINE vec compute_row_minima(real costs[][PANEL])
{
    vec minima[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        minima[i] = load(costs[i]);
        UNROLLED for (int lane = LANES; lane < PANEL; lane += LANES)
            minima[i] = vmin(minima[i], load(costs[i] + lane));
    }
    UNROLLED for (int half = LANES / 2; half; half /= 2)
        UNROLLED for (int i = 0; i < half; i++)
            minima[i] = vmin(zip_low(minima[i], minima[i + half]),
                             zip_high(minima[i], minima[i + half]));
    return minima[0];
}

/* Stores the rows' minimum distances as their bounds. Returns a mask of those below their d2. */
INLINE uint32_t update_bounds(const struct swap_state *state, real *bounds,
                              const int32_t *row_indices, int n_rows, real costs[][PANEL])
{
    real minima[SUM_BLOCK];
    for (int i = n_rows; i % LANES; i++)
        UNROLLED for (int lane = 0; lane < PANEL; lane += LANES) store(costs[i] + lane, splat(0));
    for (int i = 0; i < n_rows; i += LANES)
        store(minima + i, compute_row_minima(costs + i));
    const real *second_distances = state->second_distances;
    uint32_t mask = 0;
    for (int i = 0; i < n_rows; i++) {
        mask |= (uint32_t)(minima[i] < second_distances[row_indices[i]]) << i;
        bounds[row_indices[i]] = minima[i];
    }
    return mask;
}

static void accumulate_indexed_rows(const struct swap_state *state,
                                    struct swap_evaluation *evaluation, const int32_t *row_indices,
                                    int n_rows)
{
    real costs[SUM_BLOCK][PANEL] __attribute__((aligned(64)));
    if (state->matrix)
        for (int i = 0; i < n_rows; i++)
            gather_matrix_row(state, row_indices[i], evaluation->candidates[0] / PANEL, costs[i]);
    else
        compute_panel_distances(&state->metric, state->leaves.rows, row_indices, n_rows,
                                evaluation->panel, costs[0], PANEL);
    uint32_t mask = evaluation->bounds
                        ? update_bounds(state, evaluation->bounds, row_indices, n_rows, costs)
                        : get_low_bits_mask(n_rows);
    accumulate_deltas(state, evaluation, row_indices, 0, mask, costs[0], PANEL);
}

/* Returns the rows of a leaf that neither their bounds nor the box [low, high] prune. */
INLINE uint32_t find_rows_within_radius(const struct swap_state *state, real *bounds,
                                        ptrdiff_t leaf, const real *low, const real *high)
{
    const real *radii = (const real *)state->second_distances + leaf * PANEL;
    uint32_t mask = get_low_bits_mask(get_leaf_size(state, leaf));
    if (bounds) {
        bounds += leaf * PANEL;
        uint32_t near_mask = 0, known_mask = 0;
        UNROLLED for (int lane = 0; lane < PANEL; lane += LANES) {
            near_mask |= less_than_mask(load(bounds + lane), load(radii + lane)) << lane;
            known_mask |= less_than_mask(splat(0), load(bounds + lane)) << lane;
        }
        mask &= near_mask;
        if (state->matrix || !(mask & ~known_mask))
            return mask;
    }
    const real *points = get_leaf_panel(state, leaf);
    uint32_t box_mask = find_boxes_within_radius(&state->metric, low, high, points, points, radii);
    for (uint32_t pruned_mask = bounds ? mask & ~box_mask : 0; pruned_mask;) {
        int lane = pop_lowest_bit(&pruned_mask);
        bounds[lane] = radii[lane];
    }
    return mask & box_mask;
}

/* Adds the rows that may be nearer to a candidate than their d2. */
static void accumulate_rows_within_radius(const struct swap_state *state,
                                          struct swap_evaluation *evaluation)
{
    const real *rows = state->leaves.rows;
    ptrdiff_t n_features = state->metric.n_features;
    real *low = evaluation->panel + PANEL * n_features, *high = low + n_features;
    if (!state->matrix) {
        pack_panel(rows, rows + state->leaves.n_rows * n_features, n_features,
                   evaluation->candidates, PANEL, evaluation->panel);
        compute_panel_box(evaluation->panel, n_features, low, high);
    } else if (rows) {
        low = (real *)state->leaves.low + evaluation->candidates[0] / PANEL * n_features;
        high = (real *)state->leaves.high + evaluation->candidates[0] / PANEL * n_features;
    }
    int32_t row_indices[SUM_BLOCK + PANEL];
    int n_rows = 0;
    for (ptrdiff_t first_leaf = 0; first_leaf < state->leaves.n_leaves; first_leaf += PANEL) {
        uint32_t leaf_mask = find_leaves_within_radius(state, first_leaf, low, high);
        while (leaf_mask) {
            ptrdiff_t leaf = first_leaf + pop_lowest_bit(&leaf_mask);
            uint32_t row_mask = find_rows_within_radius(state, evaluation->bounds, leaf, low, high);
            for (; row_mask; n_rows++) {
                row_indices[n_rows] = leaf * PANEL + pop_lowest_bit(&row_mask);
                if (state->matrix)
                    prefetch_panel_row(
                        get_matrix_entry(state, row_indices[n_rows], evaluation->candidates[0]), 0);
            }
            if (n_rows >= SUM_BLOCK) {
                accumulate_indexed_rows(state, evaluation, row_indices, SUM_BLOCK);
                memcpy(row_indices, row_indices + SUM_BLOCK, PANEL * sizeof *row_indices);
                n_rows -= SUM_BLOCK;
            }
        }
    }
    accumulate_indexed_rows(state, evaluation, row_indices, n_rows);
}

static void accumulate_matrix_rows(const struct swap_state *state,
                                   struct swap_evaluation *evaluation, ptrdiff_t leaf)
{
    real costs[SUM_BLOCK][PANEL] __attribute__((aligned(64)));
    for (ptrdiff_t first_row = 0; first_row < state->leaves.n_rows; first_row += SUM_BLOCK) {
        int n_rows = MIN(SUM_BLOCK, state->leaves.n_rows - first_row);
        uint32_t mask = get_low_bits_mask(n_rows);
        if (has_contiguous_columns(state, leaf)) {
            accumulate_deltas(state, evaluation, NULL, first_row, mask,
                              get_matrix_entry(state, first_row, leaf * PANEL), state->row_stride);
        } else {
            gather_matrix_block(state, first_row, n_rows, leaf, costs);
            accumulate_deltas(state, evaluation, NULL, first_row, mask, costs[0], PANEL);
        }
    }
}

/* Returns the candidates' part of distance_bounds, or NULL if they are not a leaf. */
static real *get_distance_bounds(const struct swap_state *state, const int32_t *candidates)
{
    int32_t leaf = candidates[0] / PANEL, last_position = state->leaves.n_rows - 1, difference = 0;
    for (int lane = 0; lane < PANEL; lane++)
        difference |= candidates[lane] ^ MIN(leaf * PANEL + lane, last_position);
    if (difference || !state->distance_bounds)
        return NULL;
    return (real *)state->distance_bounds + leaf * state->leaves.n_leaves * PANEL;
}

/* For each candidate, finds the minimum loss over the slots, and the lowest slot that has it. */
static void find_min_losses(const struct swap_state *state,
                            const struct swap_evaluation *evaluation, int32_t first_slot,
                            int32_t stop_slot, double *restrict min_losses, int64_t *restrict slots)
{
    for (int lane = 0; lane < PANEL; lane++) {
        min_losses[lane] = INFINITY;
        slots[lane] = -1;
    }
    double upper_bound = INFINITY; /* of min_losses; it prunes most slots */
    for (int32_t slot = first_slot; slot < stop_slot; slot++) {
        int32_t visit_count = evaluation->visit_counts[slot];
        const struct blocked_sums *loss = visit_count ? evaluation->losses + slot : &ZERO_SUMS;
        /* Margins can be huge or infinite, so an exact zero is not computed by subtraction. */
        double pruned_margins = visit_count == state->cluster_sizes[slot]
                                    ? 0
                                    : state->removal_costs[slot] - loss->visited_margins;
        if (pruned_margins >= upper_bound)
            continue;
        const real *partial = (const real *)loss->partial;
        const double *flushed = visit_count < SUM_BLOCK ? ZERO_SUMS.total : loss->total;
        for (int lane = 0; lane < PANEL; lane++) {
            double total = flushed[lane] + partial[lane] + pruned_margins;
            slots[lane] = total < min_losses[lane] ? slot : slots[lane];
            min_losses[lane] = MIN(total, min_losses[lane]);
        }
        if (!visit_count)
            upper_bound = pruned_margins;
    }
}

static struct swap find_best_swap(const struct swap_state *state, const int32_t *candidates,
                                  int32_t first_slot, int32_t stop_slot, void *workspace)
{
    size_t n_slots = state->n_slots;
    struct swap_evaluation evaluation = {.candidates = candidates, .losses = workspace};
    evaluation.bounds = get_distance_bounds(state, candidates);
    evaluation.visit_counts = (int32_t *)(evaluation.losses + n_slots);
    evaluation.panel = (real *)((char *)workspace + n_slots * WORKSPACE_BYTES_PER_SLOT);
    memset(evaluation.visit_counts, 0, n_slots * sizeof *evaluation.visit_counts);
    if (!state->leaves.rows && !evaluation.bounds)
        accumulate_matrix_rows(state, &evaluation, candidates[0] / PANEL);
    else
        accumulate_rows_within_radius(state, &evaluation);

    double min_losses[PANEL];
    int64_t slots[PANEL];
    find_min_losses(state, &evaluation, first_slot, stop_slot, min_losses, slots);

    struct swap best = {INFINITY, -1, -1};
    const int32_t *input_indices = state->leaves.order;
    for (int lane = 0; lane < PANEL; lane++) {
        int32_t position = candidates[lane];
        if (lane && position == candidates[lane - 1])
            break; /* the remaining lanes are padding */
        bool is_candidate = state->candidate_masks[position / PANEL] >> position % PANEL & 1;
        double delta = is_candidate ? evaluation.gains.total[lane] + min_losses[lane] : INFINITY;
        /* A medoid gets 0: once swapped out, it is likely to be among the best candidates. */
        state->swap_deltas[position] = is_candidate ? delta : 0;
        if (delta < best.delta || (delta == best.delta && best.position >= 0 &&
                                   input_indices[position] < input_indices[best.position]))
            best = (struct swap){delta, position, slots[lane]};
    }
    return best;
}
