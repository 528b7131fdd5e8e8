# cython: binding=True, boundscheck=False, wraparound=False
"""The warm path of an eager op: from its notes to a kernel, and through that."""

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport PyContext_Copy, PyContext_Enter, PyContext_Exit
from libc.stdint cimport int64_t

cimport csm.c_api.binding.c as c
from csm.c_api.binding.handles cimport Tensor, from_array
from csm.c_api.binding.ops cimport Subject
from csm.c_api.functions.calls cimport check_room
from csm.runtime.execution.context cimport Context

from contextvars import Context as Variables

import numpy as np

from csm.errors import from_exception, invalid

cnp.import_array()

cdef enum:
    MAX_KERNELS = 1024
    MAX_KEPT_NOTES = 1 << 16
    MAX_ROUTES = 256

# Entering a copy of this takes a tenth of the time of np.errstate.
cdef object _QUIET = Variables()
_QUIET.run(np.seterr, all="ignore")


@cython.final
cdef class Kernel:
    """An op with its attributes and dtypes. Its NumPy kernel, `run`, takes small inputs.

    Those of `fewest_planned` elements or more go to what `plan(arrays)` gives for their shapes.
    """

    cdef readonly bint calls_functions
    cdef object label, environment, run, plan
    cdef tuple result_dtypes, result_types
    cdef Py_ssize_t fewest_planned
    cdef bint keeps_inputs
    cdef dict routes

    def __init__(
        self, label, environment, result_dtypes, run=None, keeps_inputs=False, plan=None,
        fewest_planned=0,
    ):
        self.label, self.environment, self.result_dtypes = label, environment, tuple(result_dtypes)
        self.result_types = tuple([dtype.numpy for dtype in result_dtypes])
        self.run, self.keeps_inputs, self.calls_functions = run, keeps_inputs, run is None
        self.plan, self.fewest_planned, self.routes = plan, fewest_planned, {}

    cdef list execute(self, list inputs, room):
        cdef Py_ssize_t index, elements = 0
        cdef cnp.ndarray array
        cdef list results, arrays = [None] * len(inputs)
        cdef bint is_planned
        try:
            check_room(len(self.result_dtypes), room)
            for index in range(len(inputs)):
                arrays[index] = array = (<Tensor>inputs[index]).array()
                elements += cnp.PyArray_SIZE(array)
            is_planned = self.plan is not None and elements >= self.fewest_planned
            results = self._route(arrays)(arrays) if is_planned else self._run_numpy(arrays)
            if len(results) != len(self.result_dtypes):
                raise invalid(f"it gives {len(results)} tensors, not {len(self.result_dtypes)}")
            for index in range(len(results)):
                array, wanted = results[index], self.result_types[index]
                if array.descr is not wanted and array.descr != wanted:
                    raise invalid(f"it gives {array.dtype} where it should give {wanted}")
            return [
                from_array(results[index], self.result_dtypes[index], c.CSM_KIND_HANDLE, is_planned)
                for index in range(len(results))
            ]
        except Exception as cause:
            error = from_exception(cause)
            is_placed = error.message.startswith(self.label)  # by a plan
            raise (error if is_placed else error.within(self.label)) from None

    cdef list _run_numpy(self, list arrays):
        if self.keeps_inputs:
            arrays = [array.copy() for array in arrays]
        quiet = PyContext_Copy(_QUIET)
        PyContext_Enter(quiet)
        try:
            return self.run(Context.__new__(Context, self.environment), arrays)
        finally:
            PyContext_Exit(quiet)

    cdef object _route(self, list arrays):
        cdef cnp.ndarray array
        cdef list key = []
        for array in arrays:
            key.append((<char*>array.shape)[: array.ndim * sizeof(int64_t)] if array.ndim else b"")
        shapes = tuple(key)
        route = self.routes.get(shapes)
        if route is None:
            if len(self.routes) >= MAX_ROUTES:
                self.routes.clear()
            route = self.routes[shapes] = self.plan(arrays).run
        return route


cdef class Dispatcher(Subject):
    """Executes a context's ops. A subclass supplies `bind(notes)`, which makes a kernel.

    Kernels are kept for speed, and so that a seeded random op goes on with its sequence.
    """

    cdef readonly dict kernels

    def __cinit__(self):
        self.kernels = {}

    cdef list execute(self, bytes notes, list inputs, room):
        cdef Kernel kernel = self.kernels.get(notes)
        if kernel is None:
            kernel = self.bind(notes)
            if len(self.kernels) >= MAX_KERNELS:
                self.kernels.clear()
            if len(notes) <= MAX_KEPT_NOTES:
                kernel = self.kernels.setdefault(notes, kernel)
        return kernel.execute(inputs, room)
