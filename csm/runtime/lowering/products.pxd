from csm.runtime.builder cimport Builder, require
from csm.runtime.lowering.rules cimport Call
from csm.runtime.values cimport Value, size_of
