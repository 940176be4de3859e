/* Assignment costs: computed from coordinates by the distance kernel, or read from a matrix. */
#pragma once

#include "distances/panel_distances.h"
#include "medoids/kernels.h"
#include "spatial/box_bounds.h"

enum { PANEL_VECTORS = PANEL / LANES };

INLINE int get_leaf_size(const struct swap_state *state, ptrdiff_t leaf)
{
    return MIN(PANEL, state->leaves.n_rows - leaf * PANEL);
}

INLINE uint32_t get_low_bits_mask(ptrdiff_t n_bits)
{
    return n_bits < 32 ? (1u << n_bits) - 1 : UINT32_MAX;
}

INLINE int pop_lowest_bit(uint32_t *mask)
{
    int index = __builtin_ctz(*mask);
    *mask &= *mask - 1;
    return index;
}

/* The address may be out of bounds, so it is computed as an integer. */
INLINE void prefetch_value(const real *values, ptrdiff_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)values + offset * sizeof(real)));
}

INLINE const real *get_leaf_panel(const struct swap_state *state, ptrdiff_t leaf)
{
    return (const real *)state->leaves.panels + leaf * PANEL * state->metric.n_features;
}

INLINE const real *get_matrix_entry(const struct swap_state *state, ptrdiff_t row, ptrdiff_t medoid)
{
    return (const real *)state->matrix + row * state->row_stride + medoid * state->column_stride;
}

/* Returns a mask of the PANEL leaves from first_leaf in which a point of the box [low, high] may
 * be one of a row's two nearest medoids. */
static uint32_t find_leaves_within_radius(const struct swap_state *state, ptrdiff_t first_leaf,
                                          const real *low, const real *high)
{
    uint32_t valid_mask = get_low_bits_mask(state->leaves.n_leaves - first_leaf);
    if (!state->leaves.rows)
        return valid_mask;
    ptrdiff_t offset = first_leaf * state->metric.n_features;
    return valid_mask & find_boxes_within_radius(&state->metric, low, high,
                                                 (real *)state->leaves.low_panels + offset,
                                                 (real *)state->leaves.high_panels + offset,
                                                 (real *)state->leaf_radii + first_leaf);
}

/* Returns whether a matrix row has PANEL adjacent entries for the leaf. */
INLINE bool has_contiguous_columns(const struct swap_state *state, ptrdiff_t leaf)
{
    return state->column_stride == 1 && (leaf + 1) * PANEL <= state->n_columns;
}

/* Sets out[lane] to the cost of assigning `row` to row `lane` of the leaf. Padding repeats. */
INLINE void gather_matrix_row(const struct swap_state *state, ptrdiff_t row, ptrdiff_t leaf,
                              real out[PANEL])
{
    const real *entries = get_matrix_entry(state, row, leaf * PANEL);
    if (has_contiguous_columns(state, leaf)) {
        UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
            store(out + lane, load(entries + lane));
        return;
    }
    UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
        store(out + lane, splat(entries[0]));
    for (int lane = 1, n_columns = get_leaf_size(state, leaf); lane < n_columns; lane++)
        out[lane] = entries[lane * state->column_stride];
}

/* Sets out[i][lane] to the cost of assigning row first_row + i to row `lane` of the leaf. */
static void gather_matrix_block(const struct swap_state *state, ptrdiff_t first_row, int n_rows,
                                ptrdiff_t leaf, real out[][PANEL])
{
    const real *block = get_matrix_entry(state, first_row, leaf * PANEL);
    ptrdiff_t column_stride = state->column_stride;
    if (get_leaf_size(state, leaf) == PANEL && state->row_stride == 1 && n_rows % LANES == 0) {
        for (int lane = 0; lane < PANEL; lane += LANES)
            for (int i = 0; i < n_rows; i += LANES) {
                vec tile[LANES];
                UNROLLED for (int j = 0; j < LANES; j++) {
                    prefetch_value(block, (lane + j) * column_stride + i + 2 * PANEL);
                    tile[j] = load(block + (lane + j) * column_stride + i);
                }
                transpose(tile);
                UNROLLED for (int j = 0; j < LANES; j++) store(out[i + j] + lane, tile[j]);
            }
    } else {
        for (int i = 0; i < n_rows; i++)
            gather_matrix_row(state, first_row + i, leaf, out[i]);
    }
}

