/* The refinement's passes over labeled rows. A row's terms do not depend on the other rows. */
#pragma once

#include "distances/panel_distances.h"
#include "medoids/kernels.h"

enum { DOUBLE_LANES = VECTOR_BITS / 64 };
typedef double double_vec __attribute__((vector_size(DOUBLE_LANES * sizeof(double))));

INLINE double_vec load_as_doubles(const real *values)
{
    double_vec result;
    UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++) result[lane] = values[lane];
    return result;
}

INLINE double get_weight(struct labeled_rows data, ptrdiff_t row)
{
    return data.weights ? data.weights[row] : 1;
}

static void sum_weiszfeld_terms(struct labeled_rows data, double min_distance, double row_offset,
                                double weight_offset, double *restrict sums)
{
    for (ptrdiff_t i = 0; i < data.n_rows; i++) {
        double distance = ((const real *)data.distances)[i];
        if (distance == 0)
            continue;
        double weight = min_distance / MAX(distance, min_distance) * get_weight(data, i);
        const real *restrict row = (const real *)data.rows + i * data.n_features;
        double *sum = sums + data.labels[i] * (data.n_features + 1);
        for (ptrdiff_t j = 0; j < data.n_features; j++)
            sum[j] += (row[j] * weight + row_offset) - row_offset;
        sum[data.n_features] += (weight + weight_offset) - weight_offset;
    }
}

static void compute_target_scores(struct labeled_rows data, const void *targets, double scale,
                                  double *scores)
{
    const real factor = MIN(scale, REAL_MAX);
    for (ptrdiff_t i = 0; i < data.n_rows; i++) {
        const real *row = (const real *)data.rows + i * data.n_features;
        const real *target = (const real *)targets + data.labels[i] * data.n_features;
        vec squares = {0};
        ptrdiff_t j = 0;
        for (; j + LANES <= data.n_features; j += LANES) {
            vec difference = (load(row + j) - load(target + j)) * factor;
            squares += difference * difference;
        }
        real sum = j ? reduce_sum(squares) : 0;
        for (; j < data.n_features; j++) {
            real difference = (row[j] - target[j]) * factor;
            sum += difference * difference;
        }
        scores[i] = sum;
    }
}

/* Sorts the row indices by label. `stops` starts as zeros, and gets the end of each cluster. */
static void sort_by_label(struct labeled_rows data, int32_t *indices, int32_t *stops)
{
    for (ptrdiff_t i = 0; i < data.n_rows; i++)
        stops[data.labels[i]]++;
    for (int32_t cluster = 0, start = 0; cluster < data.n_clusters; cluster++) {
        int32_t count = stops[cluster];
        stops[cluster] = start;
        start += count;
    }
    for (ptrdiff_t i = 0; i < data.n_rows; i++)
        indices[stops[data.labels[i]]++] = i;
}

static void sum_member_costs(const struct metric *metric, struct labeled_rows data,
                             const int32_t *members, ptrdiff_t n_members, const real *panel,
                             double rounding_offset, double *result)
{
    const real *caps = data.distances;
    double_vec sums[PANEL / DOUBLE_LANES] = {{0}};
    for (ptrdiff_t first = 0; first < n_members; first += PANEL) {
        const int32_t *indices = members + first;
        int count = MIN(PANEL, n_members - first);
        real costs[PANEL][PANEL] __attribute__((aligned(64)));
        compute_panel_distances(metric, data.rows, indices, count, panel, costs[0], PANEL);
        for (int i = 0; i < count; i++)
            UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
                store(costs[i] + lane, vmin(load(costs[i] + lane), splat(caps[indices[i]])));
        for (int i = 0; i < count; i++) {
            double weight = get_weight(data, indices[i]);
            UNROLLED for (int v = 0; v < PANEL / DOUBLE_LANES; v++) {
                double_vec term = load_as_doubles(costs[i] + v * DOUBLE_LANES) * weight;
                sums[v] += (term + rounding_offset) - rounding_offset;
            }
        }
    }
    memcpy(result, sums, sizeof sums);
}

static void sum_candidate_costs(const struct metric *metric, struct labeled_rows data,
                                const void *candidates, double rounding_offset, void *panel,
                                int32_t *indices, double *sums)
{
    int32_t *stops = indices + data.n_rows;
    sort_by_label(data, indices, stops);
    ptrdiff_t panel_size = PANEL * data.n_features;
    for (ptrdiff_t cluster = 0, start = 0; cluster < data.n_clusters; start = stops[cluster++]) {
        if (start == stops[cluster])
            continue;
        const real *rows = (const real *)candidates + cluster * panel_size;
        pack_panel(rows, rows + panel_size, data.n_features, NULL, PANEL, panel);
        sum_member_costs(metric, data, indices + start, stops[cluster] - start, panel,
                         rounding_offset, sums + cluster * PANEL);
    }
}
