from csm.runtime.instructions cimport Finishing, Instruction, Layer, Map, Native, Uses
from csm.runtime.parameters cimport Constant
from csm.runtime.values cimport Value
