"""Try a shortcut, and fall back on the kernel."""

cimport numpy as cnp

cnp.import_array()


cdef class Attempt:
    """Called as a bound kernel is. `bind` makes that kernel, which most nodes never need."""

    cdef object shortcut, bind, kernel
    cdef bint shares

    def __init__(self, shortcut, bind, shares):
        self.shortcut, self.bind, self.shares = shortcut, bind, shares

    def __call__(self, context, inputs):
        try:
            result = self.shortcut(context, *inputs) if self.shares else self.shortcut(*inputs)
        except (ValueError, IndexError, TypeError, OverflowError):
            result = None
        if cnp.PyArray_CheckExact(result):
            return [result]
        if type(result) is list:
            return result
        # NumPy turns a result of rank 0 into a scalar, or into the string itself.
        if isinstance(result, cnp.generic):
            return [cnp.PyArray_FROM_O(result)]
        if self.kernel is None:
            self.kernel = self.bind()
        return self.kernel(context, inputs)
