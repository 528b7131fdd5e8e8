# cython: boundscheck=False, wraparound=False
"""Run a plan: a flat array of steps. Native steps and jumps run without the GIL.

A call has a table of slots, each holding an array. Slot 0 is the arena, where the tensors that only
native steps touch lie. Native steps address memory as a slot and an offset.
"""

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy

from csm.process.limits cimport coarse_clock
from csm.native.core.float_mode cimport FLUSH_DENORMALS, FloatMode, restore_floats, standard_floats
from csm.native.core.kernel cimport MAX_OPERANDS, Kernel, Pool
from csm.ops._calling cimport NodeCall
from csm.runtime.execution.arenas cimport Arena

from time import perf_counter

import numpy as np

from csm.dtypes import nominal_size
from csm.errors import Code, Error, from_exception, invalid


cdef extern from "numpy/arrayobject.h":
    void* _NDARRAY "&PyArray_Type"
    object _new_array "PyArray_NewFromDescr"(
        void* kind, cnp.dtype, int rank, cnp.npy_intp* shape, cnp.npy_intp* strides, void* data,
        int flags, void* prototype,
    )

cdef enum:
    # Small steps cost about as much as reading the clock, so it is not read after each.
    STEPS_PER_CLOCK = 64

cnp.import_array()

# A kernel with more arithmetic than this runs in shifts, between which the call can be stopped.
cdef double FLOPS_PER_SHIFT = 2e10


cdef class Access:
    """How Python code gets at a tensor: a slot's array itself or, given `strides`, a view.

    `shape` is None if the plan assumes none. An array that `is_addressed` must be contiguous.
    """

    cdef Py_ssize_t slot, offset
    cdef cnp.dtype dtype
    cdef int rank
    cdef bint has_shape, is_view, is_dense, is_addressed
    cdef cnp.npy_intp* sizes
    cdef cnp.npy_intp* strides

    def __init__(self, slot, offset, *, dtype, shape, strides, is_addressed):
        self.slot, self.offset, self.dtype, self.is_addressed = slot, offset, dtype, is_addressed
        self.has_shape, self.is_view, self.rank = shape is not None, strides is not None, 0
        if self.has_shape:
            self.rank = len(shape)
            self.sizes = <cnp.npy_intp*>PyMem_Calloc(2 * self.rank + 1, sizeof(cnp.npy_intp))
            if self.sizes == NULL:
                raise MemoryError
            self.strides, self.is_dense = self.sizes + self.rank, True
            dense = dtype.itemsize
            for axis in reversed(range(self.rank)):
                self.sizes[axis] = shape[axis]
                if self.is_view:
                    self.strides[axis] = strides[axis] * dtype.itemsize
                    self.is_dense &= shape[axis] == 1 or self.strides[axis] == dense
                    dense *= shape[axis]

    def __dealloc__(self):
        PyMem_Free(self.sizes)

    cdef object read(self, list slots, char** bases, bint borrows):
        """What lies in the arena is copied, since later steps reuse that, unless one `borrows`."""
        if not self.is_view:
            return slots[self.slot]
        cdef char* data = bases[self.slot] + self.offset
        cdef cnp.ndarray array
        Py_INCREF(self.dtype)  # the new array takes this reference
        cdef bint copies = self.slot == 0 and not borrows
        if copies and self.is_dense:
            array = _new_array(_NDARRAY, self.dtype, self.rank, self.sizes, NULL, NULL, 0, NULL)
            memcpy(cnp.PyArray_DATA(array), data, cnp.PyArray_NBYTES(array))
            return array
        array = _new_array(_NDARRAY, self.dtype, self.rank, self.sizes, self.strides, data, 0, NULL)
        if copies:
            return cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
        cnp.set_array_base(array, slots[self.slot])
        return array

    cdef make(self, Context context, list slots, char** bases):
        context.charge(cnp.PyArray_MultiplyList(self.sizes, self.rank) * self.dtype.itemsize)
        Py_INCREF(self.dtype)  # the new array takes this reference
        array = _new_array(_NDARRAY, self.dtype, self.rank, self.sizes, NULL, NULL, 0, NULL)
        self.write(slots, bases, array)

    cdef cnp.ndarray write(self, list slots, char** bases, cnp.ndarray array):
        """Native steps trust the plan, so hold each array to what the plan expects of it."""
        cdef int axis
        cdef bint fits = True
        if array.descr is not self.dtype and array.descr != self.dtype:
            raise invalid(f"a tensor is {array.dtype}, but the graph declares it {self.dtype}")
        if self.has_shape:
            fits = cnp.PyArray_NDIM(array) == self.rank
            for axis in range(self.rank):
                fits = fits and cnp.PyArray_DIM(array, axis) == self.sizes[axis]
        if not fits:
            found = f"{array.dtype} {list((<object>array).shape)}"
            raise Error(Code.INTERNAL, f"a tensor is {found}, which is not what was planned")
        if self.is_addressed:
            if not cnp.PyArray_ISCARRAY_RO(array):
                array = cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
            bases[self.slot] = <char*>cnp.PyArray_DATA(array)
        slots[self.slot] = array
        return array


