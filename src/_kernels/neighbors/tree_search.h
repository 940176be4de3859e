/* Traverses the tree with a batch of queries at once, so that each leaf is read once per batch.
 * Each query starts at the leaf that contains it and ascends, which shrinks its radius early. */
#pragma once

#include "distances/panel_distances.h"
#include "neighbors/candidates.h"
#include "spatial/box_bounds.h"
#if REAL_BITS == 32
#include "neighbors/quantized_products.h"
#endif

enum { MAX_LEVELS = 7 };

/* The state of a batch. A query is identified by its slot: its index in the batch. */
struct tree_search {
    const struct metric *metric;
    const struct kd_tree *tree;
    ptrdiff_t n_nodes[MAX_LEVELS], first_box[MAX_LEVELS];
    const struct candidate_lists *lists; /* NULL unless the tree holds projections */
#if REAL_BITS == 32
    struct code_filter filter;
#endif
    real *points;
    struct top_k *top_k;
    real radius[QUERY_BATCH_SIZE]; /* negative once a query's candidate list overflows */
    int32_t leaf_indices[QUERY_BATCH_SIZE], slots[QUERY_BATCH_SIZE];
    int32_t child_slots[MAX_LEVELS][PANEL][QUERY_BATCH_SIZE]; /* the queries for each child */
};

/* Returns the distance beyond which the tree has no neighbor of a query. */
INLINE real get_search_radius(const struct tree_search *search, int slot)
{
    real max_distance = get_max_distance(search->top_k + slot);
#if REAL_BITS == 32
    if (search->lists)
        return get_code_radius(search->lists, slot, max_distance);
#endif
    return max_distance;
}

INLINE void push_leaf(const struct tree_search *search, ptrdiff_t leaf, int slot,
                      const real *distances)
{
    const struct kd_tree *tree = search->tree;
    push_neighbors(search->top_k + slot, distances, tree->leaves.n_rows - leaf * PANEL,
                   tree->leaves.order + leaf * PANEL, tree->min_rows[leaf]);
}

#if REAL_BITS == 32
/* Appends the rows of a leaf that their codes cannot prune to the queries' candidate lists. */
static void collect_leaf_candidates(struct tree_search *search, ptrdiff_t leaf,
                                    const int32_t *slots, int count)
{
    const struct candidate_lists *lists = search->lists;
    const struct kd_leaves *leaves = &search->tree->leaves;
    const real *panel = (const real *)lists->leaf_codes + leaf * lists->code_length * PANEL;
    uint32_t mask = get_prefix_mask(leaves->n_rows - leaf * PANEL);
    count = filter_queries(lists, panel, search->radius, slots, count, &search->filter);
    for (int i = 0; i < count; i++) {
        int slot = search->filter.slots[i];
        real *radius = search->radius + slot;
        if (*radius < 0)
            continue;
        _Alignas(vec) real distances[PANEL];
        compute_code_distances(lists, panel, &search->filter, slot, distances);
        int has_room = append_candidates(lists, slot, *radius, distances, mask,
                                         leaves->order + leaf * PANEL, search->top_k + slot);
        *radius = has_room ? get_search_radius(search, slot) : -1;
    }
}
#endif

static void visit_leaf(struct tree_search *search, ptrdiff_t leaf, const int32_t *slots, int count)
{
#if REAL_BITS == 32
    if (search->lists) {
        collect_leaf_candidates(search, leaf, slots, count);
        return;
    }
#endif
    const struct kd_leaves *leaves = &search->tree->leaves;
    const real *panel = (const real *)leaves->panels + leaf * PANEL * search->metric->n_features;
    for (; count > 0; count -= PANEL, slots += PANEL) {
        _Alignas(vec) real distances[PANEL][PANEL];
        compute_panel_distances(search->metric, search->points, slots, MIN(count, PANEL), panel,
                                distances[0], PANEL);
        int hits[PANEL], n_hits = 0;
        for (int i = 0; i < MIN(count, PANEL); i++) {
            hits[n_hits] = i;
            n_hits += get_mask_within(distances[i], search->radius[slots[i]]) != 0;
        }
        while (n_hits--) {
            int i = hits[n_hits];
            push_leaf(search, leaf, slots[i], distances[i]);
            search->radius[slots[i]] = get_max_distance(search->top_k + slots[i]);
        }
    }
}

/* Returns a mask of the node's children that may contain a neighbor of the query. */
INLINE uint32_t find_children_within_radius(const struct tree_search *search, int level,
                                            ptrdiff_t node, int slot)
{
    const struct kd_tree *tree = search->tree;
    ptrdiff_t n_features = search->metric->n_features;
    ptrdiff_t box = search->first_box[level - 1] + node * PANEL;
    const real *point = search->points + slot * n_features;
    real radius[PANEL];
    UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
        store(radius + lane, splat(search->radius[slot]));
    uint32_t children = find_boxes_within_radius(
        search->metric, point, point, (const real *)tree->low_panels + box * n_features,
        (const real *)tree->high_panels + box * n_features, radius);
    /* With k neighbors at distance 0, only a lower row index can enter the list. */
    if (search->radius[slot] == 0)
        for (int child = 0; child < PANEL; child++)
            if (tree->min_rows[box + child] > search->top_k[slot].rows[0])
                children &= ~(1u << child);
    return children & get_prefix_mask(search->n_nodes[level - 1] - node * PANEL);
}

