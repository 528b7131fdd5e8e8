from csm.limits cimport poll
from csm.runtime.program cimport Operation
from csm.runtime.values cimport Value


cdef class _Translation:
    cdef readonly object _compiler, _graph, _arguments, _results
    cdef readonly list _operations, _dtypes
    cdef readonly dict _known, _referents, _outputs