cdef class NativeStep:
    """An operand is a slot and an offset.

    With `bases`, which are such pairs, it is a position among those and a further offset.
    """

    cdef readonly str label
    cdef readonly Kernel kernel
    cdef list operands, bases

    def __init__(self, str label, Kernel kernel not None, list operands, list bases=None):
        assert len(operands) <= MAX_OPERANDS
        self.label, self.kernel, self.operands, self.bases = label, kernel, operands, bases


cdef class JumpStep:
    """Jumps to `target` unless its operand, if it has one, is true."""

    cdef readonly str label
    cdef int target
    cdef list operands

    def __init__(self, str label, int target, list operands):
        self.label, self.target, self.operands = label, target, operands


cdef struct Port:
    # Enough of an `Access` for most tensors. A long plan's objects would not stay in the cache.
    Py_ssize_t slot
    void* dtype
    void* access  # NULL where the slot's array is taken or given as it is


@cython.final
cdef class HostStep:
    """Empties the `released` slots, then calls Python code.

    Code that `borrows` keeps no input, though it may return a view of one. `reason` says why the
    step is not native.
    """

    cdef readonly object function
    cdef Port* ports  # those released, then those read, then those written
    cdef int released, reads, writes
    cdef bint borrows, writes_state, is_compiled
    cdef readonly str label, reason
    cdef list accesses

    def __init__(
        self, str label, function, list reads, list writes, list released, bint borrows,
        bint writes_state, str reason,
    ):
        cdef Access access
        cdef Py_ssize_t index
        self.borrows, self.writes_state = borrows, writes_state
        self.label, self.function, self.reason = label, function, reason
        self.is_compiled, self.accesses = isinstance(function, NodeCall), reads + writes
        self.released, self.reads, self.writes = len(released), len(reads), len(writes)
        self.ports = <Port*>PyMem_Calloc(len(released) + len(self.accesses) + 1, sizeof(Port))
        if self.ports == NULL:
            raise MemoryError
        for index in range(self.released):
            self.ports[index].slot = released[index]
        for index, access in enumerate(self.accesses):
            is_checked = index >= self.reads and (access.has_shape or access.is_addressed)
            port = self.ports + self.released + index
            port.slot, port.dtype = access.slot, <void*>access.dtype
            if access.is_view or is_checked:
                port.access = <void*>access

    def __dealloc__(self):
        PyMem_Free(self.ports)

    cdef run(self, Context context, list slots, char** bases):
        cdef const Port* port = self.ports
        cdef Py_ssize_t _, index, count
        cdef bint is_lone
        for _ in range(self.released):
            context.bytes_held -= _owned_bytes(context, slots[port.slot])
            slots[port.slot] = None
            port += 1
        try:
            inputs = PyList_New(self.reads)
            for index in range(self.reads):
                if port.access == NULL:
                    tensor = slots[port.slot]
                else:
                    tensor = (<Access>port.access).read(slots, bases, self.borrows)
                Py_INCREF(tensor)
                PyList_SET_ITEM(inputs, index, tensor)
                port += 1
            if self.is_compiled:
                outputs = (<NodeCall>self.function).call(context, inputs)
            else:
                outputs = self.function(context, inputs)
            is_lone = cnp.PyArray_CheckExact(outputs)
            if (count := 1 if is_lone else len(outputs)) != self.writes:
                raise invalid(f"it gives {count} tensors, not {self.writes}")
            for index in range(self.writes):
                self.store(context, slots, bases, index, outputs if is_lone else outputs[index])
        except Exception as cause:
            if not self.label:  # a segment, whose own steps have said where
                raise
            raise from_exception(cause).within(self.label) from None

    cdef inline int store(
        self, Context context, list slots, char** bases, Py_ssize_t index, cnp.ndarray output
    ) except -1:
        cdef const Port* port = self.ports + self.released + self.reads + index
        context.bytes_held -= _owned_bytes(context, slots[port.slot])
        output = _out_of(<Arena>slots[0], output)
        if port.access == NULL and <void*>cnp.PyArray_DESCR(output) == port.dtype:
            slots[port.slot] = output
        else:
            output = (<Access>self.accesses[self.reads + index]).write(slots, bases, output)
        return context.charge(_owned_bytes(context, output))


