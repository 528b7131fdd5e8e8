from csm.runtime.instructions cimport Bundle, Instruction, Native, Return
from csm.runtime.values cimport Buffer, Value
