"""Scattered reads of a file without the GIL, for samples of many short rows."""

from cpython.exc cimport PyErr_SetFromErrno
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t
from posix.unistd cimport pread

from buffers cimport INT64, UINT8, get_input_buffer, get_output_buffer


def read_runs(int descriptor, offsets, runs):
    """Fill each row of the uint8 matrix `runs` from the byte offset of the same index.

    `offsets` is int64. Return False if the file ends too early.
    """
    cdef Py_ssize_t n_runs, run_bytes, index = 0, position = 0, count = 1
    n_runs, run_bytes = runs.shape
    cdef const int64_t *offset_data = <const int64_t *>get_input_buffer(offsets, INT64, n_runs)
    cdef char *out = <char *>get_output_buffer(runs, UINT8, n_runs * run_bytes)
    with nogil:
        while run_bytes and index < n_runs:
            count = pread(descriptor, out, run_bytes - position, offset_data[index] + position)
            if count > 0:
                out += count
                position += count
                if position == run_bytes:
                    index, position = index + 1, 0
            elif count == 0:
                break
            elif errno != EINTR:
                with gil:
                    PyErr_SetFromErrno(OSError)
    return count != 0