/* Searches a subtree, except for the child that contains a query, which it has already visited. */
static void visit_node(struct tree_search *search, int level, ptrdiff_t node, const int32_t *slots,
                       int count)
{
    if (level == 0) {
        visit_leaf(search, node, slots, count);
        return;
    }
    int32_t (*child_slots)[QUERY_BATCH_SIZE] = search->child_slots[level], counts[PANEL] = {0};
    int shift = (level - 1) * PANEL_BITS;
    /* Visit the children in XOR order: those that share more leading index bits are nearer. */
    int first_child = search->leaf_indices[slots[count / 2]] >> shift & (PANEL - 1);
    uint32_t pending_children = 0;
    for (int i = 0; i < count; i++) {
        uint32_t children = find_children_within_radius(search, level, node, slots[i]);
        ptrdiff_t visited_child = (search->leaf_indices[slots[i]] >> shift) - node * PANEL;
        children &= ~((uint32_t)(0 <= visited_child && visited_child < PANEL)
                      << (visited_child & (PANEL - 1)));
        for (; children; children &= children - 1) {
            int child = __builtin_ctz(children);
            child_slots[child][counts[child]++] = slots[i];
            pending_children |= 1u << (child ^ first_child);
        }
    }
    for (; pending_children; pending_children &= pending_children - 1) {
        int child = __builtin_ctz(pending_children) ^ first_child;
        visit_node(search, level - 1, node * PANEL + child, child_slots[child], counts[child]);
    }
}

static void search_tree_batch(struct tree_search *search, int count)
{
    for (int level = 0; level == 0 || search->n_nodes[level - 1] > 1; level++)
        for (int start = 0, stop = 0; start < count; start = stop) {
            ptrdiff_t node = search->leaf_indices[start] >> level * PANEL_BITS;
            while (stop < count && search->leaf_indices[stop] >> level * PANEL_BITS == node)
                stop++;
            visit_node(search, level, node, search->slots + start, stop - start);
        }
}

/* With `lists`, the selection has at most QUERY_BATCH_SIZE queries. */
static int search_tree(const struct metric *metric, const struct neighbor_query *query,
                       const struct kd_tree *tree, const int32_t *leaf_indices,
                       const struct candidate_lists *lists)
{
    ptrdiff_t n_features = metric->n_features, max_count = MIN(query->count, QUERY_BATCH_SIZE);
    struct top_k *top_k = allocate_top_k(max_count, query->k);
    struct tree_search *search = aligned_alloc(_Alignof(struct tree_search), sizeof *search);
    real *points = malloc((max_count * n_features + 1) * sizeof(real));
    if (!top_k || !search || !points) {
        free(top_k), free(search), free(points);
        return 0;
    }
    search->metric = metric, search->tree = tree, search->lists = lists;
    search->points = points, search->top_k = top_k;
#if REAL_BITS == 32
    memset(search->filter.n_skips, 0, sizeof search->filter.n_skips);
#endif
    search->n_nodes[0] = tree->leaves.n_leaves, search->first_box[0] = 0;
    for (int level = 1; level < MAX_LEVELS; level++) {
        search->n_nodes[level] = (search->n_nodes[level - 1] + PANEL - 1) / PANEL;
        search->first_box[level] = search->first_box[level - 1] + search->n_nodes[level] * PANEL;
    }

    for (ptrdiff_t first = 0; first < query->count; first += QUERY_BATCH_SIZE) {
        const int32_t *query_indices = query->selection + first;
        int count = MIN(QUERY_BATCH_SIZE, query->count - first);
        for (int slot = 0; slot < count; slot++) {
            memcpy(search->points + slot * n_features,
                   get_row(query->rows, n_features, query_indices, slot),
                   n_features * sizeof(real));
            start_query(top_k + slot, query, query_indices[slot]);
            search->radius[slot] = get_search_radius(search, slot);
            search->leaf_indices[slot] = leaf_indices[query_indices[slot]];
            search->slots[slot] = slot;
        }
        search_tree_batch(search, count);
        for (int slot = 0; slot < count; slot++)
            if (lists)
                prune_candidates(lists, slot, search->radius[slot]);
            else
                finish_query(top_k + slot, query, query_indices[slot]);
    }
    free(top_k), free(search), free(points);
    return 1;
}

static void find_leaf_indices(const struct kd_leaves *leaves, const void *points, ptrdiff_t count,
                              ptrdiff_t n_features, int32_t *leaf_indices)
{
    /* Interleaving several descents hides their memory latency. */
    enum { INTERLEAVE = 8 };
    const real *split_values = leaves->split_values;
    for (ptrdiff_t first = 0; first < count; first += INTERLEAVE) {
        ptrdiff_t start[INTERLEAVE] = {0}, n_leaves[INTERLEAVE];
        ptrdiff_t n_points = MIN(INTERLEAVE, count - first);
        for (int i = 0; i < n_points; i++)
            n_leaves[i] = leaves->n_leaves;
        for (int is_descending = 1; is_descending;) {
            is_descending = 0;
            for (int i = 0; i < n_points; i++) {
                if (n_leaves[i] == 1)
                    continue;
                ptrdiff_t n_left = count_left_leaves(n_leaves[i]), split = start[i] + n_left;
                const real *point = get_row(points, n_features, NULL, first + i);
                ptrdiff_t right_mask =
                    -(ptrdiff_t)(point[leaves->split_features[split]] > split_values[split]);
                start[i] += n_left & right_mask;
                n_leaves[i] = n_left + ((n_leaves[i] - 2 * n_left) & right_mask);
                is_descending = 1;
            }
        }
        for (int i = 0; i < n_points; i++)
            leaf_indices[first + i] = start[i];
    }
}
