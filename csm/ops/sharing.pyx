# cython: cdivision=True
"""Share an op's work among the model's threads, as runs of items that do not depend on each other.

Where the runs are cut depends on the number of threads, so an item's result must not. `cycles` is a
rough cost of all the items on one core. With no context, the caller works alone.
"""

cimport numpy as cnp

from csm.native.core.float_mode cimport KEEP_DENORMALS, FloatMode, restore_floats, standard_floats
from csm.native.core.kernel cimport Kernel, Pool, count_tasks, round_up

from contextvars import copy_context

cnp.import_array()

cdef enum:
    # Less is done before a sleeping thread could be woken.
    CYCLES_WORTH_SHARING = 40_000
    # A thread that finds the GIL taken sleeps, so a call into Python needs far more.
    CYCLES_WORTH_A_CALL = 400_000
    CALLS_PER_THREAD = 4
    # Between two shifts, the call can be stopped.
    CYCLES_PER_SHIFT = 100_000_000

cdef Pool _ALONE = Pool(1)


cdef class _Runs(Kernel):
    cdef Work work
    cdef const void* job
    cdef Py_ssize_t count

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t least = self.count // self.tasks, longer = self.count % self.tasks
        cdef Py_ssize_t first = task * least + min(task, longer)
        # Workers would flush denormals, unlike the caller and NumPy.
        cdef FloatMode mode = standard_floats(KEEP_DENORMALS)
        cdef bint succeeded = self.work(self.job, first, first + least + (task < longer), scratch)
        restore_floats(mode)
        return succeeded

    cdef bint run_all(self, context, Pool pool, double cycles) except -1:
        cdef cnp.ndarray memory = _bytes(pool.threads * round_up(self.scratch_bytes, 64))
        cdef Py_ssize_t first = 0, size
        cdef double each = min(self.tasks * (CYCLES_PER_SHIFT / cycles), self.tasks)
        cdef bint succeeded = True
        while succeeded and first < self.tasks:
            if first and context is not None:
                context.poll()
            size = min(max(<Py_ssize_t>each, 1) * pool.threads, self.tasks - first)
            with nogil:
                succeeded = pool.run_tasks(self, NULL, _aligned(memory), first, size)
            first += size
        return succeeded


cdef bint share(
    context, Work work, const void* job, Py_ssize_t count, double cycles, Py_ssize_t scratch_bytes=0
) except -1:
    """Do `count` items without the GIL. Each thread has scratch of its own. False if a run was."""
    if count <= 0:
        return True
    if cycles < CYCLES_WORTH_SHARING:
        memory = _bytes(scratch_bytes) if scratch_bytes else None
        return work(job, 0, count, _aligned(memory) if scratch_bytes else NULL)
    cdef Pool pool = _ALONE if context is None else context.pool
    cdef _Runs runs = _Runs.__new__(_Runs)
    runs.work, runs.job, runs.count, runs.scratch_bytes = work, job, count, scratch_bytes
    runs.tasks = count_tasks(cycles, count, pool.threads)
    return runs.run_all(context, pool if runs.tasks > 1 else _ALONE, cycles)


cdef class _Calls:
    cdef object function, variables
    cdef dict failures


cdef bint _call(const void* job, Py_ssize_t first, Py_ssize_t end, char* scratch) noexcept nogil:
    with gil:
        calls = <_Calls>job
        try:
            if not calls.failures or first < min(calls.failures):
                calls.variables.copy().run(calls.function, slice(first, end))
        except BaseException as error:
            calls.failures[first] = error
        return not calls.failures


def share_calls(context, function, Py_ssize_t count, double cycles):
    """Call `function` on slices of `range(count)`, for a library that lets go of the GIL itself.

    Each call has the caller's memory limit and `np.errstate`. The earliest slice's error is raised.
    """
    cdef Pool pool = _ALONE if context is None else context.pool
    cdef int threads = pool.threads
    cdef double worthwhile = min(cycles / CYCLES_WORTH_A_CALL, threads * CALLS_PER_THREAD)
    cdef double wanted = max(worthwhile if threads > 1 else 1, cycles / CYCLES_PER_SHIFT)
    cdef Py_ssize_t tasks = <Py_ssize_t>min(wanted, count)
    if tasks < 2:
        function(slice(0, count))
        return
    cdef _Calls calls = _Calls.__new__(_Calls)
    calls.function, calls.variables, calls.failures = function, copy_context(), {}
    cdef _Runs runs = _Runs.__new__(_Runs)
    runs.work, runs.job, runs.count = _call, <void*>calls, count
    runs.tasks = tasks - tasks % threads if tasks > threads else tasks
    if not runs.run_all(context, pool, cycles):
        raise calls.failures.pop(min(calls.failures))


cdef cnp.ndarray _bytes(Py_ssize_t size):
    """From NumPy, where the call's memory limit holds."""
    cdef cnp.npy_intp padded = size + 64
    return cnp.PyArray_EMPTY(1, &padded, cnp.NPY_UINT8, False)


cdef inline char* _aligned(cnp.ndarray memory) noexcept nogil:
    return <char*>round_up(<Py_ssize_t>cnp.PyArray_DATA(memory), 64)
