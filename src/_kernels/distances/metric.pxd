# Validated conversion of KernelSpec and KDLeaves to the structs of metric.h.

from cpython.exc cimport PyErr_CheckSignals, PyErr_Occurred
from libc.stdint cimport int32_t
from libc.string cimport strcmp

from buffers cimport FLOAT64, INT32, check_allocation, dtype_t, get_input_buffer, get_output_buffer


cdef extern from "distances/metric.h":
    enum:
        PANEL, FEATURE_BLOCK, N_METRIC_KINDS

    enum metric_kind:
        EUCLIDEAN, HALF_SQUARED, SBD  # the only kinds that Cython code names

    struct metric_properties:
        const char *name
        bint is_banded

    const metric_properties *METRIC_PROPERTIES

    struct metric_t "metric":
        metric_kind kind
        Py_ssize_t n_features
        Py_ssize_t n_points, n_channels
        double p
        const double *twiddles
        bint has_lengths
        Py_ssize_t radius
        double window, penalty
        int (*check_interrupted)(void *) except -1 nogil
        void *interrupt_context

    Py_ssize_t count_feature_blocks(const metric_t *)

    struct kd_leaves_t "kd_leaves":
        Py_ssize_t n_rows, n_leaves
        int32_t *order
        void *rows
        void *panels
        void *low
        void *high
        void *low_panels
        void *high_panels
        int32_t *split_features
        void *split_values


cdef inline Py_ssize_t count_panels(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + PANEL - 1) // PANEL


cdef inline metric_kind find_metric_kind(str name) except *:
    cdef bytes encoded_name = name.encode()
    cdef int kind
    for kind in range(N_METRIC_KINDS):
        if strcmp(encoded_name, METRIC_PROPERTIES[kind].name) == 0:
            return <metric_kind>kind
    raise ValueError(f"The kernel kind {name!r} is not in metrics.def.")


cdef inline int run_interrupt_check(void *function) except -1 with gil:
    """Run the signal handlers and `function`. An exception stays set until the kernel returns."""
    if PyErr_Occurred():
        return -1
    PyErr_CheckSignals()
    (<object>function)()
    return 0


cdef inline int check_distance_status() except -1:
    """Raise the exception that interrupted compute_panel_distances, or its allocation failure."""
    return -1 if PyErr_Occurred() else check_allocation()


cdef inline metric_t parse_kernel_spec(spec) except *:
    """Convert the result of `Metric.get_kernel_spec`, which the caller keeps alive."""
    cdef metric_t metric
    name, metric.n_features, metric.p, metric.radius = spec[:4]
    metric.window, metric.penalty, metric.n_channels, metric.has_lengths = spec[4:8]
    twiddles, function = spec[8:]
    metric.kind = find_metric_kind(name)
    metric.check_interrupted, metric.interrupt_context = run_interrupt_check, <void *>function
    if metric.n_channels < 1 or not 0 <= metric.window <= 1:
        raise ValueError(f"n_channels must be >= 1, and window in [0, 1]; got {spec}.")
    metric.n_points = (metric.n_features - metric.has_lengths) // metric.n_channels
    cdef bint is_banded = METRIC_PROPERTIES[<int>metric.kind].is_banded
    cdef Py_ssize_t min_radius = 1 if is_banded and not metric.has_lengths else 0
    if not min_radius <= metric.radius < metric.n_points:
        raise ValueError(f"radius must be in [{min_radius}, n_points); got {spec}.")
    cdef Py_ssize_t fft_size = metric.n_points - 2
    metric.twiddles = NULL
    if metric.kind == SBD:
        if fft_size < 4 or fft_size & (fft_size - 1):
            raise ValueError(f"The size of the FFT must be a power of two >= 4; got {fft_size}.")
        metric.twiddles = <const double *>get_input_buffer(twiddles, FLOAT64, 2 * fft_size)
    return metric


cdef inline kd_leaves_t parse_kd_leaves(arrays, dtype_t dtype, Py_ssize_t n_features) except *:
    """Convert the result of `KDLeaves.get_arrays`, whose arrays the caller keeps alive."""
    order, rows, panels, low, high, low_panels, high_panels, split_features, split_values = arrays
    cdef Py_ssize_t n_rows = len(order), n_leaves = count_panels(n_rows)
    cdef Py_ssize_t panel_size = n_features * PANEL
    return kd_leaves_t(
        n_rows,
        n_leaves,
        <int32_t *>get_output_buffer(order, INT32, n_rows),
        get_output_buffer(rows, dtype, n_rows * n_features),
        get_output_buffer(panels, dtype, n_leaves * panel_size),
        get_output_buffer(low, dtype, n_leaves * n_features),
        get_output_buffer(high, dtype, n_leaves * n_features),
        get_output_buffer(low_panels, dtype, count_panels(n_leaves) * panel_size),
        get_output_buffer(high_panels, dtype, count_panels(n_leaves) * panel_size),
        <int32_t *>get_output_buffer(split_features, INT32, n_leaves),
        get_output_buffer(split_values, dtype, n_leaves),
    )
