# cython: cdivision=True
# distutils: sources = csm/native/core/workers.c
"""What every native kernel is, and the thread pool that runs one."""

cdef extern from "workers.h" nogil:
    ctypedef void (*csm_task)(void*, ptrdiff_t, int, int) noexcept nogil
    csm_workers* csm_workers_new(int threads)
    void csm_workers_free(csm_workers*)
    void csm_workers_run(csm_workers*, csm_task, void* job, ptrdiff_t tasks)

cdef enum:
    # Less than this is done before another thread could be told of it.
    CYCLES_WORTH_A_TASK = 5_000
    # Only between tasks can a call be stopped.
    LONGEST_TASK_CYCLES = 100_000_000
    # Enough for threads to even out their loads by taking each other's.
    TASKS_PER_THREAD = 8
    # At the end of a step, one thread idles for about half of another's last task.
    CYCLES_WORTH_SPLITTING = 60_000
    MOST_TASKS_PER_THREAD = 64


cdef class Kernel:
    """Work of a fixed size, cut into independent tasks. Operand 0 is the output.

    How the work is cut never changes a result, so results do not depend on the thread count.
    """

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        """Do one task, with `scratch_bytes` of its own. False if the operands' values are bad."""
        return False

    cdef bint run_next(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        """The same, where the scratch is as the task before this one left it."""
        return self.run(operands, task, scratch)

    cdef str explain_failure(self, char** operands):
        return "the kernel failed"


cdef struct Job:
    void* kernel
    char** operands
    char* scratch
    Py_ssize_t first
    bint succeeded


cdef void _run_task(void* opaque, ptrdiff_t task, int thread, int follows) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef char* scratch = job.scratch + thread * round_up((<Kernel>job.kernel).scratch_bytes, 64)
    cdef bint succeeded
    if follows:
        succeeded = (<Kernel>job.kernel).run_next(job.operands, job.first + task, scratch)
    else:
        succeeded = (<Kernel>job.kernel).run(job.operands, job.first + task, scratch)
    if not succeeded:
        job.succeeded = False


cdef class Pool:
    """Threads that start on first need, sleep when idle, and start afresh in a forked child."""

    def __cinit__(self, int threads):
        self.threads = threads
        self.workers = csm_workers_new(threads)
        if self.workers == NULL:
            raise MemoryError

    def __dealloc__(self):
        csm_workers_free(self.workers)

    def scratch_bytes(self, Kernel kernel):
        """How much scratch `run` needs for all the threads."""
        return round_up(kernel.scratch_bytes, 64) * (self.threads if kernel.tasks > 1 else 1)

    cdef bint run(self, Kernel kernel, char** operands, char* scratch) noexcept nogil:
        if kernel.tasks == 1:
            return kernel.run(operands, 0, scratch)
        return self.run_tasks(kernel, operands, scratch, 0, kernel.tasks)

    cdef bint run_tasks(
        self, Kernel kernel, char** operands, char* scratch, Py_ssize_t first, Py_ssize_t count
    ) noexcept nogil:
        cdef Job job = Job(<void*>kernel, operands, scratch, first, True)
        csm_workers_run(self.workers, _run_task, &job, count)
        return job.succeeded


cdef Py_ssize_t count_tasks(double cycles, Py_ssize_t most, int threads) noexcept:
    """Into how many tasks, up to `most`, to cut work of about that many cycles."""
    cdef double worthwhile = min(cycles / CYCLES_WORTH_A_TASK, threads * TASKS_PER_THREAD)
    cdef double finer = min(cycles / CYCLES_WORTH_SPLITTING, threads * MOST_TASKS_PER_THREAD)
    worthwhile = max(worthwhile, finer)
    if threads == 1:
        worthwhile = 1
    cdef Py_ssize_t count = <Py_ssize_t>min(max(worthwhile, cycles / LONGEST_TASK_CYCLES, 1), most)
    return count - count % threads if count > threads else count
