"""Nearest neighbor searches, and the vote among the neighbors.

A search writes the results for `query_indices` into `query`, which is `NeighborQuery.arrays`.
A struct of kernels.h is passed as a tuple of its arrays, whose dtypes and sizes are validated.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc

from buffers cimport (
    FLOAT32, FLOAT64, INT32, INT64, dtype_t, get_float_dtype, get_input_buffer, get_kernel_table,
    get_optional_buffer, get_output_buffer,
)
from metric cimport (
    HALF_SQUARED, PANEL, check_distance_status, count_panels, kd_leaves_t, metric_t,
    parse_kd_leaves, parse_kernel_spec,
)

import numpy as np


cdef extern from "neighbors/kernels.h":
    enum:
        EUCLIDEAN
        BATCH_SIZE "QUERY_BATCH_SIZE"
        DTW_BATCH_SIZE "DTW_QUERY_BATCH_SIZE"

    struct query_t "neighbor_query":
        const int32_t *selection
        Py_ssize_t count, k
        const void *rows
        const int64_t *excluded_rows
        void *distances
        int64_t *indices
        double max_distance

    struct kd_tree_t "kd_tree":
        kd_leaves_t leaves
        const void *low_panels
        const void *high_panels
        const int32_t *min_rows

    struct quantizer_t "quantizer":
        const void *center
        double scale
        const int32_t *order
        Py_ssize_t n_features

    Py_ssize_t get_code_length(Py_ssize_t n_features) nogil

    struct candidate_t "candidate":
        pass

    struct candidate_lists_t "candidate_lists":
        const int32_t *leaf_codes
        const int32_t *query_codes
        Py_ssize_t n_features, code_length, capacity
        candidate_t *candidates
        int32_t *counts

    struct kernels_t "neighbors_kernels":
        bint select_nearest(const query_t *, Py_ssize_t) nogil
        bint search_brute_force(const metric_t *, const query_t *, const void *, Py_ssize_t) nogil
        bint search_dtw(
            const metric_t *, const query_t *, const void *, const void *, Py_ssize_t, Py_ssize_t
        ) nogil
        void find_leaf_indices(
            const kd_leaves_t *, const void *, Py_ssize_t, Py_ssize_t, int32_t *
        ) nogil
        bint search_tree(
            const metric_t *, const query_t *, const kd_tree_t *, const int32_t *,
            const candidate_lists_t *
        ) nogil
        bint rank_candidates(
            const metric_t *, const query_t *, const void *, const candidate_lists_t *
        ) nogil
        bint project_rows(
            const quantizer_t *, const void *, Py_ssize_t, Py_ssize_t, float *, float *
        ) nogil
        bint quantize_rows(
            const quantizer_t *, const void *, const int32_t *, Py_ssize_t, bint, int32_t *
        ) nogil


cdef enum:
    MAX_VECTOR_BYTES = 64  # the quantized search loads a full vector from each row


QUERY_BATCH_SIZE = BATCH_SIZE
DTW_QUERY_BATCH_SIZE = DTW_BATCH_SIZE


cdef const kernels_t *get_kernels(dtype_t dtype) except NULL:
    return <const kernels_t *>get_kernel_table(dtype)


cdef int check_status(bint is_allocated) except -1 nogil:
    if not is_allocated:
        with gil:
            raise MemoryError("Cannot allocate the workspace of a neighbor search.")
    return 0


cdef inline int check_index(int64_t index, Py_ssize_t size) except -1 nogil:
    if not 0 <= index < size:
        with gil:
            raise IndexError(f"Index {index} is outside [0, {size}).")
    return 0


cdef const int32_t *parse_indices(array, Py_ssize_t count, Py_ssize_t size) except? NULL:
    """Return the data of `count` int32 indices into `size` items."""
    cdef const int32_t *indices = <const int32_t *>get_input_buffer(array, INT32, count)
    cdef Py_ssize_t i
    for i in range(count):
        check_index(indices[i], size)
    return indices


cdef query_t parse_query(arrays, query_indices, dtype_t dtype, Py_ssize_t n_features) except *:
    rows, excluded_rows, distances, indices, max_distance = arrays
    cdef Py_ssize_t n_queries = len(rows), count = len(query_indices), k = indices.shape[1]
    if k < 1:
        raise ValueError("indices must have at least one column.")
    return query_t(
        parse_indices(query_indices, count, n_queries),
        count,
        k,
        get_input_buffer(rows, dtype, n_queries * n_features),
        <const int64_t *>get_optional_buffer(excluded_rows, INT64, 2 * n_queries),
        get_output_buffer(distances, dtype, n_queries * k),
        <int64_t *>get_output_buffer(indices, INT64, n_queries * k),
        max_distance,
    )


cdef kd_tree_t parse_kd_tree(arrays, dtype_t dtype, Py_ssize_t n_features) except *:
    leaf_arrays, low_panels, high_panels, min_rows = arrays
    cdef kd_leaves_t leaves = parse_kd_leaves(leaf_arrays, dtype, n_features)
    cdef Py_ssize_t n_nodes = count_panels(leaves.n_leaves), n_boxes = n_nodes * PANEL
    while n_nodes > 1:
        n_nodes = count_panels(n_nodes)
        n_boxes += n_nodes * PANEL
    return kd_tree_t(
        leaves,
        get_input_buffer(low_panels, dtype, n_boxes * n_features),
        get_input_buffer(high_panels, dtype, n_boxes * n_features),
        <const int32_t *>get_input_buffer(min_rows, INT32, n_boxes),
    )


cdef const int32_t *parse_leaf_indices(
    array, Py_ssize_t n_queries, const query_t *query, const kd_tree_t *tree
) except? NULL:
    cdef const int32_t *leaf_indices = <const int32_t *>get_input_buffer(array, INT32, n_queries)
    cdef Py_ssize_t i
    for i in range(query.count):
        check_index(leaf_indices[query.selection[i]], tree.leaves.n_leaves)
    return leaf_indices


cdef quantizer_t parse_quantizer(fields, dtype_t dtype, Py_ssize_t n_features) except *:
    center, scale, order = fields
    cdef Py_ssize_t min_features = MAX_VECTOR_BYTES // center.itemsize
    if n_features < min_features:
        raise ValueError(f"n_features must be >= {min_features}; got {n_features}.")
    return quantizer_t(
        get_input_buffer(center, dtype, n_features),
        scale,
        parse_indices(order, n_features, n_features),
        n_features,
    )


cdef double get_code_distance(
    const metric_t *metric, const quantizer_t *quantizer, double distance
) noexcept:
    """Return half the squared distance between the scaled rows of a pair, or an upper bound."""
    cdef double scaled = distance * quantizer.scale
    if <int>metric.kind == <int>EUCLIDEAN:
        return scaled * scaled / 2
    return scaled * quantizer.scale if metric.kind == HALF_SQUARED else INFINITY


def select_nearest(query, query_indices):
    """Select the smallest values of query rows that are their own distances to all rows."""
    cdef dtype_t dtype = get_float_dtype(query[0])
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_rows = query[0].shape[1]
    cdef query_t c_query = parse_query(query, query_indices, dtype, n_rows)
    with nogil:
        check_status(kernels.select_nearest(&c_query, n_rows))


def search_brute_force(spec, rows, query, query_indices):
    """Compare each query with every row."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef query_t c_query = parse_query(query, query_indices, dtype, metric.n_features)
    cdef Py_ssize_t n_rows = len(rows)
    cdef const void *c_rows = get_input_buffer(rows, dtype, n_rows * metric.n_features)
    with nogil:
        check_status(kernels.search_brute_force(&metric, &c_query, c_rows, n_rows))
    check_distance_status()


