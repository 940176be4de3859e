/* The kernel table of medoids.pyx. Every void pointer holds reals of the table's dtype. */
#pragma once

#include "distances/metric.h"

/* The state of a k-medoids local search. Medoids occupy numbered slots. Rows are indexed by
 * position: in k-d order for coordinates, in input order for a matrix. A leaf is PANEL consecutive
 * positions, and the arrays are padded to whole leaves. */
struct swap_state {
    struct metric metric;
    struct kd_leaves leaves;
    /* The costs by position, or NULL. It is either a symmetric cache of the distances, or the
     * input, and then `leaves` has only counts and order. */
    const void *matrix;
    ptrdiff_t row_stride, column_stride;
    ptrdiff_t n_columns; /* of `matrix`, including any padding */
    const void *weights;
    void *panel_workspace;

    int32_t n_slots, n_medoids;
    int32_t *medoids;          /* per slot: a position */
    uint32_t *candidate_masks; /* per leaf: a bit for each row that may become a medoid */
    double *swap_deltas;       /* per row: the delta of its best swap, when last evaluated */
    /* Per leaf and row, or NULL: a lower bound on the row's distances to the leaf's rows. It is 0
     * until an evaluation of the leaf reaches the row. */
    void *distance_bounds;

    int32_t *nearest_slots, *second_slots; /* per row */
    void *nearest_distances, *second_distances;
    void *leaf_radii; /* per leaf: the maximum of second_distances */
    void *leaf_costs; /* per leaf: its part of the distortion */

    int32_t *cluster_sizes;    /* per slot */
    double *removal_costs;     /* per slot: the cost of moving its rows to their second medoids */
    double accumulated_update; /* the total magnitude of updates since recompute_removal_costs */
    double approximate_distortion;
};

struct swap {
    double delta; /* the change in distortion; infinite if there is no swap */
    int32_t position, slot;
};

enum { WORKSPACE_BYTES_PER_SLOT = 640 };

/* A value's 16-bit code is (value - offset) * scale, clamped and truncated. */
struct quantizer {
    double offset, scale;
};

enum { SCREENED_ROWS = 4096 }; /* are bounded together, so that each center's panels are full */

/* Rows with their clusters. `distances` and `weights` (NULL for ones) have an entry per row. */
struct labeled_rows {
    const void *rows, *distances;
    const int32_t *labels;
    const double *weights;
    ptrdiff_t n_rows, n_features, n_clusters;
};

struct medoids_kernels {
    /* Fills `leaves` from the input rows. The caller must then call check_distance_status. */
    void (*build_state_leaves)(struct swap_state *, const void *rows);
    /* Computes all distances between the leaves' rows, with rows of row_stride values. */
    void (*cache_distances)(const struct swap_state *, void *matrix);
    /* Empties all slots. */
    void (*clear_slots)(struct swap_state *);
    /* Returns the best swap of one of PANEL candidates into a slot in [first_slot, stop_slot), of
     * which the last may be empty. With a matrix, the candidates must be a leaf. `workspace` holds
     * WORKSPACE_BYTES_PER_SLOT bytes per slot, one panel and two rows. */
    struct swap (*find_best_swap)(const struct swap_state *, const int32_t *candidates,
                                  int32_t first_slot, int32_t stop_slot, void *workspace);
    /* Stores a row in an occupied slot or in the first empty one. Returns the exact delta. */
    double (*apply_swap)(struct swap_state *, int32_t slot, int32_t position);
    /* Maps `uniform` in [0, 1) to a candidate, in proportion to its cost; -1 if none has a cost. */
    int32_t (*draw_by_cost)(const struct swap_state *, double uniform);
    /* Also stores each row's weighted distance in `costs`, unless that is NULL. */
    double (*compute_distortion)(const struct swap_state *, double *costs);
    /* Stores, by row index, the nearest of n_slots `positions` (the first on ties) to each row of
     * the leaf. */
    void (*label_leaf)(const struct swap_state *, ptrdiff_t leaf, int32_t *positions,
                       int64_t *labels, void *distances);
    /* Finds each row's nearest center (the lowest index on ties), and its second nearest unless
     * labels[1] is NULL. `panel` is workspace. */
    void (*assign_rows)(const struct metric *, const void *rows, ptrdiff_t n_rows,
                        const void *centers, ptrdiff_t n_centers, void *panel,
                        int32_t *const labels[2], void *const distances[2]);
    /* assign_rows for DTW of one channel and equal lengths. Any quantizer gives the same result. */
    void (*assign_screened_rows)(const struct metric *, struct quantizer, const void *rows,
                                 ptrdiff_t n_rows, const void *centers, ptrdiff_t n_centers,
                                 void *panel, int32_t *const labels[2], void *const distances[2]);

    /* The passes of the refinement. A rounding offset rounds each term as in sum_columns. */
    /* Adds w * row and then w to the n_features + 1 sums of each row's cluster, where
     * w = weight * min_distance / max(distance, min_distance), or 0 at distance 0. */
    void (*sum_weiszfeld_terms)(struct labeled_rows, double min_distance, double row_offset,
                                double weight_offset, double *sums);
    /* Sets each row's score to its squared Euclidean distance to its cluster's target, in units
     * of 1 / scale. `distances` and `weights` are unused. */
    void (*compute_target_scores)(struct labeled_rows, const void *targets, double scale,
                                  double *scores);
    /* Sets sums[cluster][j] to the sum over the cluster's rows of weight * min(distance, the
     * distance to candidates[cluster][j]), for j < PANEL. `panel` is workspace, and so is
     * `indices`, of n_rows + n_clusters zeros. */
    void (*sum_candidate_costs)(const struct metric *, struct labeled_rows, const void *candidates,
                                double rounding_offset, void *panel, int32_t *indices,
                                double *sums);
};
