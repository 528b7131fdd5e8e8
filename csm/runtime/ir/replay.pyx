# cython: boundscheck=False, wraparound=False
"""Run a tape's steps again. A model has swept the caches by then, so they lie in flat arrays."""

from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport PyObject


cdef extern from "Python.h":
    object _call "PyObject_Vectorcall"(PyObject*, PyObject** given, size_t, PyObject* names)

ANYTHING = object()


cdef struct Step:
    PyObject* function
    PyObject* names  # of the last arguments, or NULL
    PyObject* expected  # NULL unless it is a guard
    int slot, positional, count


cdef class Replay:
    """Each step is the slot of its result, a function, its arguments' slots, the names of the last
    of those, and the result that is expected or `ANYTHING`. The sizes go in slot 0 of `start`.
    """

    cdef list start, owner
    cdef Step* steps
    cdef int* sources
    cdef Py_ssize_t result, most_arguments

    def __cinit__(self, list start not None, list steps not None, Py_ssize_t result):
        self.start, self.owner, self.result = start, steps, result
        counts = [len(each[2]) for each in steps]
        self.most_arguments = max(counts, default=0)
        self.steps = <Step*>PyMem_Calloc(len(steps) + 1, sizeof(Step))
        self.sources = <int*>PyMem_Calloc(sum(counts) + 1, sizeof(int))
        if self.steps == NULL or self.sources == NULL:
            raise MemoryError
        cdef Step* step = self.steps
        cdef int* source = self.sources
        for slot, function, slots, names, expected in steps:
            step.function, step.slot = <PyObject*>function, slot
            step.positional, step.count = len(slots) - len(names), len(slots)
            if names:
                step.names = <PyObject*>names
            if expected is not ANYTHING:
                step.expected = <PyObject*>expected
            step += 1
            for source[0] in slots:
                source += 1

    def __dealloc__(self):
        PyMem_Free(self.steps)
        PyMem_Free(self.sources)

    def __call__(self, given):
        """The result for these sizes, or None if the code would have gone another way."""
        cdef list values = self.start[:]
        values[0] = given
        cdef const Step* step = self.steps
        cdef const int* source = self.sources
        cdef int place
        cdef PyObject** arguments = <PyObject**>PyMem_Calloc(self.most_arguments + 1, sizeof(void*))
        if arguments == NULL:
            raise MemoryError
        try:
            while step.function != NULL:
                for place in range(step.count):
                    arguments[place] = PyList_GET_ITEM(values, source[place])
                value = values[step.slot] = _call(
                    step.function, arguments, step.positional, step.names
                )
                if step.expected != NULL and value != <object>step.expected:
                    return None
                source, step = source + step.count, step + 1
        finally:
            PyMem_Free(arguments)
        return values[self.result]


def as_tuple(*parts):
    return parts


def as_list(*parts):
    return list(parts)
