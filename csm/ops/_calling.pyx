# cython: boundscheck=False, wraparound=False
"""Call one node's kernel or shortcut on a flat list of tensors, at little cost beyond its own."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_Occurred
from cpython.ref cimport PyObject

from functools import partial

import numpy as np

from csm.dtypes import box


cdef extern from "Python.h":
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t count, PyObject* names)

cdef extern from "numpy/arrayobject.h":
    bint PyTypeNum_ISNUMBER(int)

cdef enum:
    MOST_ON_THE_STACK = 64
    # On more elements, NumPy's own preparations hardly count, and it lets go of the GIL.
    LARGEST_BARE_LOOP = 512

cnp.import_array()


cdef class NodeCall:
    """Called as a bound kernel is. From compiled code, `call` may give a lone tensor as it is."""

    def __call__(self, context, inputs):
        result = self.call(context, inputs if type(inputs) is list else list(inputs))
        return result if type(result) is list else [result]

    cdef object call(self, context, list inputs):
        raise NotImplementedError


@cython.final
cdef class Bound(NodeCall):
    """A kernel with its keywords.

    `arguments` has, for each input argument, how many tensors it takes if it is a list, and whether
    they are handles. `outputs` says which of the output arguments are lists.
    """

    cdef object kernel
    cdef dict keywords
    cdef tuple arguments, outputs
    cdef bint wants_context

    def __init__(self, kernel, dict keywords, bint wants_context, arguments, outputs):
        self.kernel, self.keywords, self.wants_context = kernel, keywords, wants_context
        self.arguments, self.outputs = tuple(arguments), tuple(outputs)

    cdef object call(self, context, list inputs):
        cdef dict keywords = self.keywords
        if self.wants_context:
            keywords = keywords.copy()
            keywords["context"] = context
        result = self.kernel(*_grouped(inputs, self.arguments), **keywords)
        if len(self.outputs) == 1:
            if not self.outputs[0]:
                return _as_tensor(result)
            result = (result,)
        cdef list tensors = []
        for is_list, item in zip(self.outputs, result or (), strict=True):
            if is_list:
                tensors += [_as_tensor(x) for x in item]
            else:
                tensors.append(_as_tensor(item))
        return tensors


@cython.boundscheck(True)
cdef list _grouped(list inputs, tuple arguments):
    cdef list grouped = []
    cdef Py_ssize_t taken = 0, count
    for length, is_handle in arguments:
        if length is not None:
            count = length
            run = inputs[taken : taken + count]
            grouped.append([x.item() for x in run] if is_handle else run)
            taken += count
        elif taken < len(inputs):
            grouped.append(inputs[taken].item() if is_handle else inputs[taken])
            taken += 1
    return grouped


cdef inline object _as_tensor(result):
    # NumPy turns a result of rank 0 into a scalar.
    if cnp.PyArray_CheckExact(result):
        return result
    is_number = isinstance(result, cnp.generic) and not isinstance(result, bytes)
    return cnp.PyArray_FROM_O(result) if is_number else box(result)


cdef class Attempt(NodeCall):
    """A shortcut, and else the kernel. `bind` makes that kernel, which most nodes never need."""

    def __init__(self, shortcut, bind, shares):
        self.shortcut, self.first, self.bind, self.shares = shortcut, (), bind, shares
        if type(shortcut) is partial and not shortcut.keywords:
            self.shortcut, self.first = shortcut.func, shortcut.args
        self.is_ufunc = type(shortcut) is np.ufunc and shortcut.signature is None

    cdef object call(self, context, list inputs):
        try:
            result = self.try_shortcut(context, inputs)
        except (ValueError, IndexError, TypeError, OverflowError):
            result = None
        if cnp.PyArray_CheckExact(result) or type(result) is list:
            return result
        # NumPy turns a result of rank 0 into a scalar, or into the string itself.
        if isinstance(result, cnp.generic):
            return cnp.PyArray_FROM_O(result)
        if self.kernel is None:
            self.kernel = self.bind()
        return self.kernel(context, inputs)

    cdef object try_shortcut(self, context, list inputs):
        cdef PyObject* arguments[MOST_ON_THE_STACK]
        cdef Py_ssize_t index, count = len(self.first)
        if self.is_ufunc and len(inputs) == 2:
            return apply_pairwise(<cnp.ufunc>self.shortcut, inputs[0], inputs[1])
        if count + len(inputs) >= MOST_ON_THE_STACK:
            return self.shortcut(*self.first, *[context] * self.shares, *inputs)
        for index in range(count):
            arguments[index] = <PyObject*>self.first[index]
        arguments[count] = <PyObject*>context
        count += self.shares
        for index in range(len(inputs)):
            arguments[count + index] = <PyObject*>inputs[index]
        return PyObject_Vectorcall(self.shortcut, arguments, count + len(inputs), NULL)


cdef object apply_pairwise(cnp.ufunc function, cnp.ndarray x, cnp.ndarray y):
    """`function(x, y)`. Small operands that need no casting go straight to its inner loop."""
    cdef cnp.ndarray model = x if cnp.PyArray_NDIM(x) >= cnp.PyArray_NDIM(y) else y
    cdef cnp.npy_intp size = cnp.PyArray_SIZE(model)
    cdef int loop = _loop_for(function, cnp.PyArray_TYPE(x))
    if loop < 0 or cnp.PyArray_TYPE(y) != cnp.PyArray_TYPE(x) or not 0 < size <= LARGEST_BARE_LOOP:
        return function(x, y)
    cdef cnp.npy_intp[3] steps = [_step_within(x, model), _step_within(y, model), 0]
    if steps[0] < 0 or steps[1] < 0:
        return function(x, y)
    cdef cnp.ndarray result = cnp.PyArray_SimpleNew(
        cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), function.types[3 * loop + 2]
    )
    cdef char* operands[3]
    operands[:] = [cnp.PyArray_BYTES(x), cnp.PyArray_BYTES(y), cnp.PyArray_BYTES(result)]
    steps[2] = cnp.PyArray_ITEMSIZE(result)
    function.functions[loop](operands, &size, steps, function.data[loop] if function.data else NULL)
    if PyErr_Occurred():
        _raise_pending()
    return result


cdef int _raise_pending() except -1:
    return -1


cdef inline int _loop_for(cnp.ufunc function, int kind) noexcept:
    cdef int loop
    if function.nin == 2 and function.nout == 1 and PyTypeNum_ISNUMBER(kind):
        for loop in range(function.ntypes):
            if function.types[3 * loop] == function.types[3 * loop + 1] == kind:
                return loop if function.functions[loop] != NULL else -1
    return -1


cdef inline cnp.npy_intp _step_within(cnp.ndarray operand, cnp.ndarray model) noexcept:
    """In bytes, from one element of the result to the next. -1 if there is no one such step."""
    if not cnp.PyArray_ISCARRAY_RO(operand):
        return -1
    if operand is model or cnp.PyArray_SAMESHAPE(operand, model):
        return cnp.PyArray_ITEMSIZE(operand)
    return 0 if cnp.PyArray_SIZE(operand) == 1 else -1
