"""The steps of the WER dissimilarity for one scale. kernels.h defines the arrays.

`moduli` is the pair of the rows and their float64 moments, of shape (n_rows, 3).
"""

from libc.stdint cimport int64_t

from buffers cimport (
    FLOAT64, INT64, allocate_aligned, dtype_t, get_float_dtype, get_input_buffer, get_kernel_table,
    get_output_buffer,
)

import numpy as np


cdef extern from "scalograms/kernels.h":
    enum:
        POINT_BLOCK, PRODUCT_BLOCK

    struct interpolation_t "interpolation":
        Py_ssize_t n_blocks, n_taps, grid_size
        const int64_t *starts
        const void *weights

    struct row_moments_t "row_moments":
        pass

    struct moduli_t "moduli":
        Py_ssize_t n_rows, width
        void *rows
        row_moments_t *moments

    struct kernels_t "scalograms_kernels":
        void interpolate_moduli(const interpolation_t *, const void *, const moduli_t *) nogil
        void normalize_moduli(const moduli_t *, Py_ssize_t, double) nogil
        void accumulate_scale(
            const moduli_t *, const moduli_t *, Py_ssize_t, Py_ssize_t, double *, double *
        ) nogil


cdef enum:
    N_MOMENTS = 3

POINT_BLOCK_SIZE = POINT_BLOCK
PRODUCT_BLOCK_ROWS = PRODUCT_BLOCK


cdef const kernels_t *get_kernels(dtype_t dtype) except NULL:
    return <const kernels_t *>get_kernel_table(dtype)


cdef moduli_t parse_moduli(moduli, dtype_t dtype) except *:
    rows, moments = moduli
    cdef Py_ssize_t n_rows, width
    n_rows, width = rows.shape
    if width % POINT_BLOCK:
        raise ValueError(f"The width must be a multiple of {POINT_BLOCK}; got {width}.")
    return moduli_t(
        n_rows,
        width,
        get_output_buffer(rows, dtype, n_rows * width),
        <row_moments_t *>get_output_buffer(moments, FLOAT64, n_rows * N_MOMENTS),
    )


def allocate_moduli(Py_ssize_t n_rows, Py_ssize_t n_points, dtype):
    """Return uninitialized `moduli` for curves of `n_points`."""
    cdef Py_ssize_t width = (n_points + POINT_BLOCK - 1) // POINT_BLOCK * POINT_BLOCK
    return allocate_aligned((n_rows, width), dtype), np.empty((n_rows, N_MOMENTS))


def interpolate_moduli(starts, weights, grids, moduli):
    """Interpolate `grids`, whose rows are pairs of real and imaginary parts, into `moduli`."""
    cdef dtype_t dtype = get_float_dtype(grids)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef moduli_t out = parse_moduli(moduli, dtype)
    cdef Py_ssize_t n_blocks = out.width // POINT_BLOCK, n_taps = weights.shape[1], block
    cdef interpolation_t interpolation = interpolation_t(
        n_blocks,
        n_taps,
        grids.shape[1] // 2,
        <const int64_t *>get_input_buffer(starts, INT64, n_blocks),
        get_input_buffer(weights, dtype, out.width * n_taps),
    )
    cdef Py_ssize_t n_values = out.n_rows * 2 * interpolation.grid_size
    cdef const void *values = get_input_buffer(grids, dtype, n_values)
    for block in range(n_blocks):
        if not 0 <= interpolation.starts[block] <= interpolation.grid_size - n_taps:
            raise ValueError(f"The taps of block {block} are outside the grid.")
    with nogil:
        kernels.interpolate_moduli(&interpolation, values, &out)


def normalize_moduli(moduli, Py_ssize_t n_points, double scale):
    """Scale and center the rows in place, and set their moments."""
    cdef dtype_t dtype = get_float_dtype(moduli[0])
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef moduli_t rows = parse_moduli(moduli, dtype)
    if not 1 <= n_points <= rows.width:
        raise ValueError(f"n_points must be in [1, {rows.width}]; got {n_points}.")
    with nogil:
        kernels.normalize_moduli(&rows, n_points, scale)


def accumulate_scale(x_moduli, y_moduli, sums, weights, Py_ssize_t start, Py_ssize_t stop):
    """Add one scale to the rows [start, stop) of the float64 matrices `sums` and `weights`."""
    cdef dtype_t dtype = get_float_dtype(x_moduli[0])
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef moduli_t x = parse_moduli(x_moduli, dtype), y = parse_moduli(y_moduli, dtype)
    if x.width != y.width or not 0 <= start <= stop <= x.n_rows:
        raise ValueError(f"The widths differ, or [{start}, {stop}) is outside [0, {x.n_rows}).")
    cdef double *sum_data = <double *>get_output_buffer(sums, FLOAT64, x.n_rows * y.n_rows)
    cdef double *weight_data = <double *>get_output_buffer(weights, FLOAT64, x.n_rows * y.n_rows)
    with nogil:
        kernels.accumulate_scale(&x, &y, start, stop, sum_data, weight_data)
