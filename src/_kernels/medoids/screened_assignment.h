/* Assignment under DTW. The quantized bounds of all pairs exclude nearly every center but the
 * nearest, so about one exact distance per row remains. The result is that of assign_rows. */
#pragma once

#include <stdlib.h>

#include "distances/panel_distances.h"
#include "medoids/quantized_dtw.h"

enum { EVALUATED = UINT16_MAX }; /* replaces the bound of a pair, and exceeds every cutoff */

/* Up to SCREENED_ROWS rows, with their results so far and their workspace. */
struct screened_tile {
    const struct metric *metric;
    const real *rows, *centers;
    ptrdiff_t n_rows, n_centers;
    int n_nearest;
    int32_t *labels[2];
    real *distances[2];
    uint16_t (*bounds)[SCREENED_ROWS]; /* for each center */
    real *panel;
};

static void compute_tile_bounds(struct screened_tile tile, struct quantizer quantizer,
                                const int16_t *center_codes, union code_panel *workspace)
{
    ptrdiff_t n_points = tile.metric->n_points;
    for (ptrdiff_t first = 0; first < tile.n_rows; first += PANEL) {
        pack_panel(tile.rows + first * n_points, tile.rows + tile.n_rows * n_points, n_points, NULL,
                   MIN(PANEL, tile.n_rows - first), tile.panel);
        quantize_values(quantizer, tile.panel, n_points * PANEL, (int16_t *)workspace);
        for (ptrdiff_t center = 0; center < tile.n_centers; center++) {
            union code_panel costs = sweep_codes(tile.metric, center_codes + center * n_points,
                                                 workspace, workspace + n_points);
            memcpy(tile.bounds[center] + first, &costs, sizeof costs);
        }
    }
}

INLINE void insert_center(const struct screened_tile *tile, int32_t row, int32_t label,
                          real distance)
{
    for (int order = 0; order < tile->n_nearest; order++) {
        real other_distance = tile->distances[order][row];
        int32_t other_label = tile->labels[order][row];
        if (distance < other_distance || (distance == other_distance && label < other_label)) {
            tile->distances[order][row] = distance, tile->labels[order][row] = label;
            distance = other_distance, label = other_label;
        }
    }
}

/* Computes the exact distance of each pair whose bound is at most its row's cutoff. */
static void evaluate_pairs(struct screened_tile tile, const uint16_t *cutoffs)
{
    ptrdiff_t n_points = tile.metric->n_points;
    int32_t selected[SCREENED_ROWS];
    for (ptrdiff_t center = 0; center < tile.n_centers; center++) {
        uint16_t *bounds = tile.bounds[center];
        ptrdiff_t n_selected = 0;
        for (ptrdiff_t first = 0; first < tile.n_rows; first += PANEL) {
            real excesses[PANEL];
            for (int i = 0; i < PANEL; i++)
                excesses[i] = bounds[first + i] - cutoffs[first + i];
            uint32_t mask = 0;
            UNROLLED for (int i = 0; i < PANEL; i += LANES)
                mask |= less_than_mask(load(excesses + i), splat(1)) << i;
            mask &= UINT32_MAX >> MAX(first + PANEL - tile.n_rows, 0);
            for (; mask; mask &= mask - 1)
                selected[n_selected++] = first + __builtin_ctz(mask);
        }
        for (ptrdiff_t first = 0; first < n_selected; first += PANEL) {
            real distances[PANEL] __attribute__((aligned(64)));
            int count = MIN(PANEL, n_selected - first);
            pack_panel(tile.rows, tile.rows + tile.n_rows * n_points, n_points, selected + first,
                       count, tile.panel);
            compute_panel_distances(tile.metric, tile.centers + center * n_points, NULL, 1,
                                    tile.panel, distances, PANEL);
            for (int i = 0; i < count; i++) {
                insert_center(&tile, selected[first + i], center, distances[i]);
                bounds[selected[first + i]] = EVALUATED;
            }
        }
    }
}

/* Evaluates each row's lowest bounds, and then all that the resulting distances do not exclude. */
static void assign_tile(struct screened_tile tile, struct quantizer quantizer)
{
    uint16_t cutoffs[SCREENED_ROWS];
    ptrdiff_t n_padded = (tile.n_rows + PANEL - 1) / PANEL * PANEL;
    for (int order = 0; order < tile.n_nearest; order++)
        for (ptrdiff_t row = 0; row < tile.n_rows; row++)
            tile.distances[order][row] = INFINITY, tile.labels[order][row] = 0;
    for (int order = 0; order < tile.n_nearest; order++) {
        for (ptrdiff_t row = 0; row < n_padded; row++)
            cutoffs[row] = INT16_MAX;
        for (ptrdiff_t center = 0; center < tile.n_centers; center++)
            for (ptrdiff_t row = 0; row < n_padded; row++)
                cutoffs[row] = MIN(cutoffs[row], tile.bounds[center][row]);
        evaluate_pairs(tile, cutoffs);
    }
    const real *radii = tile.distances[tile.n_nearest - 1];
    for (ptrdiff_t row = 0; row < tile.n_rows; row++)
        cutoffs[row] = get_max_code_cost(quantizer, tile.metric->n_points, radii[row]);
    evaluate_pairs(tile, cutoffs);
}

static void assign_screened_rows(const struct metric *metric, struct quantizer quantizer,
                                 const void *rows, ptrdiff_t n_rows, const void *centers,
                                 ptrdiff_t n_centers, void *panel, int32_t *const labels[2],
                                 void *const distances[2])
{
    ptrdiff_t n_points = metric->n_points;
    struct screened_tile tile = {.metric = metric, .centers = centers, .n_centers = n_centers,
                                 .n_nearest = labels[1] ? 2 : 1, .panel = panel};
    tile.bounds = malloc(n_centers * sizeof *tile.bounds);
    int16_t *center_codes = malloc(n_centers * n_points * sizeof *center_codes);
    union code_panel *workspace = aligned_alloc(sizeof *workspace, 2 * n_points * sizeof *workspace);
    if (!tile.bounds || !center_codes || !workspace) {
        allocation_failed = 1;
        n_rows = n_centers = 0;
    }
    for (ptrdiff_t start = 0; start < n_centers * n_points; start += PANEL) {
        real values[PANEL] = {0};
        int16_t codes[PANEL];
        int count = MIN(PANEL, n_centers * n_points - start);
        memcpy(values, tile.centers + start, count * sizeof *values);
        quantize_values(quantizer, values, PANEL, codes);
        memcpy(center_codes + start, codes, count * sizeof *codes);
    }
    for (ptrdiff_t first = 0; first < n_rows; first += SCREENED_ROWS) {
        tile.rows = (const real *)rows + first * n_points;
        tile.n_rows = MIN(SCREENED_ROWS, n_rows - first);
        for (int order = 0; order < tile.n_nearest; order++) {
            tile.labels[order] = labels[order] + first;
            tile.distances[order] = (real *)distances[order] + first;
        }
        compute_tile_bounds(tile, quantizer, center_codes, workspace);
        assign_tile(tile, quantizer);
    }
    free(tile.bounds), free(center_codes), free(workspace);
}
