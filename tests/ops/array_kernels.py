"""Run one kernel without a model."""

import numpy as np

from csm.native.core.kernel import Pool
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore


class Context:
    pool = Pool(2)

    def __init__(self):
        self.resources, self.files = ResourceStore(), FileGate()

    def reserve(self, shape, dtype):
        pass

    def poll(self):
        pass


def kernel(name):
    return find_op(name).kernel


def i32(values):
    return np.array(values, np.int32)