cdef cnp.ndarray _out_of(Arena arena, cnp.ndarray array):
    cdef char* data = <char*>cnp.PyArray_DATA(array)
    if arena.memory <= data < arena.memory + arena.size:
        return cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
    return array


cdef inline Py_ssize_t _owned_bytes(Context context, array) except -1:
    """Strings take a pass to measure, so they count only where the host has set a limit."""
    if array is None:
        return 0
    cdef Py_ssize_t axis, size = cnp.PyArray_ITEMSIZE(<cnp.ndarray>array)
    for axis in range(cnp.PyArray_NDIM(<cnp.ndarray>array)):
        size *= cnp.PyArray_DIM(<cnp.ndarray>array, axis)
    # An empty tensor or a broadcast takes no memory, but a vast one takes for ever to go through.
    if size == 0 and cnp.PyArray_NDIM(<cnp.ndarray>array) > 1:
        size = nominal_size(array.shape)
        return size if size > context.environment.memory_limit else 0
    if not cnp.PyArray_CHKFLAGS(<cnp.ndarray>array, cnp.NPY_ARRAY_OWNDATA):
        if size > context.environment.memory_limit and 0 in array.strides:
            return size
        size = 0
    if context.environment.counts_strings and cnp.PyArray_ISOBJECT(<cnp.ndarray>array):
        for item in array.flat:
            if type(item) is bytes:
                size += len(<bytes>item)
    return size


