# cython: boundscheck=False, wraparound=False
"""Find the plan for a call's input shapes and run it, with no Python code on the warm path."""

cimport numpy as cnp
from cpython.ref cimport PyObject

from csm.native.core.float_mode cimport KEEP_DENORMALS, FloatMode, restore_floats, standard_floats
from csm.runtime.execution.context cimport Context, Environment
from csm.runtime.execution.executor cimport Plan

from csm.errors import Code, Error, from_exception


cdef extern from "Python.h":
    Py_ssize_t _references "Py_REFCNT"(PyObject*)

cnp.import_array()

cdef enum:
    KEY_ROOM = 1024


def in_standard_float_mode(function, tuple positional, dict named):
    """Call `function`, whatever rounding mode and traps the host has set."""
    cdef FloatMode host = standard_floats(KEEP_DENORMALS)
    try:
        return function(*positional, **named)
    finally:
        restore_floats(host)


cdef class Executable:
    """A program and its plans. `planner(inputs, optimize)` makes the plan for those inputs.

    A plan is for the inputs' shapes, and for the values of those at the positions `by_value`.
    A program that `keeps_inputs`, as in a variable, is given copies of the caller's arrays.
    """

    cdef readonly Environment environment
    cdef readonly dict plans
    cdef readonly bint writes_state
    cdef object planner
    cdef tuple by_value
    cdef bint keeps_inputs
    cdef object __weakref__

    def __init__(
        self, Environment environment not None, planner, by_value=(), keeps_inputs=False,
        writes_state=False,
    ):
        self.environment, self.planner, self.by_value = environment, planner, tuple(by_value)
        self.plans, self.keeps_inputs, self.writes_state = {}, keeps_inputs, writes_state

    def __call__(self, Context context not None, list inputs not None):
        """The results, which may be shared with the inputs or the model."""
        return self._run(context, inputs, self._key(inputs))

    def run(self, list inputs not None, Context context=None):
        """The results, as the caller's own arrays."""
        return self._answer(context, inputs, self._key(inputs))

    cdef list _answer(self, Context context, list inputs, key):
        cdef FloatMode host = standard_floats(KEEP_DENORMALS)
        try:
            if context is None:
                context = Context.__new__(Context, self.environment)
            return _made_private(self._run(context, inputs, key))
        except Exception as cause:
            raise from_exception(cause) from None
        finally:
            restore_floats(host)

    cdef list _run(self, Context context, list inputs, key):
        cdef Plan plan = self.plans.get(key)
        if plan is None:
            with context.limits():
                plan = self._remember(key, self.planner(inputs, True))
        bound = plan.bindings.current
        if bound is None:
            with self.environment.resources.lock, context.limits():
                plan, bound = self._bind(context, plan, inputs, key)
        if context.on_plan is not None:
            context.on_plan(self.planner, inputs)
        if self.keeps_inputs:
            inputs = [cnp.PyArray_NewCopy(<cnp.ndarray>array, cnp.NPY_CORDER) for array in inputs]
        return plan.run(context, bound, inputs)

    cdef tuple _bind(self, Context context, Plan plan, list inputs, key):
        """A plan that suits the weights as they are now, and its arrays."""
        if not plan.bindings.still_suit_weights():
            self.plans.clear()
            plan = self._remember(key, self.planner(inputs, True))
        try:
            return plan, plan.bindings.refresh(context)
        except (Error, MemoryError) as cause:
            if from_exception(cause).code is Code.INTERNAL:
                raise
        # Work on the weights failed. Done in its proper place, it may never be reached.
        plan = self.planner(inputs, False)
        return plan, plan.bindings.refresh(context)

    cdef Plan _remember(self, key, Plan plan):
        with self.environment.resources.lock:
            self.environment.plan_budget.admit(self, key, plan.nbytes)
            self.plans[key] = plan
        return plan

    cdef object _key(self, list inputs):
        cdef cnp.npy_intp sizes[KEY_ROOM]
        cdef Py_ssize_t used = 0, axis
        cdef cnp.ndarray array
        cdef bytes full = b""
        for array in inputs:
            if used + cnp.PyArray_NDIM(array) >= KEY_ROOM:
                full, used = full + (<char*>sizes)[: used * sizeof(cnp.npy_intp)], 0
            for axis in range(cnp.PyArray_NDIM(array)):
                sizes[used + axis] = cnp.PyArray_DIM(array, axis)
            used += cnp.PyArray_NDIM(array) + 1
            sizes[used - 1] = -1
        full += (<char*>sizes)[: used * sizeof(cnp.npy_intp)]
        for index in self.by_value:
            full += inputs[index].tobytes()
        return full


cdef list _made_private(list results):
    cdef Py_ssize_t index
    for index in range(len(results)):
        if not _is_private(<PyObject*>results[index]):
            results[index] = cnp.PyArray_NewCopy(<cnp.ndarray>results[index], cnp.NPY_CORDER)
    return results


cdef bint _is_private(PyObject* array) noexcept:
    """Whether nothing but the list of results can reach the array's memory."""
    cdef int wanted = cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_OWNDATA
    return _references(array) == 1 and cnp.PyArray_CHKFLAGS(<cnp.ndarray>array, wanted)


cdef bint _is_tensor(cnp.ndarray array, cnp.dtype dtype) except -1:
    # An array that came through pickle has a copy of its dtype.
    if array.descr is not dtype and array.descr != dtype:
        return False
    if not cnp.PyArray_ISOBJECT(array):
        return True
    if not cnp.PyArray_ISCARRAY_RO(array):
        return False
    cdef PyObject** items = <PyObject**>cnp.PyArray_DATA(array)
    cdef Py_ssize_t index
    for index in range(cnp.PyArray_SIZE(array)):
        if items[index] == NULL or type(<object>items[index]) is not bytes:
            return False
    return True


cdef class KeywordCall:
    """Calls a function of named arrays, for a dict of named arrays.

    Arrays of the right dtypes, in shapes that have been accepted before, go straight to their
    plan. Every other call goes to `_call_checked`, which a subclass supplies.
    """

    cdef Executable executable
    cdef tuple input_names, dtypes, output_names

    def _enable_shortcut(self, Executable executable, input_names, dtypes, output_names):
        self.input_names, self.dtypes = tuple(input_names), tuple(dtypes)
        self.executable, self.output_names = executable, tuple(output_names)

    def _disable_shortcut(self):
        self.executable = None

    def __call__(self, /, *positional, **named):
        cdef Executable executable = self.executable
        cdef Py_ssize_t index
        given = positional[0] if len(positional) == 1 and not named else named
        if (
            executable is None or (positional and given is named)
            or type(given) is not dict or len(given) != len(self.input_names)
        ):
            return self._call_checked(positional, named)
        cdef list inputs = []
        for index in range(len(self.input_names)):
            array = (<dict>given).get(self.input_names[index])
            if not (cnp.PyArray_CheckExact(array) and _is_tensor(array, self.dtypes[index])):
                return self._call_checked(positional, named)
            inputs.append(array)
        key = executable._key(inputs)
        if key not in executable.plans:
            return self._call_checked(positional, named)
        results = executable._answer(None, inputs, key)
        return {self.output_names[index]: results[index] for index in range(len(results))}
