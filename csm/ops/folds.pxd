# The ways in which scans and scatters combine numbers, as NumPy's ufuncs of those names do.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

ctypedef fused number:
    float
    double
    int32_t
    int64_t

cdef enum Fold:
    ADD
    SUBTRACT
    MULTIPLY
    MAXIMUM
    MINIMUM
    REPLACE
    OTHER


cdef inline Fold fold_of(ufunc) except *:
    """None replaces."""
    cdef tuple names = ("add", "subtract", "multiply", "maximum", "minimum")
    if ufunc is None:
        return REPLACE
    return <Fold><int>names.index(ufunc.__name__) if ufunc.__name__ in names else OTHER


cdef inline bint is_number(int kind) noexcept:
    return kind in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64, cnp.NPY_INT32, cnp.NPY_INT64)


cdef inline number folded(Fold fold, number total, number term) noexcept nogil:
    if fold == ADD:
        return total + term
    if fold == SUBTRACT:
        return total - term
    if fold == MULTIPLY:
        return total * term
    cdef number best
    if fold == MAXIMUM:
        best = term if term > total else total
    else:
        best = term if term < total else total
    if number is float or number is double:
        best = term if term != term else best
    return best


cdef inline void fold_run(
    Fold fold, number* out, const number* totals, const number* terms, Py_ssize_t count
) noexcept nogil:
    """Each has a loop of its own, which the compiler vectorises."""
    cdef Py_ssize_t i
    if fold == ADD:
        for i in range(count):
            out[i] = folded(ADD, totals[i], terms[i])
    elif fold == SUBTRACT:
        for i in range(count):
            out[i] = folded(SUBTRACT, totals[i], terms[i])
    elif fold == MULTIPLY:
        for i in range(count):
            out[i] = folded(MULTIPLY, totals[i], terms[i])
    elif fold == MAXIMUM:
        for i in range(count):
            out[i] = folded(MAXIMUM, totals[i], terms[i])
    else:
        for i in range(count):
            out[i] = folded(MINIMUM, totals[i], terms[i])