def search_dtw(spec, rows, panels, Py_ssize_t start, Py_ssize_t stop, query, query_indices):
    """Merge the rows [start, stop) into the results for the rows before `start`."""
    if not 0 <= start < stop or start % PANEL:
        raise ValueError(f"start={start} must be a multiple of {PANEL} in [0, stop={stop}).")
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef Py_ssize_t n_features = metric.n_features
    cdef query_t c_query = parse_query(query, query_indices, dtype, n_features)
    cdef const void *c_rows = get_input_buffer(rows, dtype, stop * n_features)
    cdef const void *c_panels = get_input_buffer(
        panels, dtype, count_panels(stop) * PANEL * n_features
    )
    with nogil:
        check_status(kernels.search_dtw(&metric, &c_query, c_rows, c_panels, start, stop))
    check_distance_status()


def find_leaf_indices(leaves, points, leaf_indices):
    """Write the index of the leaf whose cell contains each point."""
    cdef dtype_t dtype = get_float_dtype(points)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_points = points.shape[0], n_features = points.shape[1]
    cdef kd_leaves_t c_leaves = parse_kd_leaves(leaves, dtype, n_features)
    cdef const void *c_points = get_input_buffer(points, dtype, n_points * n_features)
    cdef int32_t *out = <int32_t *>get_output_buffer(leaf_indices, INT32, n_points)
    with nogil:
        kernels.find_leaf_indices(&c_leaves, c_points, n_points, n_features, out)