/* Sets out[lane] to the cost of assigning row `lane` of the leaf to `medoid`. */
static void compute_leaf_distances(const struct swap_state *state, ptrdiff_t leaf, int32_t medoid,
                                   real out[PANEL])
{
    if (!state->matrix) {
        compute_panel_distances(&state->metric, state->leaves.rows, &medoid, 1,
                                get_leaf_panel(state, leaf), out, PANEL);
        return;
    }
    if (state->leaves.rows) { /* the matrix is symmetric */
        gather_matrix_row(state, medoid, leaf, out);
        return;
    }
    int n_rows = get_leaf_size(state, leaf);
    if (state->row_stride == 1 && n_rows == PANEL) {
        memcpy(out, get_matrix_entry(state, leaf * PANEL, medoid), PANEL * sizeof *out);
        return;
    }
    const real *column = get_matrix_entry(state, leaf * PANEL, medoid);
    ptrdiff_t stride = state->row_stride;
    for (int lane = 0; lane < n_rows; lane++) {
        prefetch_value(column, (lane + PANEL) * stride); /* for the next leaf */
        out[lane] = column[lane * stride];
    }
    for (int lane = n_rows; lane < PANEL; lane++)
        out[lane] = out[0];
}

/* The two nearest medoids of PANEL rows. On ties, the lower slot is the nearer. */
struct two_nearest {
    vec distances[2][PANEL_VECTORS];
    ivec slots[2][PANEL_VECTORS];
};

INLINE void init_two_nearest(struct two_nearest *nearest)
{
    for (int v = 0; v < PANEL_VECTORS; v++) {
        nearest->distances[0][v] = nearest->distances[1][v] = splat(INFINITY);
        nearest->slots[0][v] = nearest->slots[1][v] = (ivec){0};
    }
}

/* costs[i][lane] is the cost of assigning row `lane` < n_rows to slot first_slot + i. */
INLINE void update_two_nearest(struct two_nearest *nearest, real costs[][PANEL], int n_rows,
                               ptrdiff_t first_slot, int n_slots, bool update_second)
{
    enum { STEP = 2 }; /* vectors whose results stay in registers */
    for (int first = 0; first * LANES < n_rows; first += STEP) {
        vec best[STEP], second[STEP], best_slot[STEP], second_slot[STEP];
        UNROLLED for (int v = 0; v < STEP; v++) {
            best[v] = nearest->distances[0][first + v];
            second[v] = nearest->distances[1][first + v];
            best_slot[v] = (vec)nearest->slots[0][first + v];
            second_slot[v] = (vec)nearest->slots[1][first + v];
        }
        ivec slot = (ivec){0} + (integer)first_slot;
        for (int i = 0; i < n_slots; i++, slot += 1)
            UNROLLED for (int v = 0; v < STEP; v++) {
                vec cost = load(costs[i] + (first + v) * LANES);
                if (update_second) {
                    second_slot[v] = blend(cost < second[v], (vec)slot, second_slot[v]);
                    second_slot[v] = blend(cost < best[v], best_slot[v], second_slot[v]);
                    second[v] = vmin(vmax(cost, best[v]), second[v]);
                }
                best_slot[v] = blend(cost < best[v], (vec)slot, best_slot[v]);
                best[v] = vmin(cost, best[v]);
            }
        UNROLLED for (int v = 0; v < STEP; v++) {
            nearest->distances[0][first + v] = best[v];
            nearest->distances[1][first + v] = second[v];
            nearest->slots[0][first + v] = (ivec)best_slot[v];
            nearest->slots[1][first + v] = (ivec)second_slot[v];
        }
    }
}

/* Compares up to PANEL rows with every medoid. */
static void find_two_nearest(const struct swap_state *state, const int32_t *row_indices, int n_rows,
                             struct two_nearest *nearest)
{
    const real *rows = state->leaves.rows;
    ptrdiff_t n_features = state->metric.n_features;
    if (!state->matrix)
        pack_panel(rows, rows + state->leaves.n_rows * n_features, n_features, row_indices, n_rows,
                   state->panel_workspace);
    init_two_nearest(nearest);
    real costs[PANEL][PANEL] __attribute__((aligned(64)));
    if (state->matrix) /* for the unused lanes */
        memset(costs, 0, MIN(PANEL, state->n_medoids) * sizeof costs[0]);
    for (ptrdiff_t first_slot = 0; first_slot < state->n_medoids; first_slot += PANEL) {
        const int32_t *medoids = state->medoids + first_slot;
        int n_slots = MIN(PANEL, state->n_medoids - first_slot);
        if (state->matrix)
            for (int lane = 0; lane < n_rows; lane++) {
                const real *row = get_matrix_entry(state, row_indices[lane], 0);
                _Pragma("GCC unroll 4") for (int i = 0; i < n_slots; i++)
                    costs[i][lane] = row[medoids[i] * state->column_stride];
            }
        else
            compute_panel_distances(&state->metric, rows, medoids, n_slots, state->panel_workspace,
                                    costs[0], PANEL);
        update_two_nearest(nearest, costs, n_rows, first_slot, n_slots, true);
    }
}
