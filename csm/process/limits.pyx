# distutils: define_macros = NPY_TARGET_VERSION=NPY_2_0_API_VERSION
"""Bound the time and memory of whatever this thread does inside a `with Limits(...)` block.

NumPy allocates through a meter there, so code that knows nothing of limits is refused memory
before it takes any. A long Python loop calls `poll`.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free
from libc.string cimport strcpy
from posix.time cimport clock_gettime, timespec

from csm.system.hints cimport CSM_COARSE_CLOCK

from contextvars import ContextVar

from csm.errors import Code, Error
from csm.system.cgroups import usable_memory


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void*, size_t) noexcept
        void* (*calloc)(void*, size_t, size_t) noexcept
        void* (*realloc)(void*, void*, size_t) noexcept
        void (*free)(void*, void*, size_t) noexcept

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    void* PyDataMem_DefaultHandler
    object PyDataMem_SetHandler(object handler)

cnp.import_array()

cdef enum:
    # Before each block lies its size. A whole cache line leaves the block aligned as it was.
    HEADER = 64
    # For csm's own bookkeeping, which is not what a small limit is meant to forbid.
    SPARE_BYTES = 1 << 20
    # Work that is a little late may finish: a plan is kept for the next call, and an update is
    # not left half done.
    OVERTIME_SECONDS = 1

# As much of it as this process may have, which in a container is not all.
USABLE_MEMORY = usable_memory()

cdef object _innermost = ContextVar("limits", default=None)
cdef PyDataMemAllocator _system = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
).allocator


cdef struct Meter:
    PyDataMem_Handler handler
    long long room
    double deadline


cdef double coarse_clock() noexcept nogil:
    """Good to a few milliseconds, and cheap enough to read at every step."""
    cdef timespec now
    clock_gettime(CSM_COARSE_CLOCK, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef class Limits:
    """Inside another's block, it has the earlier of their deadlines and a count of its own."""

    cdef Meter* meter
    cdef object capsule, outer_capsule, token

    def __cinit__(self, seconds=None, memory=None):
        self.meter = <Meter*>calloc(1, sizeof(Meter))
        if self.meter == NULL:
            raise MemoryError
        # Arrays keep the capsule, and so the meter, for as long as they live.
        self.capsule = PyCapsule_New(self.meter, "mem_handler", _free_meter)
        strcpy(self.meter.handler.name, "csm")
        self.meter.handler.version = 1
        self.meter.handler.allocator = PyDataMemAllocator(
            self.meter, _allocate, _allocate_zeros, _reallocate, _release
        )
        self.meter.room = USABLE_MEMORY if memory is None else min(memory, 1 << 62)
        self.meter.room += SPARE_BYTES
        self.meter.deadline = (
            INFINITY if seconds is None else coarse_clock() + seconds + OVERTIME_SECONDS
        )

    def __enter__(self):
        cdef Limits outer = _innermost.get()
        if outer is not None:
            self.meter.deadline = min(self.meter.deadline, outer.meter.deadline)
        self.token = _innermost.set(self)
        self.outer_capsule = PyDataMem_SetHandler(self.capsule)

    def __exit__(self, kind, error, traceback):
        PyDataMem_SetHandler(self.outer_capsule)
        _innermost.reset(self.token)
        self.token = self.outer_capsule = None
        is_refusal = isinstance(error, MemoryError) or (
            isinstance(error, Error) and error.code is Code.RESOURCE_EXHAUSTED
        )
        if is_refusal and _is_late(self.meter):
            raise _lateness() from None


cpdef poll(extra_bytes=0):
    """Raise if time is up, or if there is no room for that many bytes of Python objects."""
    cdef Limits limits = _innermost.get()
    if limits is None:
        return
    if _is_late(limits.meter):
        raise _lateness()
    if extra_bytes > limits.meter.room:
        problem = f"about {extra_bytes} more bytes would pass the memory limit"
        raise Error(Code.RESOURCE_EXHAUSTED, problem)


cdef object _lateness():
    return Error(Code.DEADLINE_EXCEEDED, "the timeout has passed")


cdef bint _is_late(const Meter* meter) noexcept:
    return meter.deadline != INFINITY and coarse_clock() >= meter.deadline


cdef bint _admits(const Meter* meter, size_t size) noexcept:
    return size <= <size_t>meter.room and not _is_late(meter)


cdef void* _counted(Meter* meter, void* block, size_t size) noexcept:
    if block == NULL:
        return NULL
    meter.room -= size
    (<size_t*>block)[0] = size
    return <char*>block + HEADER


cdef void* _allocate(void* meter, size_t size) noexcept:
    if not _admits(<Meter*>meter, size):
        return NULL
    return _counted(<Meter*>meter, _system.malloc(_system.ctx, HEADER + size), size)


cdef void* _allocate_zeros(void* meter, size_t count, size_t itemsize) noexcept:
    cdef size_t size = count * itemsize  # NumPy has seen that this does not overflow
    if not _admits(<Meter*>meter, size):
        return NULL
    return _counted(<Meter*>meter, _system.calloc(_system.ctx, HEADER + size, 1), size)


cdef void* _reallocate(void* meter, void* data, size_t size) noexcept:
    if data == NULL:
        return _allocate(meter, size)
    cdef void* block = <char*>data - HEADER
    cdef size_t before = (<size_t*>block)[0]
    if size > before and not _admits(<Meter*>meter, size - before):
        return NULL
    block = _system.realloc(_system.ctx, block, HEADER + size)
    if block != NULL:
        (<Meter*>meter).room += before
    return _counted(<Meter*>meter, block, size)


cdef void _release(void* meter, void* data, size_t _) noexcept:
    if data == NULL:
        return
    cdef size_t* block = <size_t*>(<char*>data - HEADER)
    (<Meter*>meter).room += block[0]
    _system.free(_system.ctx, block, HEADER + block[0])


cdef void _free_meter(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, "mem_handler"))
