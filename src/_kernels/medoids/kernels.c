#include "medoids/kernels.h"

#include "medoids/refinement.h"
#include "medoids/screened_assignment.h"
#include "medoids/swap_apply.h"
#include "medoids/swap_evaluate.h"
#include "spatial/kd_leaves.h"

enum { MAX_UNINTERRUPTED_VALUES = 1 << 21 }; /* that one call of build_leaves orders */

/* Returns false if it was interrupted. */
static bool build_subtree(const struct swap_state *state, const void *rows, ptrdiff_t start,
                          ptrdiff_t stop)
{
    const struct metric *metric = &state->metric;
    if ((stop - start - 1) * PANEL * metric->n_features <= MAX_UNINTERRUPTED_VALUES) {
        build_leaves(rows, metric->n_features, &state->leaves, start, stop);
        return true;
    }
    if (metric->check_interrupted(metric->interrupt_context))
        return false;
    ptrdiff_t middle = split_leaves(rows, metric->n_features, &state->leaves, start, stop);
    return build_subtree(state, rows, start, middle) && build_subtree(state, rows, middle, stop);
}

static void build_state_leaves(struct swap_state *state, const void *rows)
{
    const struct kd_leaves *leaves = &state->leaves;
    ptrdiff_t n_features = state->metric.n_features, n_leaves = leaves->n_leaves;
    if (!build_subtree(state, rows, 0, n_leaves))
        return;
    const real *corners[] = {leaves->low, leaves->high};
    real *panels[] = {leaves->low_panels, leaves->high_panels};
    for (int i = 0; i < 2; i++)
        for (ptrdiff_t first = 0; first < n_leaves; first += PANEL)
            pack_panel(corners[i] + first * n_features, corners[i] + n_leaves * n_features,
                       n_features, NULL, MIN(PANEL, n_leaves - first),
                       panels[i] + first * n_features);
}

static void cache_distances(const struct swap_state *state, void *matrix)
{
    for (ptrdiff_t leaf = 0; leaf < state->leaves.n_leaves; leaf++)
        compute_panel_distances(&state->metric, state->leaves.rows, NULL, state->leaves.n_rows,
                                get_leaf_panel(state, leaf), (real *)matrix + leaf * PANEL,
                                state->row_stride);
}

INLINE double get_row_cost(const struct swap_state *state, ptrdiff_t row)
{
    return (double)((real *)state->nearest_distances)[row] * ((const real *)state->weights)[row];
}

static int32_t draw_by_cost(const struct swap_state *state, double uniform)
{
    const real *leaf_costs = state->leaf_costs;
    double remaining = uniform * state->approximate_distortion;
    ptrdiff_t leaf = 0;
    for (; leaf + 1 < state->leaves.n_leaves && remaining >= leaf_costs[leaf]; leaf++)
        remaining -= leaf_costs[leaf];
    int32_t position = -1;
    for (uint32_t mask = state->candidate_masks[leaf]; mask && remaining >= 0;) {
        ptrdiff_t row = leaf * PANEL + pop_lowest_bit(&mask);
        position = get_row_cost(state, row) > 0 ? row : position;
        remaining -= get_row_cost(state, row);
    }
    return position;
}

static double compute_distortion(const struct swap_state *state, double *costs)
{
    double sum = 0;
    for (ptrdiff_t row = 0; row < state->leaves.n_rows; row++) {
        sum += get_row_cost(state, row);
        if (costs)
            costs[row] = get_row_cost(state, row);
    }
    return sum;
}

static void label_leaf(const struct swap_state *state, ptrdiff_t leaf, int32_t *positions,
                       int64_t *labels, void *distances)
{
    struct swap_state solution = *state;
    solution.medoids = positions, solution.n_medoids = state->n_slots;
    int32_t rows[PANEL];
    int n_rows = get_leaf_size(state, leaf);
    for (int i = 0; i < PANEL; i++)
        rows[i] = leaf * PANEL + i;
    struct two_nearest nearest;
    find_two_nearest(&solution, rows, n_rows, &nearest);
    for (int i = 0; i < n_rows; i++) {
        int32_t index = state->leaves.order[rows[i]];
        labels[index] = nearest.slots[0][i / LANES][i % LANES];
        ((real *)distances)[index] = nearest.distances[0][i / LANES][i % LANES];
    }
}

static void assign_rows(const struct metric *metric, const void *row_data, ptrdiff_t n_rows,
                        const void *centers, ptrdiff_t n_centers, void *panel,
                        int32_t *const labels[2], void *const distances[2])
{
    const real *rows = row_data;
    ptrdiff_t n_features = metric->n_features;
    for (ptrdiff_t first_row = 0; first_row < n_rows; first_row += PANEL) {
        int row_count = MIN(PANEL, n_rows - first_row);
        pack_panel(rows + first_row * n_features, rows + n_rows * n_features, n_features, NULL,
                   row_count, panel);
        struct two_nearest nearest;
        init_two_nearest(&nearest);
        for (ptrdiff_t center = 0; center < n_centers; center += PANEL) {
            real costs[PANEL][PANEL] __attribute__((aligned(64)));
            int center_count = MIN(PANEL, n_centers - center);
            compute_panel_distances(metric, (const real *)centers + center * n_features, NULL,
                                    center_count, panel, costs[0], PANEL);
            if (labels[1]) /* constant arguments specialize the inlined loop */
                update_two_nearest(&nearest, costs, PANEL, center, center_count, true);
            else
                update_two_nearest(&nearest, costs, PANEL, center, center_count, false);
        }
        for (int order = 0; order < 2 && labels[order]; order++) {
            const integer *slots = (const integer *)nearest.slots[order];
            for (int i = 0; i < row_count; i++)
                labels[order][first_row + i] = slots[i];
            memcpy((real *)distances[order] + first_row, nearest.distances[order],
                   row_count * sizeof(real));
        }
    }
}

const struct medoids_kernels KERNEL_TABLE = {
    .build_state_leaves = build_state_leaves,
    .cache_distances = cache_distances,
    .clear_slots = clear_slots,
    .find_best_swap = find_best_swap,
    .apply_swap = apply_swap,
    .draw_by_cost = draw_by_cost,
    .compute_distortion = compute_distortion,
    .label_leaf = label_leaf,
    .assign_rows = assign_rows,
    .assign_screened_rows = assign_screened_rows,
    .sum_weiszfeld_terms = sum_weiszfeld_terms,
    .compute_target_scores = compute_target_scores,
    .sum_candidate_costs = sum_candidate_costs,
};
