# The assignment of rows to their nearest centers.

SCREENED_BATCH_ROWS = SCREENED_ROWS


def assign_rows(spec, rows, centers, labels, distances, quantizer=None):
    """Set `labels[0]` (int32) and `distances[0]` to each row's nearest center.

    Ties go to the lowest index. If the outputs have a second row, it gets the second nearest.
    `quantizer` is the `(offset, scale)` of the 16-bit codes that bound plain DTW, or None.
    """
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef Py_ssize_t order, n_rows = len(rows), n_centers = len(centers)
    if not 1 <= len(labels) <= 2:
        raise ValueError(f"labels must have 1 or 2 rows; got {len(labels)}.")
    panel = allocate_aligned((metric.n_features, PANEL), rows.dtype)
    cdef const void *row_data = get_input_buffer(rows, dtype, n_rows * metric.n_features)
    cdef const void *center_data = get_input_buffer(centers, dtype, n_centers * metric.n_features)
    cdef void *panel_data = get_output_buffer(panel, dtype, PANEL * metric.n_features)
    cdef int32_t *label_data[2]
    cdef void *distance_data[2]
    label_data[1] = NULL
    for order in range(len(labels)):
        label_data[order] = <int32_t *>get_output_buffer(labels[order], INT32, n_rows)
        distance_data[order] = get_output_buffer(distances[order], dtype, n_rows)
    cdef quantizer_t codes
    if quantizer is None:
        with nogil:
            kernels.assign_rows(
                &metric, row_data, n_rows, center_data, n_centers, panel_data, label_data,
                distance_data,
            )
    elif spec.kind != "dtw" or metric.n_points != metric.n_features or metric.has_lengths:
        raise ValueError("quantizer requires DTW of one channel and of equal lengths.")
    else:
        codes.offset, codes.scale = quantizer
        with nogil:
            kernels.assign_screened_rows(
                &metric, codes, row_data, n_rows, center_data, n_centers, panel_data, label_data,
                distance_data,
            )
    check_distance_status()
