/* Applies a swap: updates each row's two nearest medoids, and the sums that depend on them. */
#pragma once

#include "medoids/swap_costs.h"

enum { NO_SLOT = -1 };

/* removal_costs are recomputed once their updates total this many times the distortion, before
 * rounding error can change a decision. */
static const double MAX_UPDATE_RATIO = 1e3;

/* Adds a row to (sign = +1) or removes it from (-1) its cluster. Returns its signed cost. */
INLINE double update_cluster_sums(struct swap_state *state, ptrdiff_t row, int sign)
{
    real distance = ((real *)state->nearest_distances)[row];
    real margin = ((real *)state->second_distances)[row] - distance;
    double weight = ((const real *)state->weights)[row];
    state->cluster_sizes[state->nearest_slots[row]] += sign;
    state->removal_costs[state->nearest_slots[row]] += sign * weight * margin;
    state->accumulated_update += weight * margin;
    return sign * weight * distance;
}

INLINE void store_two_nearest(struct swap_state *state, ptrdiff_t row, int32_t nearest_slot,
                              real nearest_distance, int32_t second_slot, real second_distance)
{
    state->nearest_slots[row] = nearest_slot;
    ((real *)state->nearest_distances)[row] = nearest_distance;
    state->second_slots[row] = second_slot;
    ((real *)state->second_distances)[row] = second_distance;
}

/* Returns the change in distortion. */
INLINE double reassign_row(struct swap_state *state, ptrdiff_t row, int32_t nearest_slot,
                           real nearest_distance, int32_t second_slot, real second_distance)
{
    double delta = update_cluster_sums(state, row, -1);
    store_two_nearest(state, row, nearest_slot, nearest_distance, second_slot, second_distance);
    return delta + update_cluster_sums(state, row, +1);
}

static void recompute_removal_costs(struct swap_state *state)
{
    for (int32_t slot = 0; slot < state->n_slots; slot++)
        state->cluster_sizes[slot] = state->removal_costs[slot] = 0;
    for (ptrdiff_t row = 0; row < state->leaves.n_rows; row++)
        update_cluster_sums(state, row, +1);
    state->accumulated_update = 0;
}

static void recompute_leaf_totals(struct swap_state *state, ptrdiff_t leaf)
{
    const real *weights = state->weights;
    vec radius = {0}, cost = {0};
    for (ptrdiff_t row = leaf * PANEL; row < (leaf + 1) * PANEL; row += LANES) {
        radius = vmax(radius, load((real *)state->second_distances + row));
        cost += load((real *)state->nearest_distances + row) * load(weights + row);
    }
    ((real *)state->leaf_radii)[leaf] = reduce_max(radius);
    ((real *)state->leaf_costs)[leaf] = reduce_sum(cost);
}

/* With no medoids, a sentinel in slot 0 is at distance 0 from all rows. The delta of replacing it
 * is then the candidate's sum of distances, by which BUILD selects the first medoid. */
static void clear_slots(struct swap_state *state)
{
    const real *weights = state->weights;
    for (ptrdiff_t row = 0; row < state->leaves.n_rows; row++)
        store_two_nearest(state, row, 0, 0, NO_SLOT, INFINITY);
    for (ptrdiff_t row = state->leaves.n_rows; row < state->leaves.n_leaves * PANEL; row++)
        store_two_nearest(state, row, NO_SLOT, 0, NO_SLOT, 0);
    for (ptrdiff_t leaf = 0; leaf < state->leaves.n_leaves; leaf++) {
        recompute_leaf_totals(state, leaf);
        state->candidate_masks[leaf] = 0;
        for (int lane = 0; lane < PANEL; lane++)
            state->candidate_masks[leaf] |= (uint32_t)(weights[leaf * PANEL + lane] > 0) << lane;
    }
    state->n_medoids = state->approximate_distortion = 0;
    recompute_removal_costs(state);
}

/* Rows that lost one of their two nearest medoids, and must be compared with all medoids. */
struct orphaned_rows {
    int32_t rows[PANEL];
    int count;
};

