/* The kernels of neighbors.pyx. Every void pointer points to reals of the kernel table's dtype.
 * A function that returns an int returns 0 if an allocation failed. */
#pragma once

#include "distances/metric.h"

enum { QUERY_BATCH_SIZE = 256 };   /* queries that share one pass over the rows */
enum { DTW_QUERY_BATCH_SIZE = 4 }; /* queries that share one pass for LB_Keogh */

/* A subset of the queries of a search. All arrays but `selection` are indexed by query. */
struct neighbor_query {
    const int32_t *selection; /* the indices of the `count` queries to search for */
    ptrdiff_t count, k;
    const void *rows;
    const int64_t *excluded_rows; /* [][2], the range that a query must not return; may be NULL */
    void *distances;              /* [][k], nearest first */
    int64_t *indices;
    double max_distance; /* farther rows are omitted; an unused result has this distance */
};

/* A tree over the leaves in which each node has one panel of children. Level 0 is the leaves. */
struct kd_tree {
    struct kd_leaves leaves;
    const void *low_panels, *high_panels; /* the boxes of level 0, then of level 1, ... */
    const int32_t *min_rows;              /* the minimum row index in each box */
};

/* The parameters of the projections and codes, which quantization.h defines. */
struct quantizer {
    const void *center;
    double scale;         /* a power of two that brings the values into the range of float32 */
    const int32_t *order; /* of the Haar coefficients, by decreasing typical energy */
    ptrdiff_t n_features;
};

/* A row's code is an array of 32-bit words. It has the two floats below, then the coefficients as
 * int16 multiples of the step, two per word. Dot products sum these words in stages, and the code
 * ends with an upper bound on the norm of the int16 values after each stage: its tail norm. */
enum { CODE_STEP, CODE_HALF_SQUARED_NORM, CODE_WORDS };
enum { MIN_STAGE_WORDS = 16, MAX_STAGE_WORDS = 96 }; /* a stage of a panel stays in the L1 cache */

static inline ptrdiff_t get_word_count(ptrdiff_t n_features) { return (n_features + 1) / 2; }

/* Returns the end of the stage that starts at word `start`. The stages grow geometrically. */
static inline ptrdiff_t get_stage_stop(ptrdiff_t start, ptrdiff_t n_words)
{
    ptrdiff_t length = start / 2 < MAX_STAGE_WORDS ? start / 2 : MAX_STAGE_WORDS;
    length = length < MIN_STAGE_WORDS ? MIN_STAGE_WORDS : length;
    return start + length + length / 2 > n_words ? n_words : start + length;
}

static inline ptrdiff_t get_code_length(ptrdiff_t n_features)
{
    ptrdiff_t n_words = get_word_count(n_features), length = CODE_WORDS + n_words;
    for (ptrdiff_t start = 0; start < n_words; start = get_stage_stop(start, n_words))
        length++;
    return length;
}

/* A row that the codes could not prune, and its approximate distance. */
struct candidate {
    float half_squared_distance;
    int32_t row;
};
struct candidate_lists {
    const int32_t *leaf_codes;  /* packed in panels */
    const int32_t *query_codes; /* in the order of `selection` */
    ptrdiff_t n_features, code_length, capacity;
    struct candidate *candidates; /* [][capacity] */
    int32_t *counts;              /* -1 for a list that overflowed */
};

struct neighbors_kernels {
    /* Each query row holds its distances to all rows. */
    int (*select_nearest)(const struct neighbor_query *query, ptrdiff_t n_rows);
    /* Compares each query with every row. */
    int (*search_brute_force)(const struct metric *metric, const struct neighbor_query *query,
                              const void *rows, ptrdiff_t n_rows);
    /* Searches rows [start, stop), which are also given in panels. `start` is a multiple of
     * PANEL. Unless it is 0, the query's outputs hold the results for the rows before it. */
    int (*search_dtw)(const struct metric *metric, const struct neighbor_query *query,
                      const void *rows, const void *panels, ptrdiff_t start, ptrdiff_t stop);
    /* Finds the leaf whose cell contains each point. */
    void (*find_leaf_indices)(const struct kd_leaves *leaves, const void *points, ptrdiff_t count,
                              ptrdiff_t n_features, int32_t *leaf_indices);
    /* The selection is sorted by leaf index. With `candidate_lists` (float32 only), the tree and
     * the queries hold projections, and the lists are filled instead of the query's outputs. */
    int (*search_tree)(const struct metric *metric, const struct neighbor_query *query,
                       const struct kd_tree *tree, const int32_t *leaf_indices,
                       const struct candidate_lists *candidate_lists);
    /* Computes the exact neighbors from the candidate lists that did not overflow. */
    int (*rank_candidates)(const struct metric *metric, const struct neighbor_query *query,
                           const void *rows, const struct candidate_lists *candidate_lists);

    /* A projection has `width` values. The norms are those of the centered and scaled rows. */
    int (*project_rows)(const struct quantizer *quantizer, const void *rows, ptrdiff_t count,
                        ptrdiff_t width, float *projections, float *norms);
    /* Writes the codes in panels if `is_packed`, otherwise one after another. */
    int (*quantize_rows)(const struct quantizer *quantizer, const void *rows,
                         const int32_t *row_indices, ptrdiff_t count, bool is_packed,
                         int32_t *codes);
};
