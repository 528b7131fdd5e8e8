# cython: cdivision=True
"""Single-precision Fourier transforms of many signals, one in each lane of a vector."""

cimport numpy as cnp

from csm.native.core.isa cimport CSM_LARGEST_RADIX, FourierJob, microkernels
from csm.ops.sharing cimport share

from functools import lru_cache

import numpy as np

cnp.import_array()

cdef enum:
    LONGEST = 8192  # beyond which a vector of signals does not stay in the cache


cdef struct Job:
    FourierJob shared
    # Signals lie in groups of `count`. Steps are in floats.
    Py_ssize_t count, in_group_step, out_group_step


def suits(Py_ssize_t length, bint is_real):
    """Whether `transform` takes signals of that length."""
    cdef int factor
    if not 0 < length <= LONGEST or (is_real and length % 2):
        return False
    for factor in range(2, CSM_LARGEST_RADIX + 1):
        while length % factor == 0:
            length //= factor
    return length == 1


@lru_cache(maxsize=16)
def _roots(Py_ssize_t length):
    angles = -2 * np.pi / length * np.arange(length + 1)
    roots = np.exp(1j * angles).astype(np.complex64)
    parts = roots.view(np.float32)
    parts[abs(parts) < 1e-12] = 0
    return roots


def transform(context, x, int axis, Py_ssize_t length, bint is_real, bint is_inverse):
    """Along `axis`, counted from the front. It must be the last if the signal `is_real`."""
    cdef Py_ssize_t spectrum = length // 2 + 1 if is_real else length
    cdef Py_ssize_t taken = spectrum if is_inverse else length
    cdef bint is_last = axis == x.ndim - 1
    if not suits(length, is_real) or x.shape[axis] < taken or (is_real and not is_last):
        raise ValueError("these signals are for NumPy")
    source_type = np.float32 if is_real and not is_inverse else np.complex64
    cdef cnp.ndarray source = np.ascontiguousarray(x, source_type), roots = _roots(length)
    shape = (*x.shape[:axis], length if is_inverse else spectrum, *x.shape[axis + 1 :])
    cdef cnp.ndarray out = np.empty(shape, np.float32 if is_real and is_inverse else np.complex64)
    cdef Py_ssize_t groups = cnp.PyArray_MultiplyList(source.shape, axis)
    cdef Py_ssize_t inner = cnp.PyArray_MultiplyList(source.shape + axis + 1, x.ndim - axis - 1)
    cdef Job job
    job.in_group_step = source.shape[axis] * inner * source.itemsize // 4
    job.out_group_step = out.shape[axis] * inner * out.itemsize // 4
    job.shared = FourierJob(
        length, 0, is_real, is_inverse, <float*>source.data, <float*>out.data, 2, 2, 2 * inner,
        <float*>roots.data, NULL,
    )
    job.count = inner
    if inner == 1:
        job.shared.in_step, job.shared.out_step = job.in_group_step, job.out_group_step
        job.count, groups = groups, 1
    cdef Py_ssize_t lanes = microkernels().lanes, vectors = groups * _vectors(job.count)
    scratch_bytes = 4 * (spectrum + 1) * lanes * sizeof(float)
    share(context, _run, &job, vectors, 8.0 * vectors * lanes * spectrum, scratch_bytes)
    return out


cdef inline Py_ssize_t _vectors(Py_ssize_t count) noexcept nogil:
    return (count + microkernels().lanes - 1) // microkernels().lanes


cdef bint _run(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef Py_ssize_t vector, group, signal, lanes = microkernels().lanes
    cdef FourierJob each
    for vector in range(first, end):
        group, signal = vector // _vectors(job.count), vector % _vectors(job.count) * lanes
        each = job.shared
        each.source += group * job.in_group_step + signal * each.in_step
        each.out += group * job.out_group_step + signal * each.out_step
        each.count, each.scratch = min(lanes, job.count - signal), <float*>scratch
        microkernels().fourier(&each)
    return True
