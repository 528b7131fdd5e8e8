# distutils: extra_compile_args = -ftree-vectorize -fno-math-errno
# cython: cdivision=True
"""Shortcuts for variables. The float32 updates have no temporaries and no slow denormal numbers."""

cimport numpy as cnp
from libc.math cimport sqrtf

from csm.native.core.float_mode cimport FLUSH_DENORMALS, FloatMode, restore_floats, standard_floats

from csm.dtypes import DType
from csm.ops.arrays._gathering import take
from csm.ops.resources import Variable

cnp.import_array()


def read(dtype, handle):
    variable = handle.item()
    return variable.read() if type(variable) is Variable and variable.dtype is dtype else None


def gather(dtype, context, handle, indices):
    table = read(dtype, handle)
    return None if table is None else take(context, table, indices)


def accumulate(float sign, handle, value):
    variable = handle.item()
    if type(variable) is not Variable:
        return None
    with variable.lock:
        if (variable.dtype, variable.stored_shape) != (DType.float32, value.shape):
            return None
        with variable.mutate() as current:
            _accumulate(current, cnp.PyArray_FROM_OF(value, cnp.NPY_ARRAY_IN_ARRAY), sign)
    return []


cdef _accumulate(cnp.ndarray current, cnp.ndarray value, float sign):
    cdef float* total = <float*>current.data
    cdef const float* term = <float*>value.data
    cdef Py_ssize_t i, size = cnp.PyArray_SIZE(value)
    cdef FloatMode mode = standard_floats(FLUSH_DENORMALS)
    with nogil:
        for i in range(size):
            total[i] += sign * term[i]
    restore_floats(mode)


def adam(bint nesterov, *inputs):
    variables = [handle.item() for handle in inputs[:3]]
    scalars, gradient = inputs[3:9], cnp.PyArray_FROM_OF(inputs[9], cnp.NPY_ARRAY_IN_ARRAY)
    if any([x.ndim for x in scalars]) or {type(x) for x in variables} != {Variable}:
        return None
    weights, means, squares = variables
    with weights.lock:
        forms = {(variable.dtype, variable.stored_shape) for variable in variables}
        if forms != {(DType.float32, gradient.shape)} or len(set(variables)) < 3:
            return None
        with weights.mutate() as w, means.mutate() as m, squares.mutate() as v:
            _update(w, m, v, gradient, nesterov, [x.item() for x in scalars])
    return []


cdef _update(
    cnp.ndarray weights, cnp.ndarray means, cnp.ndarray squares, cnp.ndarray gradient,
    bint nesterov, list scalars,
):
    cdef float beta1_power, beta2_power, rate, beta1, beta2, epsilon, one = 1
    beta1_power, beta2_power, rate, beta1, beta2, epsilon = scalars
    rate = rate * sqrtf(one - beta2_power) / (one - beta1_power)
    cdef float* w = <float*>weights.data
    cdef float* m = <float*>means.data
    cdef float* v = <float*>squares.data
    cdef const float* g = <float*>gradient.data
    cdef Py_ssize_t i, size = cnp.PyArray_SIZE(gradient)
    cdef FloatMode mode = standard_floats(FLUSH_DENORMALS)  # idle moments decay into them
    with nogil:
        for i in range(size):
            m[i] += (g[i] - m[i]) * (one - beta1)
            v[i] += (g[i] * g[i] - v[i]) * (one - beta2)
        if nesterov:
            for i in range(size):
                w[i] -= (g[i] * (one - beta1) + beta1 * m[i]) * rate / (sqrtf(v[i]) + epsilon)
        else:
            for i in range(size):
                w[i] -= m[i] * rate / (sqrtf(v[i]) + epsilon)
    restore_floats(mode)
