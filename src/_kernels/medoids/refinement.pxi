# The refinement's passes over rows with int32 `labels`. kernels.h defines their sums.


cdef labeled_rows_t parse_labeled_rows(
    rows, labels, Py_ssize_t n_clusters, distances=None, weights=None
) except *:
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef labeled_rows_t data
    data.n_rows, data.n_features = rows.shape
    if data.n_rows > INT32_MAX:
        raise ValueError(f"rows must have at most {INT32_MAX} rows; got {data.n_rows}.")
    data.n_clusters = n_clusters
    data.rows = get_input_buffer(rows, dtype, data.n_rows * data.n_features)
    data.labels = get_label_buffer(labels, data.n_rows, n_clusters)
    data.distances = get_optional_buffer(distances, dtype, data.n_rows)
    data.weights = <const double *>get_optional_buffer(weights, FLOAT64, data.n_rows)
    return data


cdef const int32_t *get_label_buffer(labels, Py_ssize_t size, uint32_t n_clusters) except? NULL:
    cdef const int32_t *label_data = <const int32_t *>get_input_buffer(labels, INT32, size)
    cdef bint is_invalid = False
    cdef Py_ssize_t i
    for i in range(size):
        is_invalid |= <uint32_t>label_data[i] >= n_clusters
    if is_invalid:
        raise ValueError(f"labels must be in [0, {n_clusters}).")
    return label_data


def sum_weiszfeld_terms(
    rows, labels, distances not None, weights, Py_ssize_t n_clusters, double min_distance,
    double row_offset, double weight_offset,
):
    """Return each cluster's sum of weighted rows, and in a last column the sum of the weights."""
    cdef labeled_rows_t data = parse_labeled_rows(rows, labels, n_clusters, distances, weights)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(get_float_dtype(rows))
    sums = np.zeros((n_clusters, data.n_features + 1))
    cdef double *sum_data = <double *>get_output_buffer(sums, FLOAT64, sums.size)
    with nogil:
        kernels.sum_weiszfeld_terms(data, min_distance, row_offset, weight_offset, sum_data)
    return sums


def compute_target_scores(rows, labels, targets, double scale):
    """Return the squared Euclidean norms of `scale * (rows - targets[labels])`, in float64."""
    cdef labeled_rows_t data = parse_labeled_rows(rows, labels, len(targets))
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef const void *target_data = get_input_buffer(
        targets, dtype, data.n_clusters * data.n_features
    )
    scores = np.empty(data.n_rows)
    cdef double *score_data = <double *>get_output_buffer(scores, FLOAT64, data.n_rows)
    with nogil:
        kernels.compute_target_scores(data, target_data, scale, score_data)
    return scores


def insert_lowest_scores(lowest_scores, lowest_indices, labels, scores, indices):
    """Insert each `(score, index)` into row `label` of the two matrices, whose rows ascend.

    Scores are float64, and indices int64. Infinite scores are ignored.
    """
    cdef Py_ssize_t n_clusters, width, i, column, first, n_rows = len(labels)
    n_clusters, width = lowest_scores.shape
    cdef Py_ssize_t size = n_clusters * width
    cdef double *out_scores = <double *>get_output_buffer(lowest_scores, FLOAT64, size)
    cdef int64_t *out_indices = <int64_t *>get_output_buffer(lowest_indices, INT64, size)
    cdef const int32_t *label_data = get_label_buffer(labels, n_rows, n_clusters)
    cdef const double *score_data = <const double *>get_input_buffer(scores, FLOAT64, n_rows)
    cdef const int64_t *index_data = <const int64_t *>get_input_buffer(indices, INT64, n_rows)
    cdef double score
    with nogil:
        for i in range(n_rows):
            score, first = score_data[i], label_data[i] * width
            column = first + width
            while column > first and score <= out_scores[column - 1] and score < INFINITY:
                if score == out_scores[column - 1] and index_data[i] > out_indices[column - 1]:
                    break
                if column < first + width:
                    out_scores[column] = out_scores[column - 1]
                    out_indices[column] = out_indices[column - 1]
                column -= 1
            if column < first + width:
                out_scores[column], out_indices[column] = score, index_data[i]


def sum_candidate_costs(
    spec, rows, labels, caps not None, weights, candidates, double rounding_offset
):
    """Return the cost of each cluster's rows under each of its PANEL `candidates`.

    A row's distance counts up to its entry in `caps`.
    """
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef labeled_rows_t data = parse_labeled_rows(rows, labels, len(candidates), caps, weights)
    if data.n_features != metric.n_features:
        raise ValueError(f"rows must have {metric.n_features} columns; got {data.n_features}.")
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef Py_ssize_t panel_size = PANEL * data.n_features
    panel, sums = allocate_aligned((panel_size,), rows.dtype), np.zeros((data.n_clusters, PANEL))
    indices = np.zeros(data.n_rows + data.n_clusters, np.int32)
    cdef const void *candidate_data = get_input_buffer(
        candidates, dtype, data.n_clusters * panel_size
    )
    cdef void *panel_data = get_output_buffer(panel, dtype, panel_size)
    cdef int32_t *index_data = <int32_t *>get_output_buffer(indices, INT32, len(indices))
    cdef double *sum_data = <double *>get_output_buffer(sums, FLOAT64, sums.size)
    with nogil:
        kernels.sum_candidate_costs(
            &metric, data, candidate_data, rounding_offset, panel_data, index_data, sum_data
        )
    check_distance_status()
    return sums
