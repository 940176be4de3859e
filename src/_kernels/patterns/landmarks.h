/* The nearest landmarks of a row, and sums over such neighbors. There are few landmarks, all in
 * the cache, so ranking them by dot products is faster than the pruned searches of neighbors/. */
#pragma once

#include "patterns/kernels.h"
#include "patterns/products.h"

_Static_assert((int)MAX_NEAREST_LANDMARKS <= TILE_COLUMNS, "count exceeds the columns of a tile");
_Static_assert(COLUMN_MULTIPLE % LANES == 0, "sum_neighbors has no scalar remainder");

/* Packs each tile of landmarks as the weights of multiply_tile, followed by minus half of their
 * squared norms. Adding those to the dot products gives scores that decrease with the distance. */
static void pack_landmarks(struct matrix landmarks, ptrdiff_t n_tiles, real *tiles)
{
    ptrdiff_t n_columns = landmarks.n_columns;
    for (ptrdiff_t i = 0; i < n_tiles * TILE_COLUMNS; i++) {
        real *lane = tiles + i / TILE_COLUMNS * (n_columns + 1) * TILE_COLUMNS + i % TILE_COLUMNS;
        const real *landmark = landmarks.values + MIN(i, landmarks.n_rows - 1) * n_columns;
        real squared_norm = 0;
        for (ptrdiff_t j = 0; j < n_columns; j++) {
            lane[j * TILE_COLUMNS] = landmark[j];
            squared_norm += landmark[j] * landmark[j];
        }
        lane[n_columns * TILE_COLUMNS] = i < landmarks.n_rows ? -squared_norm / 2 : -INFINITY;
    }
}

/* Returns a value that at least `count` scores reach: the count-th largest maximum of a column. */
INLINE real find_score_threshold(const vec *scores, ptrdiff_t n_tiles, int count)
{
    vec maxima[TILE_VECTORS], threshold = splat(-REAL_MAX);
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) maxima[v] = scores[v];
    for (ptrdiff_t tile = 1; tile < n_tiles; tile++)
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
            maxima[v] = vmax(maxima[v], scores[tile * TILE_VECTORS + v]);
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
        ivec ranks = {0};
        UNROLLED for (int column = 0; column < TILE_COLUMNS; column++)
            ranks -= maxima[v] <= maxima[column / LANES][column % LANES];
        threshold = vmax(threshold, blend(ranks >= count, maxima[v], threshold));
    }
    return reduce_max(threshold);
}

/* Finds the `count` largest scores in descending order. Ties go to the lower index. `hits` is a
 * workspace with an entry per vector of scores. */
INLINE void select_top_scores(const vec *scores, ptrdiff_t n_tiles, int count, int32_t *hits,
                              int64_t *indices)
{
    vec threshold = splat(find_score_threshold(scores, n_tiles, count));
    ptrdiff_t n_hits = 0;
    for (ptrdiff_t v = 0; v < n_tiles * TILE_VECTORS; v++) {
        hits[n_hits] = v;
        n_hits += less_than_mask(scores[v], threshold) != ALL_LANES;
    }
    real top_scores[MAX_NEAREST_LANDMARKS];
    for (int i = 0; i < count; i++) top_scores[i] = -INFINITY, indices[i] = i;
    for (ptrdiff_t hit = 0; hit < n_hits; hit++) {
        uint32_t mask = less_than_mask(scores[hits[hit]], threshold) ^ ALL_LANES;
        for (; mask; mask &= mask - 1) {
            int64_t index = hits[hit] * LANES + __builtin_ctz(mask);
            real score = ((const real *)scores)[index];
            if (!(score > top_scores[count - 1]))
                continue;
            int slot = count - 1;
            for (; slot > 0 && score > top_scores[slot - 1]; slot--)
                top_scores[slot] = top_scores[slot - 1], indices[slot] = indices[slot - 1];
            top_scores[slot] = score, indices[slot] = index;
        }
    }
}

INLINE real compute_squared_distance(const real *a, const real *b, ptrdiff_t n_columns)
{
    vec sums = {0};
    ptrdiff_t j = 0;
    for (; j + LANES <= n_columns; j += LANES) {
        vec difference = load(a + j) - load(b + j);
        sums += difference * difference;
    }
    real sum = reduce_sum(sums);
    for (; j < n_columns; j++) sum += (a[j] - b[j]) * (a[j] - b[j]);
    return sum;
}

static int find_nearest_landmarks(struct matrix rows, struct matrix landmarks, int count,
                                  float *squared_distances, int64_t *indices)
{
    ptrdiff_t n_columns = rows.n_columns, n_tiles = (landmarks.n_rows - 1) / TILE_COLUMNS + 1;
    ptrdiff_t n_vectors = n_tiles * TILE_VECTORS, tile_size = (n_columns + 1) * TILE_VECTORS;
    vec *tiles = aligned_alloc(sizeof(vec), (n_columns + TILE_ROWS + 2) * n_vectors * sizeof(vec));
    if (!tiles)
        return -1;
    vec *scores = tiles + n_tiles * tile_size;
    int32_t *hits = (int32_t *)(scores + TILE_ROWS * n_vectors);
    pack_landmarks(landmarks, n_tiles, (real *)tiles);
    for (ptrdiff_t first = 0; first < rows.n_rows; first += TILE_ROWS) {
        const real *tile_rows[TILE_ROWS];
        get_tile_rows(rows, first, tile_rows);
        for (ptrdiff_t tile = 0; tile < n_tiles; tile++) {
            const vec *weights = tiles + tile * tile_size;
            multiply_tile(tile_rows, n_columns, weights, weights + n_columns * TILE_VECTORS,
                          scores + tile * TILE_VECTORS, n_vectors);
        }
        for (int row = 0; row < MIN(TILE_ROWS, rows.n_rows - first); row++) {
            select_top_scores(scores + row * n_vectors, n_tiles, count, hits, indices);
            /* The scores lose small distances to cancellation. */
            for (int i = 0; i < count; i++)
                *squared_distances++ = compute_squared_distance(
                    tile_rows[row], landmarks.values + *indices++ * n_columns, n_columns);
        }
    }
    free(tiles);
    return 0;
}

static void sum_neighbors(struct neighbor_graph graph, struct matrix table, int adds_transpose,
                          float *out)
{
    ptrdiff_t width = table.n_columns;
    for (ptrdiff_t i = 0; i < graph.n_rows; i++) {
        const int64_t *indices = graph.indices + i * graph.count;
        const real *weights = graph.weights + i * graph.count;
        for (ptrdiff_t j = 0; j < width; j += LANES) {
            vec sum = load(out + i * width + j);
            for (int k = 0; k < graph.count; k++)
                sum += weights[k] * load(table.values + indices[k] * width + j);
            store(out + i * width + j, sum);
            if (!adds_transpose)
                continue;
            vec values = load(table.values + i * width + j);
            for (int k = 0; k < graph.count; k++) {
                real *target = out + indices[k] * width + j;
                store(target, load(target) + weights[k] * values);
            }
        }
    }
}
