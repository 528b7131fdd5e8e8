from csm.runtime.execution.context cimport Context


cdef struct Address:
    Py_ssize_t slot, offset


cdef struct Instruction:
    void* kernel  # borrowed from the step; NULL for a jump or a host step
    Address* operands
    int operand_count
    int target  # of a jump; -1 for any other step


cdef class Plan:
    cdef readonly tuple steps
    cdef readonly object bindings
    cdef readonly Py_ssize_t arena_bytes, nbytes
    cdef tuple arguments, results, fresh
    cdef Py_ssize_t parameter_count, slot_count, length, last_write
    cdef Instruction* code
    cdef Address* addresses
    cdef bint has_host_steps

    cdef list run(self, Context context, list bound, list inputs)
    cdef _run_steps(self, Context context, list slots, char** bases)
    cdef bint _writes_state(self, Py_ssize_t position) noexcept
    cdef Py_ssize_t _advance(
        self, Context context, list slots, char** bases, Py_ssize_t position, Py_ssize_t most
    ) except -1
    cdef Py_ssize_t _run_native(
        self, Context context, char** bases, Py_ssize_t position, Py_ssize_t most, bint* failed
    ) noexcept nogil
    cdef _explain_failure(self, char** bases, Py_ssize_t position)
