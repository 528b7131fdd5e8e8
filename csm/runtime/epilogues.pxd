from csm.runtime.instructions cimport Finishing, Instruction, Layer, Map, Native, Uses
from csm.runtime.parameters cimport Constant, Parameter
from csm.runtime.values cimport Value