cdef class Plan:
    """A function for one set of input shapes. Any number of threads may run it at once.

    `nbytes` is about how much memory it takes to keep. Each call makes the `fresh` arrays anew.
    """

    def __cinit__(
        self, *, steps, arguments, results, fresh, bindings, parameter_count, slot_count,
        arena_bytes, nbytes,
    ):
        self.fresh = tuple(fresh)
        self.steps, self.arguments, self.results = tuple(steps), tuple(arguments), tuple(results)
        self.bindings, self.parameter_count, self.slot_count = bindings, parameter_count, slot_count
        self.arena_bytes, self.nbytes, self.length = arena_bytes, nbytes, len(steps)
        self.last_write = _last_write(steps)
        operands = [_operands_of(step) for step in steps]
        self.code = <Instruction*>PyMem_Calloc(self.length + 1, sizeof(Instruction))
        self.addresses = <Address*>PyMem_Calloc(sum(map(len, operands)) + 1, sizeof(Address))
        if self.code == NULL or self.addresses == NULL:
            raise MemoryError
        cdef Address* address = self.addresses
        cdef Instruction* instruction = self.code
        cdef NativeStep native
        cdef list own, bases
        cdef Py_ssize_t further
        for step, own in zip(steps, operands):
            instruction[0], bases = Instruction(NULL, address, len(own), -1), None
            if type(step) is NativeStep:
                native = step
                instruction.kernel, bases = <void*>native.kernel, native.bases
                native.operands = native.bases = None  # a function may keep hundreds of plans
            elif type(step) is JumpStep:
                instruction.target = (<JumpStep>step).target
            else:
                self.has_host_steps = True
            for address.slot, address.offset in own:
                if bases is not None:
                    further = address.offset
                    address.slot, address.offset = bases[address.slot]
                    address.offset += further
                address += 1
            instruction += 1

    def __dealloc__(self):
        PyMem_Free(self.code)
        PyMem_Free(self.addresses)

    cdef list run(self, Context context, list bound, list inputs):
        """`bound` is the bindings' current list."""
        cdef Py_ssize_t index, table_bytes = self.slot_count * sizeof(char*)
        cdef Py_ssize_t size = table_bytes + 64 + self.arena_bytes
        cdef long long held_before = context.bytes_held
        cdef list slots = bound[:]
        cdef Access access
        context.charge(size)
        cdef Arena arena = context.environment.arenas.take(size)
        cdef char** bases = <char**>arena.memory
        slots[0] = arena
        try:
            bases[0] = <char*>((<size_t>bases + table_bytes + 63) & ~<size_t>63)
            for index in range(1, 1 + self.parameter_count):
                bases[index] = <char*>cnp.PyArray_DATA(<cnp.ndarray>slots[index])
            for index in range(len(self.arguments)):
                (<Access>self.arguments[index]).write(slots, bases, inputs[index])
            for access in self.fresh:
                access.make(context, slots, bases)
            if not self.has_host_steps:
                self._run_steps(context, slots, bases)
            elif context.has_limits() and not context.is_metered:
                _run_metered(self, context, slots, bases)
            else:
                with np.errstate(all="ignore"):
                    self._run_steps(context, slots, bases)
            return [access.read(slots, bases, False) for access in self.results]
        finally:
            context.environment.arenas.give_back(arena)
            context.bytes_held = held_before

    cdef _run_steps(self, Context context, list slots, char** bases):
        cdef Py_ssize_t position = 0, start
        cdef bint began_writing = False
        try:
            while position < self.length:
                if began_writing and position > self.last_write:
                    began_writing = False
                    context.end_writing()
                if coarse_clock() >= context.next_poll or context.cancelled:
                    context.poll()
                if context.held_signals is None and self._writes_state(position):
                    context.begin_writing()
                    began_writing = True
                if context.held_signals is not None and context.held_signals.is_overdue:
                    start, position = position, self._advance(context, slots, bases, position, 1)
                    if position <= start:  # a loop may never end, so stop it between two passes
                        context.held_signals.deliver()
                elif context.tracer is not None:
                    start, began = position, perf_counter()
                    position = self._advance(context, slots, bases, position, 1)
                    context.tracer(self.steps[start], began, perf_counter())
                else:
                    position = self._advance(context, slots, bases, position, -1)
        finally:
            if began_writing:
                context.end_writing()

    cdef bint _writes_state(self, Py_ssize_t position) noexcept:
        return _is_host(&self.code[position]) and (<HostStep>self.steps[position]).writes_state

    cdef Py_ssize_t _advance(
        self, Context context, list slots, char** bases, Py_ssize_t position, Py_ssize_t most
    ) except -1:
        """Run one step or more, up to `most` if that is positive, and give the next."""
        cdef bint failed = False
        if _is_host(&self.code[position]):
            (<HostStep>self.steps[position]).run(context, slots, bases)
            position += 1
        elif _is_long(&self.code[position]):
            failed = not _run_in_shifts(context, &self.code[position], bases)
            position += not failed
        else:
            with nogil:
                position = self._run_native(context, bases, position, most, &failed)
        if failed:
            self._explain_failure(bases, position)
        return position

    cdef Py_ssize_t _run_native(
        self, Context context, char** bases, Py_ssize_t position, Py_ssize_t most, bint* failed
    ) noexcept nogil:
        """Go on until a step needs the GIL or fails, or it is time to poll. Gives that step."""
        cdef char* operands[MAX_OPERANDS]
        cdef const Instruction* instruction
        cdef FloatMode mode = standard_floats(FLUSH_DENORMALS)
        cdef int unclocked = 0
        cdef bint taken
        while position < self.length and most != 0:
            instruction = &self.code[position]
            _resolve(instruction, bases, operands)
            if _is_long(instruction):
                break
            if instruction.kernel != NULL:
                if not context.environment.pool.run(<Kernel>instruction.kernel, operands, bases[0]):
                    failed[0] = True
                    break
                position += 1
                unclocked += 1 if (<Kernel>instruction.kernel).flops < 1e5 else STEPS_PER_CLOCK
            elif instruction.target < 0:
                break
            else:
                taken = instruction.operand_count == 0 or not operands[0][0]
                position, unclocked = instruction.target if taken else position + 1, unclocked + 1
            most -= 1
            if unclocked >= STEPS_PER_CLOCK:
                unclocked = 0
                if context.cancelled or coarse_clock() >= context.next_poll:
                    break
        restore_floats(mode)
        return position

    cdef _explain_failure(self, char** bases, Py_ssize_t position):
        cdef char* operands[MAX_OPERANDS]
        cdef NativeStep step = self.steps[position]
        _resolve(&self.code[position], bases, operands)
        raise invalid(step.kernel.explain_failure(operands)).within(step.label)


