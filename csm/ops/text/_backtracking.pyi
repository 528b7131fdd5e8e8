from enum import IntEnum

from csm.dtypes import Array

class Opcode(IntEnum):
    RUN = 0
    FORK = 1
    JUMP = 2
    MARK = 3
    START = 4
    END = 5
    BOUNDARY = 6
    NO_BOUNDARY = 7
    MATCH = 8

class Role(IntEnum):
    OUTSIDE = 0
    MEMBER = 1
    UNDECIDED = 2

class Program:
    def __new__(cls, code: Array, roles: Array, openers: Array) -> Program: ...
