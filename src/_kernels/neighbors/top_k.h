/* A query's k nearest rows so far. Ties are broken by the lower row index. For a small k they
 * are a sorted array with branchless insertion, otherwise a key_buffer. */
#pragma once

#include <stdlib.h>

#include "common/simd.h"
#include "neighbors/kernels.h"
#include "neighbors/key_buffer.h"

enum { MAX_SORTED_K = 16 * LANES, MASK_UPDATE_INTERVAL = 4 };
enum { HALF_PANEL = PANEL / 2, BOUND_COST_INSERTIONS = 4 }; /* see compute_kth_bound */

/* The farthest row is first, and the entries after the first k have distance -1. With a buffer,
 * the only entry is an upper bound on the k-th nearest row. */
struct top_k {
    real *distances;
    integer *rows;
    struct key_buffer *buffer; /* NULL if k <= MAX_SORTED_K */
    ptrdiff_t k;
    int64_t first_excluded, n_excluded; /* a range of rows that are never neighbors */
};

INLINE real get_max_distance(const struct top_k *top_k) { return top_k->distances[0]; }

INLINE ptrdiff_t get_padded_length(ptrdiff_t k)
{
    return k <= MAX_SORTED_K ? (k + 2 * LANES - 1) / LANES * LANES : LANES;
}

INLINE int is_excluded(const struct top_k *top_k, int64_t row)
{
    return (uint64_t)(row - top_k->first_excluded) < (uint64_t)top_k->n_excluded;
}

INLINE int is_farther(real distance, integer row, real other_distance, integer other_row)
{
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row));
}

/* Allocates the lists of `count` queries in one block for free(). Returns NULL on failure. */
static inline struct top_k *allocate_top_k(ptrdiff_t count, ptrdiff_t k)
{
    ptrdiff_t padded_length = get_padded_length(k);
    ptrdiff_t n_header_vectors = count * sizeof(struct top_k) / sizeof(vec) + 1;
    size_t buffer_size = sizeof(struct key_buffer) + get_buffer_capacity(k) * sizeof(neighbor_key);
    ptrdiff_t n_buffer_vectors = k > MAX_SORTED_K ? buffer_size / sizeof(vec) + 1 : 0;
    ptrdiff_t n_vectors = 2 * padded_length / LANES + n_buffer_vectors;
    vec *memory = aligned_alloc(sizeof(vec), (n_header_vectors + count * n_vectors) * sizeof(vec));
    struct top_k *lists = (struct top_k *)memory;
    for (ptrdiff_t i = 0; memory && i < count; i++) {
        real *distances = (real *)(memory + n_header_vectors + i * n_vectors);
        lists[i] = (struct top_k){
            .distances = distances,
            .rows = (integer *)(distances + padded_length),
            .buffer = n_buffer_vectors ? (void *)(distances + 2 * padded_length) : NULL,
            .k = k,
        };
    }
    return lists;
}

/* Empties the list: each entry gets `max_distance` and a row index that is out of range. */
INLINE void reset_neighbors(const struct top_k *top_k, real max_distance)
{
#define LANE_INDEX(i) i
    if (top_k->buffer)
        top_k->buffer->count = 0;
    for (ptrdiff_t offset = 0; offset < get_padded_length(top_k->k); offset += LANES) {
        ivec is_used = (ivec){EACH_LANE(LANE_INDEX)} < (integer)(top_k->k - offset);
        store(top_k->distances + offset, blend(is_used, splat(max_distance), splat(-1)));
        store((real *)top_k->rows + offset, (vec)(is_used & INT32_MAX));
    }
}

INLINE void start_query(struct top_k *top_k, const struct neighbor_query *query,
                        ptrdiff_t query_index)
{
    reset_neighbors(top_k, query->max_distance);
    if (query->excluded_rows) {
        const int64_t *range = query->excluded_rows + 2 * query_index;
        top_k->first_excluded = range[0], top_k->n_excluded = range[1] - range[0];
    }
}

#define NEXT_LANE_INDEX(i) (i + 1)

/* Inserts a row: the farthest is dropped, and the other farther rows shift by one entry. */
INLINE void insert_sorted(real *distances, real *rows, ptrdiff_t k, real distance, integer row)
{
    vec current = load(distances), current_rows = load(rows), new_distance = splat(distance);
    ivec new_row = row + (ivec){0};
    for (ptrdiff_t offset = 0; offset < k; offset += LANES) {
        vec following = load(distances + offset + LANES);
        vec following_rows = load(rows + offset + LANES);
        vec shifted = SHUFFLE(current, following, EACH_LANE(NEXT_LANE_INDEX));
        vec shifted_rows = SHUFFLE(current_rows, following_rows, EACH_LANE(NEXT_LANE_INDEX));
        /* Non-negative floats order like their bit patterns, and a true comparison is -1. */
        ivec is_displaced = (ivec)current > (ivec)new_distance + ((ivec)current_rows > new_row);
        ivec is_next_displaced =
            (ivec)shifted > (ivec)new_distance + ((ivec)shifted_rows > new_row);
        store(distances + offset, vmax(shifted, vmin(current, new_distance)));
        store(rows + offset, blend(is_next_displaced, shifted_rows,
                                   blend(is_displaced, (vec)new_row, current_rows)));
        current = following, current_rows = following_rows;
    }
}

INLINE void append_to_buffer(const struct top_k *top_k, real distance, integer row)
{
    struct key_buffer *buffer = top_k->buffer;
    if (!is_farther(get_max_distance(top_k), top_k->rows[0], distance, row))
        return;
    buffer->keys[buffer->count++] = create_key(distance, row);
    if (buffer->count == get_buffer_capacity(top_k->k)) {
        neighbor_key bound = select_keys(buffer, top_k->k);
        top_k->distances[0] = get_key_distance(bound), top_k->rows[0] = get_key_row(bound);
    }
}

