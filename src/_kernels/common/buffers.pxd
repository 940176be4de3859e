# The boundary between Python and C: validated pointers into arrays, and the kernel table.
# The caller keeps an array alive for as long as it uses the pointer.

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release,
    PyObject_GetBuffer,
)


cdef extern from "common/dispatch.h":
    const char *get_instruction_set(int index)
    const void *find_kernel_table(int itemsize)
    bint allocation_failed


cdef enum:
    CACHE_LINE_BYTES = 64

cdef enum dtype_t:
    UNSUPPORTED_DTYPE, FLOAT32, FLOAT64, INT32, INT64, UINT8


cdef inline str get_dtype_name(dtype_t dtype):
    return ("an unsupported dtype", "float32", "float64", "int32", "int64", "uint8")[<int>dtype]


cdef inline dtype_t parse_buffer_format(const Py_buffer *view) noexcept:
    cdef const char *code = view.format
    if code[0] in b"@=<":  # every supported target is little-endian
        code += 1
    if code[0] == b"f":
        return FLOAT32
    if code[0] == b"d":
        return FLOAT64
    if code[0] in b"ilq":
        return INT32 if view.itemsize == 4 else INT64
    if code[0] in b"B?":
        return UINT8
    return UNSUPPORTED_DTYPE


cdef inline dtype_t get_float_dtype(array) except UNSUPPORTED_DTYPE:
    """Return FLOAT32 or FLOAT64 for an array of any layout, or raise TypeError."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef dtype_t dtype = parse_buffer_format(&view)
    PyBuffer_Release(&view)
    if dtype != FLOAT32 and dtype != FLOAT64:
        raise TypeError(f"Expected an array of float32 or float64; got {get_dtype_name(dtype)}.")
    return dtype


cdef inline void *get_buffer(array, dtype_t dtype, Py_ssize_t size, int flags) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, flags | PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef void *pointer = view.buf
    cdef dtype_t actual_dtype = parse_buffer_format(&view)
    cdef Py_ssize_t actual_size = view.len // view.itemsize if view.itemsize else 0
    PyBuffer_Release(&view)
    if actual_dtype != dtype:
        raise TypeError(
            f"Expected an array of {get_dtype_name(dtype)}; got {get_dtype_name(actual_dtype)}."
        )
    if actual_size < size:
        raise ValueError(f"Expected an array of at least {size} values; got {actual_size}.")
    return pointer


cdef inline const void *get_input_buffer(array, dtype_t dtype, Py_ssize_t size) except? NULL:
    """Return the data of a C-contiguous array of at least `size` values of `dtype`."""
    return get_buffer(array, dtype, size, 0)


cdef inline const void *get_optional_buffer(array, dtype_t dtype, Py_ssize_t size) except? NULL:
    """Return NULL for None, and otherwise `get_input_buffer`."""
    if array is None:
        return NULL
    return get_input_buffer(array, dtype, size)


cdef inline void *get_output_buffer(array, dtype_t dtype, Py_ssize_t size) except? NULL:
    """Return the data of a writable, C-contiguous array of at least `size` values of `dtype`."""
    return get_buffer(array, dtype, size, PyBUF_WRITABLE)


cdef inline object allocate_aligned(shape, dtype):
    """Return an uninitialized array aligned to a cache line. A load across two costs double."""
    import numpy as np

    cdef Py_ssize_t n_bytes = dtype.itemsize
    for length in shape:
        n_bytes *= length
    memory = np.empty(n_bytes + CACHE_LINE_BYTES, np.uint8)
    cdef size_t address = <size_t>get_output_buffer(memory, UINT8, n_bytes)
    return np.ndarray(shape, dtype, memory, -address % <size_t>CACHE_LINE_BYTES)


cdef inline list list_instruction_sets():
    names = []
    while get_instruction_set(len(names)):
        names.append(get_instruction_set(len(names)).decode("ascii"))
    return names


cdef inline const void *get_kernel_table(dtype_t dtype) except NULL:
    """Return this extension's kernel table for FLOAT32 or FLOAT64."""
    cdef const void *table = find_kernel_table(4 if dtype == FLOAT32 else 8)
    if not table:
        raise ValueError(
            f"WAVEMEDOIDS_ISA must be one of {list_instruction_sets()} on this processor."
        )
    return table


cdef inline int check_allocation() except -1:
    """Raise MemoryError if an inner kernel on this thread failed to allocate its workspace."""
    global allocation_failed
    if allocation_failed:
        allocation_failed = False
        raise MemoryError("Cannot allocate the workspace of a distance kernel.")
    return 0
