from csm.runtime.instructions cimport Instruction, Layer, Map, Native, Reduce, Return
from csm.runtime.values cimport Value