static double reassign_orphaned_rows(struct swap_state *state, struct orphaned_rows *orphans)
{
    struct two_nearest nearest;
    find_two_nearest(state, orphans->rows, orphans->count, &nearest);
    double delta = 0;
    for (int i = 0; i < orphans->count; i++) {
        int v = i / LANES, lane = i % LANES;
        delta += reassign_row(state, orphans->rows[i], nearest.slots[0][v][lane],
                              nearest.distances[0][v][lane], nearest.slots[1][v][lane],
                              nearest.distances[1][v][lane]);
        if (i + 1 == orphans->count || orphans->rows[i + 1] / PANEL != orphans->rows[i] / PANEL)
            recompute_leaf_totals(state, orphans->rows[i] / PANEL);
    }
    orphans->count = 0;
    return delta;
}

/* Updates a leaf's rows for the new medoid in `slot`. Returns the change in distortion. */
static double update_leaf(struct swap_state *state, ptrdiff_t leaf, int32_t slot,
                          struct orphaned_rows *orphans)
{
    const real *nearest_distances = state->nearest_distances;
    const real *second_distances = state->second_distances;
    real costs[PANEL];
    compute_leaf_distances(state, leaf, state->medoids[slot], costs);
    uint32_t affected_mask = 0;
    for (int lane = 0; lane < PANEL; lane++) {
        ptrdiff_t row = leaf * PANEL + lane;
        uint32_t lost_medoid =
            (state->nearest_slots[row] == slot) | (state->second_slots[row] == slot);
        affected_mask |= (lost_medoid | (costs[lane] < second_distances[row])) << lane;
    }
    if (!affected_mask)
        return 0;

    double delta = 0;
    while (affected_mask) {
        int lane = pop_lowest_bit(&affected_mask);
        ptrdiff_t row = leaf * PANEL + lane;
        if (costs[lane] > second_distances[row]) {
            orphans->rows[orphans->count++] = row;
            if (orphans->count == PANEL)
                delta += reassign_orphaned_rows(state, orphans);
            continue;
        }
        /* The row's two nearest medoids are the new one and the nearest of the others. */
        bool lost_nearest = state->nearest_slots[row] == slot;
        int32_t other_slot = lost_nearest ? state->second_slots[row] : state->nearest_slots[row];
        real other_cost = lost_nearest ? second_distances[row] : nearest_distances[row];
        real cost = costs[lane];
        bool is_nearest = cost < other_cost;
        delta += reassign_row(state, row, is_nearest ? slot : other_slot, MIN(cost, other_cost),
                              is_nearest ? other_slot : slot, MAX(cost, other_cost));
    }
    recompute_leaf_totals(state, leaf);
    return delta;
}

static double apply_swap(struct swap_state *state, int32_t slot, int32_t position)
{
    int32_t old_position = slot < state->n_medoids ? state->medoids[slot] : position;
    if (((const real *)state->weights)[old_position] > 0)
        state->candidate_masks[old_position / PANEL] |= 1u << old_position % PANEL;
    state->candidate_masks[position / PANEL] &= ~(1u << position % PANEL);
    state->medoids[slot] = position;
    state->n_medoids = MAX(state->n_medoids, slot + 1);

    const real *rows = state->leaves.rows;
    const real *old_row = rows ? rows + old_position * state->metric.n_features : NULL;
    const real *new_row = rows ? rows + position * state->metric.n_features : NULL;
    struct orphaned_rows orphans = {.count = 0};
    double delta = 0;
    for (ptrdiff_t first_leaf = 0; first_leaf < state->leaves.n_leaves; first_leaf += PANEL) {
        uint32_t leaf_mask = find_leaves_within_radius(state, first_leaf, new_row, new_row) |
                             find_leaves_within_radius(state, first_leaf, old_row, old_row);
        while (leaf_mask)
            delta += update_leaf(state, first_leaf + pop_lowest_bit(&leaf_mask), slot, &orphans);
    }
    if (orphans.count)
        delta += reassign_orphaned_rows(state, &orphans);

    double distortion = 0;
    for (ptrdiff_t leaf = 0; leaf < state->leaves.n_leaves; leaf++)
        distortion += ((real *)state->leaf_costs)[leaf];
    state->approximate_distortion = distortion;
    if (!(state->accumulated_update <= MAX_UPDATE_RATIO * distortion)) /* also true for NaN */
        recompute_removal_costs(state);
    return delta;
}