INLINE void push_neighbor(const struct top_k *top_k, real distance, integer row)
{
    if (is_excluded(top_k, row))
        return;
    if (top_k->buffer)
        append_to_buffer(top_k, distance, row);
    else
        insert_sorted(top_k->distances, (real *)top_k->rows, top_k->k, distance, row);
}

/* As push_neighbor for a row that is not excluded, in a list whose row indices are never read. */
INLINE void push_distance(const struct top_k *top_k, real distance, integer row)
{
    if (top_k->buffer)
        append_to_buffer(top_k, distance, row);
    else
        for (real *entry = top_k->distances; entry < top_k->distances + top_k->k; entry += LANES) {
            vec shifted = SHUFFLE(load(entry), load(entry + LANES), EACH_LANE(NEXT_LANE_INDEX));
            store(entry, vmax(shifted, vmin(load(entry), splat(distance))));
        }
}

/* Returns a mask of the first `count` lanes of a panel. */
INLINE uint32_t get_prefix_mask(ptrdiff_t count)
{
    return count < PANEL ? (1u << count) - 1 : UINT32_MAX;
}

/* Returns a mask in which bit i is set if distances[i] <= radius. */
INLINE uint32_t get_mask_within(const real *distances, real radius)
{
    uint32_t exceeds = 0;
    UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
        exceeds |= less_than_mask(splat(radius), load(distances + lane)) << lane;
    return ~exceeds;
}

/* Returns a mask of the lanes that may enter the list, given that their rows are >= min_row. */
INLINE uint32_t get_candidate_mask(const struct top_k *top_k, const real *distances,
                                   integer min_row)
{
    uint32_t nearer = 0;
    UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
        nearer |= less_than_mask(load(distances + lane), splat(get_max_distance(top_k))) << lane;
    uint32_t tie_mask = -(uint32_t)(top_k->rows[0] > min_row);
    return nearer | (tie_mask & get_mask_within(distances, get_max_distance(top_k)));
}

/* Returns an upper bound on the k-th smallest of PANEL distances, for k <= HALF_PANEL: the k-th
 * smallest of the minima of pairs of lanes. */
static inline real compute_kth_bound(const real *distances, integer k)
{
    real minima[HALF_PANEL];
    UNROLLED for (int lane = 0; lane < HALF_PANEL; lane += LANES)
        store(minima + lane, vmin(load(distances + lane), load(distances + HALF_PANEL + lane)));
    vec bound = {0};
    UNROLLED for (int lane = 0; lane < HALF_PANEL; lane += LANES) {
        ivec n_smaller = {0};
        UNROLLED for (int i = 0; i < HALF_PANEL; i++)
            n_smaller -= splat(minima[i]) < load(minima + lane); /* a true comparison is -1 */
        bound = vmax(bound, blend(n_smaller < k, load(minima + lane), splat(0)));
    }
    return reduce_max(bound);
}

/* Pushes the first `count` of PANEL distances; the other lanes repeat the last. Lane i is row
 * rows[i] >= min_row, or min_row + i if `rows` is NULL. */
INLINE void push_neighbors(const struct top_k *list, const real *distances, ptrdiff_t count,
                           const int32_t *rows, integer min_row)
{
    const struct top_k top_k = *list;
    uint32_t mask = get_prefix_mask(count) & get_candidate_mask(&top_k, distances, min_row);
    int64_t n_ranked = top_k.k + top_k.n_excluded; /* a lane of a higher rank is no neighbor */
    if (mask && n_ranked == 1) {
        vec minimum = load(distances);
        UNROLLED for (int lane = LANES; lane < PANEL; lane += LANES)
            minimum = vmin(minimum, load(distances + lane));
        mask &= get_mask_within(distances, reduce_min(minimum));
    } else if (count >= PANEL && n_ranked <= HALF_PANEL &&
               __builtin_popcount(mask) > n_ranked + BOUND_COST_INSERTIONS) {
        mask &= get_mask_within(distances, compute_kth_bound(distances, n_ranked));
    }
    for (int n_pushed = 1; mask; n_pushed++) {
        int lane = __builtin_ctz(mask);
        mask &= mask - 1;
        push_neighbor(&top_k, distances[lane], rows ? rows[lane] : min_row + lane);
        /* Update the mask only periodically: it depends on the result of the insertion. */
        if (n_pushed % MASK_UPDATE_INTERVAL == 0)
            mask &= get_candidate_mask(&top_k, distances, min_row);
    }
}

/* Writes the k entries in ascending order of distance. */
static inline void write_neighbors(const struct top_k *top_k, real *distances, int64_t *rows)
{
    struct key_buffer *buffer = top_k->buffer;
    ptrdiff_t k = top_k->k;
    if (!buffer) {
        for (ptrdiff_t i = 0; i < k; i++)
            distances[i] = top_k->distances[k - 1 - i], rows[i] = top_k->rows[k - 1 - i];
        return;
    }
    if (buffer->count > k)
        select_keys(buffer, k);
    sort_keys(buffer->keys, buffer->count);
    for (ptrdiff_t i = 0; i < buffer->count; i++)
        distances[i] = get_key_distance(buffer->keys[i]), rows[i] = get_key_row(buffer->keys[i]);
    for (ptrdiff_t i = buffer->count; i < k; i++)
        distances[i] = get_max_distance(top_k), rows[i] = top_k->rows[0];
}

static inline void finish_query(const struct top_k *top_k, const struct neighbor_query *query,
                                ptrdiff_t query_index)
{
    ptrdiff_t offset = query_index * query->k;
    write_neighbors(top_k, (real *)query->distances + offset, query->indices + offset);
}