cdef _run_metered(Plan plan, Context context, list slots, char** bases):
    """A NumPy step is refused memory before it takes any. Segments share the one meter."""
    context.is_metered = True
    try:
        with context.limits(), np.errstate(all="ignore"):
            plan._run_steps(context, slots, bases)
    finally:
        context.is_metered = False


cdef inline bint _is_host(const Instruction* step) noexcept nogil:
    return step.kernel == NULL and step.target < 0


cdef inline bint _is_long(const Instruction* step) noexcept nogil:
    return step.kernel != NULL and (<Kernel>step.kernel).flops > FLOPS_PER_SHIFT


cdef bint _run_in_shifts(Context context, const Instruction* step, char** bases) except -1:
    cdef char* operands[MAX_OPERANDS]
    cdef Kernel kernel = <Kernel>step.kernel
    cdef Pool pool = context.environment.pool
    cdef Py_ssize_t first = 0, count, share = int(kernel.tasks * FLOPS_PER_SHIFT / kernel.flops)
    cdef bint succeeded = True
    cdef FloatMode mode
    _resolve(step, bases, operands)
    while succeeded and first < kernel.tasks:
        context.poll()
        count = min(max(share, 2) * pool.threads, kernel.tasks - first)
        with nogil:
            mode = standard_floats(FLUSH_DENORMALS)
            succeeded = pool.run_tasks(kernel, operands, bases[0], first, count)
            restore_floats(mode)
        first += count
    return succeeded


cdef inline void _resolve(const Instruction* step, char** bases, char** operands) noexcept nogil:
    cdef int index
    for index in range(step.operand_count):
        operands[index] = bases[step.operands[index].slot] + step.operands[index].offset


cdef Py_ssize_t _last_write(steps) except -2:
    """The position after which no step writes the model's state, not even on a later pass."""
    cdef Py_ssize_t position, last = -1
    for position, step in enumerate(steps):
        if type(step) is HostStep and (<HostStep>step).writes_state:
            last = position
        elif type(step) is JumpStep and (<JumpStep>step).target <= last:
            last = position
    return last


cdef list _operands_of(step):
    if type(step) is NativeStep:
        return (<NativeStep>step).operands
    return (<JumpStep>step).operands if type(step) is JumpStep else []
