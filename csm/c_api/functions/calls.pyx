# cython: binding=True, boundscheck=False, wraparound=False
"""The warm paths: from a host's tensors to an executable, and back."""

cimport cython

cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Handle, Tensor, TF_Buffer, from_array

from csm.c_api.functions.devices import check_device
from csm.errors import invalid
from csm.runtime.execution.context import Context

cdef enum:
    MAX_CALLS = 256


@cython.final
cdef class _Expected:
    cdef object name, spec
    cdef unsigned dtype
    cdef tuple shape

    def __init__(self, name, spec):
        self.name, self.spec, self.dtype, self.shape = name, spec, spec.dtype, spec.shape

    cdef bint accepts(self, c.TF_Tensor* tensor) except -1:
        cdef int axis
        if self.shape is None or tensor.dtype != self.dtype:
            return tensor.dtype == self.dtype
        if tensor.rank != len(self.shape):
            return False
        for axis in range(tensor.rank):
            if self.shape[axis] is not None and tensor.dims[axis] != <long long>self.shape[axis]:
                return False
        return True


cdef class Call(Subject):
    """A routine as a host sees it. `inputs` are names and specs, in the host's order.

    `order` gives, for each of the routine's arguments, its place among those.
    """

    def __init__(self, label, routine, inputs, result_dtypes, order=None):
        self.label, self.routine, self.result_dtypes = label, routine, tuple(result_dtypes)
        self.expected = tuple([_Expected(name, spec) for name, spec in inputs])
        self.order = tuple(range(len(self.expected)) if order is None else order)

    def forget(self):
        """Let go of the executable, since its model is closed."""
        self.run_arrays = self.environment = None

    def describe(self):
        cdef _Expected each
        return f"({', '.join([f'{each.name}: {each.spec!r}' for each in self.expected])})"

    cdef bint fits(self, list tensors) except -1:
        cdef Py_ssize_t index
        if len(tensors) != len(self.expected):
            return False
        for index in range(len(tensors)):
            if not (<_Expected>self.expected[index]).accepts((<Tensor?>tensors[index]).tensor):
                return False
        return True

    cdef check(self, list tensors):
        cdef _Expected expected
        cdef Tensor tensor
        if self.fits(tensors):
            return
        if len(tensors) != len(self.expected):
            raise invalid(f"{self.label} takes {self.describe()}, not {len(tensors)} tensors")
        for expected, tensor in zip(self.expected, tensors):
            if not expected.accepts(tensor.tensor):
                problem = f"expected {expected.spec!r}, but got {tensor.describe()}"
                raise invalid(f"{self.label}: input {expected.name!r}: {problem}")

    cdef list run(self, list tensors, c.csm_kind kind, timeout):
        cdef Py_ssize_t index
        self.check(tensors)
        run_arrays, environment = self.run_arrays, self.environment
        if run_arrays is None:
            executable = self.routine.get()
            run_arrays, environment = executable.run, executable.environment
            self.run_arrays, self.environment = run_arrays, environment
        cdef list arrays = [None] * len(self.order)
        for index in range(len(arrays)):
            arrays[index] = (<Tensor>tensors[<Py_ssize_t>self.order[index]]).array()
        context = None if timeout is None else Context(environment, timeout)
        cdef list results = run_arrays(arrays, context)
        if len(results) != len(self.result_dtypes):
            raise invalid(f"{self.label} does not give the results that it declares")
        for index in range(len(results)):
            results[index] = from_array(results[index], self.result_dtypes[index], kind, True)
        return results

    cdef list execute(self, bytes notes, list inputs, room):
        if notes:
            check_device(notes)
        check_room(len(self.result_dtypes), room)
        return self.run(inputs, c.CSM_KIND_HANDLE, None)


cdef TFE_Op call_op(Call call, list handles):
    call.check(handles)
    cdef TFE_Op op = call.new_op()
    op.add_inputs(handles, False)
    return op


cdef check_room(Py_ssize_t needed, room):
    if room is not None and needed > room:
        raise invalid(f"the op has {needed} results, but there is room for {room}")


def TFE_Execute(TFE_Op op, room=None):
    return op.execute(room)


cdef class Runner(Handle):
    """The base of a session, which supplies `prepare` and `timeout_in`."""

    cdef readonly dict calls

    def __cinit__(self):
        self.calls = {}


def TF_SessionRun(
    Runner session, TF_Buffer run_options, list feeds, list feed_values, list fetches,
    list targets, TF_Buffer run_metadata,
):
    key = tuple(feeds), tuple(fetches), tuple(targets)
    cdef Call call = session.calls.get(key)
    if call is None:
        if len(session.calls) >= MAX_CALLS:
            session.calls.clear()
        call = session.prepare(key)
    if run_metadata is not None and (run_metadata.length or not run_metadata.buffer.data):
        run_metadata.fill(b"")  # hosts count on a pointer
    has_options = run_options is not None and run_options.buffer.length
    timeout = session.timeout_in(run_options.data) if has_options else None
    return call.run(feed_values, c.CSM_KIND_TENSOR, timeout)
