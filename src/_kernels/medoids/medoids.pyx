"""The kernels of k-medoids: the swap search, the assignment of rows, and the refinement.

kernels.h defines slots, positions and leaves. A block is a row of PANEL int32 positions.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from buffers cimport (
    CACHE_LINE_BYTES, FLOAT32, FLOAT64, INT32, INT64, UINT8, allocate_aligned, dtype_t,
    get_float_dtype, get_input_buffer, get_kernel_table, get_optional_buffer, get_output_buffer,
)
from metric cimport (
    PANEL, check_distance_status, count_panels, kd_leaves_t, metric_t, parse_kernel_spec,
)


cdef extern from "medoids/kernels.h":
    enum:
        WORKSPACE_BYTES_PER_SLOT

    struct state_t "swap_state":
        metric_t metric
        kd_leaves_t leaves
        const void *matrix
        Py_ssize_t row_stride, column_stride, n_columns
        const void *weights
        void *panel_workspace
        int32_t n_slots, n_medoids
        int32_t *medoids
        uint32_t *candidate_masks
        double *swap_deltas
        void *distance_bounds
        int32_t *nearest_slots
        int32_t *second_slots
        void *nearest_distances
        void *second_distances
        void *leaf_radii
        void *leaf_costs
        int32_t *cluster_sizes
        double *removal_costs
        double approximate_distortion

    struct swap_t "swap":
        double delta
        int32_t position, slot

    enum:
        SCREENED_ROWS

    struct quantizer_t "quantizer":
        double offset, scale

    struct labeled_rows_t "labeled_rows":
        const void *rows
        const void *distances
        const int32_t *labels
        const double *weights
        Py_ssize_t n_rows, n_features, n_clusters

    struct kernels_t "medoids_kernels":
        void build_state_leaves(state_t *, const void *) nogil
        void cache_distances(const state_t *, void *) nogil
        void clear_slots(state_t *) nogil
        swap_t find_best_swap(const state_t *, const int32_t *, int32_t, int32_t, void *) nogil
        double apply_swap(state_t *, int32_t, int32_t) nogil
        int32_t draw_by_cost(const state_t *, double) nogil
        double compute_distortion(const state_t *, double *) nogil
        void label_leaf(const state_t *, Py_ssize_t, int32_t *, int64_t *, void *) nogil
        void assign_rows(
            const metric_t *, const void *, Py_ssize_t, const void *, Py_ssize_t, void *,
            int32_t **, void **
        ) nogil
        void assign_screened_rows(
            const metric_t *, quantizer_t, const void *, Py_ssize_t, const void *, Py_ssize_t,
            void *, int32_t **, void **
        ) nogil
        void sum_weiszfeld_terms(labeled_rows_t, double, double, double, double *) nogil
        void compute_target_scores(labeled_rows_t, const void *, double, double *) nogil
        void sum_candidate_costs(
            const metric_t *, labeled_rows_t, const void *, double, void *, int32_t *, double *
        ) nogil


include "random_generator.pxi"
include "swap_state.pxi"
include "local_search.pxi"
include "assignment.pxi"
include "refinement.pxi"