def search_tree(spec, tree, leaf_indices, query, query_indices):
    """Search a tree over the rows. `query_indices` must be sorted by leaf index."""
    cdef dtype_t dtype = get_float_dtype(query[0])
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef query_t c_query = parse_query(query, query_indices, dtype, metric.n_features)
    cdef kd_tree_t c_tree = parse_kd_tree(tree, dtype, metric.n_features)
    cdef const int32_t *c_leaf_indices = parse_leaf_indices(
        leaf_indices, len(query[0]), &c_query, &c_tree
    )
    with nogil:
        check_status(kernels.search_tree(&metric, &c_query, &c_tree, c_leaf_indices, NULL))
    check_distance_status()


def project_rows(quantizer, rows, projections, norms):
    """Write the projection and the norm of each centered and scaled row."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_rows = rows.shape[0], n_features = rows.shape[1]
    cdef quantizer_t c_quantizer = parse_quantizer(quantizer, dtype, n_features)
    cdef Py_ssize_t width = projections.shape[1]
    if not 1 <= width <= n_features + 1:
        raise ValueError(f"projections must have 1 to {n_features + 1} columns; got {width}.")
    cdef const void *c_rows = get_input_buffer(rows, dtype, n_rows * n_features)
    cdef float *c_projections = <float *>get_output_buffer(projections, FLOAT32, n_rows * width)
    cdef float *c_norms = <float *>get_output_buffer(norms, FLOAT32, n_rows)
    with nogil:
        check_status(
            kernels.project_rows(&c_quantizer, c_rows, n_rows, width, c_projections, c_norms)
        )


def count_code_words(Py_ssize_t n_features):
    """Return the length of a row's code."""
    return get_code_length(n_features)


