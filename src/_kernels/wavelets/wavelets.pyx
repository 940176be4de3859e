"""Wavelet energies and approximation coefficients of the rows of a matrix.

Each input row is contiguous, but the rows may have any stride. All other arrays are C-contiguous,
and all floats of one call have the same dtype. The `compute_*` functions write a row of `features`
and a uint8 `ROW_*` state for each input row.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint8_t

from buffers cimport (
    INT64, UINT8, dtype_t, get_float_dtype, get_input_buffer, get_kernel_table, get_output_buffer,
)


cdef extern from "wavelets/kernels.h":
    enum:
        C_MAX_TAPS "MAX_TAPS"
        C_MAX_FEATURES "MAX_FEATURES"
        C_MAX_LANES "MAX_LANES"
        C_MAX_DFT_POINTS "MAX_DFT_POINTS"
        C_DFT_FREQUENCY_MULTIPLE "DFT_FREQUENCY_MULTIPLE"
        C_ROW_OK "ROW_OK"
        C_ROW_CONSTANT "ROW_CONSTANT"
        C_ROW_NEEDS_RESCALING "ROW_NEEDS_RESCALING"

    enum energy_kind:
        ENERGY, NORM, RELATIVE_ENERGY, FLOORED_ENERGY

    struct row_batch:
        const void *values
        Py_ssize_t n_rows, n_points, stride

    struct feature_output:
        void *features
        Py_ssize_t n_features
        uint8_t *states

    struct filter_bank:
        const void *taps
        int n_taps, is_decimated

    struct weight_windows:
        const void *weights
        const int64_t *starts
        Py_ssize_t width

    struct spectrum_gains:
        const void *low_pass
        const void *by_scale
        Py_ssize_t width
        int n_folds

    struct dft_weights:
        const void *basis
        const void *gains
        Py_ssize_t n_frequencies

    struct wavelets_kernels:
        int compute_energies(row_batch, filter_bank, energy_kind, feature_output) nogil
        int compute_spectral_energies(row_batch, spectrum_gains, energy_kind, feature_output) nogil
        int compute_dft_energies(row_batch, dft_weights, energy_kind, feature_output) nogil
        int compute_approximations(row_batch, weight_windows, Py_ssize_t, int, feature_output) nogil
        void subtract_first_sample(row_batch, void *) nogil
        void transpose_rows(row_batch, void *) nogil


MAX_TAPS = C_MAX_TAPS
MAX_FEATURES = C_MAX_FEATURES
MAX_LANES = C_MAX_LANES
MAX_DFT_POINTS = C_MAX_DFT_POINTS
DFT_FREQUENCY_MULTIPLE = C_DFT_FREQUENCY_MULTIPLE
ROW_OK = C_ROW_OK
ROW_CONSTANT = C_ROW_CONSTANT
ROW_NEEDS_RESCALING = C_ROW_NEEDS_RESCALING

cdef dict ENERGY_KINDS = {
    "energy": ENERGY, "norm": NORM, "relative": RELATIVE_ENERGY, "log": FLOORED_ENERGY
}


cdef const wavelets_kernels *get_kernels(dtype_t dtype) except NULL:
    return <const wavelets_kernels *>get_kernel_table(dtype)


cdef row_batch parse_rows(rows) except *:
    cdef Py_buffer view
    PyObject_GetBuffer(rows, &view, PyBUF_STRIDES)
    try:
        if view.ndim != 2 or view.shape[1] < 2:
            raise ValueError("rows must be a matrix with at least 2 columns.")
        if view.strides[1] != view.itemsize or view.strides[0] % view.itemsize:
            raise ValueError("Each row must be contiguous and aligned.")
        return row_batch(view.buf, view.shape[0], view.shape[1], view.strides[0] // view.itemsize)
    finally:
        PyBuffer_Release(&view)


cdef feature_output parse_output(features, states, dtype_t dtype, Py_ssize_t n_rows) except *:
    cdef Py_ssize_t n_features = features.shape[1]
    if not 1 <= n_features <= C_MAX_FEATURES:
        raise ValueError(f"features must have 1 to {MAX_FEATURES} columns; got {n_features}.")
    return feature_output(
        get_output_buffer(features, dtype, n_rows * n_features),
        n_features,
        <uint8_t *>get_output_buffer(states, UINT8, n_rows),
    )


cdef int check_status(int status, row_batch batch) except -1:
    if status != 0:
        raise MemoryError(f"Cannot allocate the workspace for a row of {batch.n_points:,} points.")
    return 0


def compute_energies(rows, filters, bint is_decimated, str kind, features, states):
    """Compute DWT or MODWT energies. `filters` stacks the low-pass and the high-pass filter.

    With `kind="log"`, the caller takes the logarithm.
    """
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const wavelets_kernels *kernels = get_kernels(dtype)
    cdef row_batch batch = parse_rows(rows)
    cdef feature_output output = parse_output(features, states, dtype, batch.n_rows)
    cdef energy_kind c_kind = ENERGY_KINDS[kind]
    cdef int n_taps = filters.shape[1]
    if not 2 <= n_taps <= C_MAX_TAPS or n_taps % 2:
        raise ValueError(f"n_taps must be even and in [2, {MAX_TAPS}]; got {n_taps}.")
    if output.n_features != (<object>(batch.n_points - 1)).bit_length():
        raise ValueError("features must have ceil(log2(n_points)) columns.")
    cdef filter_bank bank = filter_bank(
        get_input_buffer(filters, dtype, 2 * n_taps), n_taps, is_decimated
    )
    with nogil:
        status = kernels.compute_energies(batch, bank, c_kind, output)
    check_status(status, batch)


def compute_spectral_energies(spectra, scale_gains, low_pass_gains, str kind, features, states):
    """Compute energies as `abs(spectra)**2 @ scale_gains.T`, without the DC term.

    `spectra` is a real view of complex rows. With `kind="log"`, the caller takes the logarithm.
    Scales beyond the rows of `scale_gains` are computed by folding; see `struct spectrum_gains`.
    """
    cdef dtype_t dtype = get_float_dtype(spectra)
    cdef const wavelets_kernels *kernels = get_kernels(dtype)
    cdef row_batch batch = parse_rows(spectra)
    cdef feature_output output = parse_output(features, states, dtype, batch.n_rows)
    cdef energy_kind c_kind = ENERGY_KINDS[kind]
    cdef Py_ssize_t nyquist = batch.n_points // 2 - 1, n_low_pass_gains = 0
    cdef Py_ssize_t n_unfolded = scale_gains.shape[0], width = scale_gains.shape[1]
    if not 1 <= n_unfolded <= output.n_features:
        raise ValueError(f"scale_gains must have 1 to {output.n_features} rows; got {n_unfolded}.")
    for _ in range(output.n_features - n_unfolded):
        n_low_pass_gains += nyquist + 1
        nyquist //= 2
    if width != (nyquist // C_MAX_LANES + 1) * C_MAX_LANES:
        raise ValueError(f"scale_gains has {width} columns for {nyquist + 1} frequencies.")
    cdef spectrum_gains gains = spectrum_gains(
        get_input_buffer(low_pass_gains, dtype, n_low_pass_gains),
        get_input_buffer(scale_gains, dtype, n_unfolded * width),
        width,
        output.n_features - n_unfolded,
    )
    with nogil:
        status = kernels.compute_spectral_energies(batch, gains, c_kind, output)
    check_status(status, batch)


def compute_dft_energies(rows, basis, gains, str kind, features, states):
    """Compute the energies of short rows from their DFT; see `struct dft_weights`.

    With `kind="log"`, the caller takes the logarithm.
    """
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const wavelets_kernels *kernels = get_kernels(dtype)
    cdef row_batch batch = parse_rows(rows)
    cdef feature_output output = parse_output(features, states, dtype, batch.n_rows)
    cdef energy_kind c_kind = ENERGY_KINDS[kind]
    cdef Py_ssize_t n_frequencies = gains.shape[1]
    if batch.n_points > C_MAX_DFT_POINTS:
        raise ValueError(f"n_points must be <= {MAX_DFT_POINTS}; got {batch.n_points}.")
    if n_frequencies % C_DFT_FREQUENCY_MULTIPLE:
        raise ValueError(f"gains must have a multiple of {DFT_FREQUENCY_MULTIPLE} columns.")
    cdef dft_weights weights = dft_weights(
        get_input_buffer(basis, dtype, (batch.n_points // 2 + 1) * n_frequencies * 2),
        get_input_buffer(gains, dtype, output.n_features * n_frequencies),
        n_frequencies,
    )
    with nogil:
        status = kernels.compute_dft_energies(batch, weights, c_kind, output)
    check_status(status, batch)


def compute_approximations(
    rows, weights, starts, Py_ssize_t period, features, states, bint is_relative=False
):
    """Average each row over its periods, apply `weights[j]` from `starts[j]`, and z-normalize.

    With `is_relative`, divide by the row's mean absolute value instead. Each row of `weights` must
    then sum to 1.
    """
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const wavelets_kernels *kernels = get_kernels(dtype)
    cdef row_batch batch = parse_rows(rows)
    cdef feature_output output = parse_output(features, states, dtype, batch.n_rows)
    cdef Py_ssize_t j, width = weights.shape[1]
    cdef weight_windows windows = weight_windows(
        get_input_buffer(weights, dtype, output.n_features * width),
        <const int64_t *>get_input_buffer(starts, INT64, output.n_features),
        width,
    )
    if not 1 <= period <= batch.n_points:
        raise ValueError(f"period must be in [1, {batch.n_points}]; got {period}.")
    for j in range(output.n_features):
        if not 0 <= windows.starts[j] <= period - width:
            raise ValueError(f"starts[{j}] must be in [0, {period - width}].")
    with nogil:
        status = kernels.compute_approximations(batch, windows, period, is_relative, output)
    check_status(status, batch)


def subtract_first_sample(rows, out):
    """Compute `out[i] = rows[i] - rows[i, 0]`."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const wavelets_kernels *kernels = get_kernels(dtype)
    cdef row_batch batch = parse_rows(rows)
    cdef void *c_out = get_output_buffer(out, dtype, batch.n_rows * batch.n_points)
    with nogil:
        kernels.subtract_first_sample(batch, c_out)


def transpose_rows(rows, out):
    """Compute `out[:] = rows.T`."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const wavelets_kernels *kernels = get_kernels(dtype)
    cdef row_batch batch = parse_rows(rows)
    cdef void *c_out = get_output_buffer(out, dtype, batch.n_rows * batch.n_points)
    with nogil:
        kernels.transpose_rows(batch, c_out)