def quantize_rows(quantizer, rows, row_indices, panels):
    """Write the codes of `rows[row_indices]` to int32 panels."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_rows = rows.shape[0], n_features = rows.shape[1], count = len(row_indices)
    cdef quantizer_t c_quantizer = parse_quantizer(quantizer, dtype, n_features)
    cdef const void *c_rows = get_input_buffer(rows, dtype, n_rows * n_features)
    cdef const int32_t *c_row_indices = parse_indices(row_indices, count, n_rows)
    cdef int32_t *codes = <int32_t *>get_output_buffer(
        panels, INT32, count_panels(count) * PANEL * get_code_length(n_features)
    )
    with nogil:
        check_status(kernels.quantize_rows(&c_quantizer, c_rows, c_row_indices, count, True, codes))


def search_quantized(spec, index, projected_queries, Py_ssize_t capacity, query, query_indices):
    """Select candidates by their projections and codes, and rank them by exact distance.

    `query_indices` must be sorted by leaf index. Return those whose candidates exceed `capacity`;
    their results are undefined.
    """
    quantizer, rows, tree, codes = index
    projections, leaf_indices = projected_queries
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef const kernels_t *float32_kernels = get_kernels(FLOAT32)
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef Py_ssize_t n_features = metric.n_features, n_queries = len(query[0])
    cdef query_t batch = parse_query(query, query_indices, dtype, n_features), projected_batch
    cdef quantizer_t c_quantizer = parse_quantizer(quantizer, dtype, n_features)
    cdef metric_t projected_metric = metric
    projected_metric.kind, projected_metric.n_features = HALF_SQUARED, projections.shape[1]
    cdef kd_tree_t c_tree = parse_kd_tree(tree, FLOAT32, projected_metric.n_features)
    cdef const void *c_rows = get_input_buffer(rows, dtype, c_tree.leaves.n_rows * n_features)
    cdef const void *c_projections = get_input_buffer(
        projections, FLOAT32, n_queries * projected_metric.n_features
    )
    cdef const int32_t *c_leaf_indices = parse_leaf_indices(
        leaf_indices, n_queries, &batch, &c_tree
    )

    cdef double max_code_distance = get_code_distance(&metric, &c_quantizer, batch.max_distance)

    cdef Py_ssize_t n_remaining = batch.count, size = min(n_remaining, <Py_ssize_t>BATCH_SIZE)
    cdef Py_ssize_t code_length = get_code_length(n_features)
    query_codes = np.empty((size, code_length), np.int32)
    cdef int32_t *batch_codes = <int32_t *>get_output_buffer(query_codes, INT32, size * code_length)
    candidates = np.empty((size, capacity), np.int64)  # a struct candidate has 8 bytes
    counts = np.zeros(n_remaining, np.int32)
    cdef candidate_lists_t lists = candidate_lists_t(
        <const int32_t *>get_input_buffer(
            codes, INT32, c_tree.leaves.n_leaves * PANEL * code_length
        ),
        batch_codes,
        n_features,
        code_length,
        capacity,
        <candidate_t *>get_output_buffer(candidates, INT64, size * capacity),
        <int32_t *>get_output_buffer(counts, INT32, n_remaining),
    )
    with nogil:
        while n_remaining:
            batch.count = min(n_remaining, size)
            projected_batch = batch
            projected_batch.rows, projected_batch.max_distance = c_projections, max_code_distance
            check_status(kernels.quantize_rows(
                &c_quantizer, batch.rows, batch.selection, batch.count, False, batch_codes
            ))
            check_status(float32_kernels.search_tree(
                &projected_metric, &projected_batch, &c_tree, c_leaf_indices, &lists
            ))
            check_status(kernels.rank_candidates(&metric, &batch, c_rows, &lists))
            batch.selection += batch.count
            lists.counts += batch.count
            n_remaining -= batch.count
    check_distance_status()
    return query_indices[counts < 0]


cdef struct class_vote:
    double weight
    Py_ssize_t first_index


def predict_for_each_k(classes, weights, Py_ssize_t n_classes):
    """Return, for each row of neighbors' classes, the majority class of each prefix.

    Ties are broken by the first occurrence. `weights` is None for uniform weights.
    """
    cdef Py_ssize_t n_rows, k, row, i
    n_rows, k = shape = classes.shape
    cdef Py_ssize_t size = n_rows * k
    predictions = np.empty(shape, np.int64)
    cdef const int64_t *c_classes = <const int64_t *>get_input_buffer(classes, INT64, size)
    cdef const double *c_weights = <const double *>get_optional_buffer(weights, FLOAT64, size)
    cdef int64_t *c_predictions = <int64_t *>get_output_buffer(predictions, INT64, size)
    for i in range(size):
        check_index(c_classes[i], n_classes)
    cdef class_vote *votes = <class_vote *>malloc((n_classes + 1) * sizeof(class_vote))
    cdef int64_t best, current
    with nogil:
        check_status(votes != NULL)
        for row in range(n_rows if k else 0):
            for i in range((row + 1) * k - 1, row * k - 1, -1):
                votes[c_classes[i]].weight, votes[c_classes[i]].first_index = 0, i
            best = c_classes[row * k]
            for i in range(row * k, (row + 1) * k):
                current = c_classes[i]
                votes[current].weight += c_weights[i] if c_weights else 1
                if votes[current].weight > votes[best].weight or (
                    votes[current].weight == votes[best].weight
                    and votes[current].first_index < votes[best].first_index
                ):
                    best = current
                c_predictions[i] = best
    free(votes)
    return predictions
