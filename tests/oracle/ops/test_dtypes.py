"""In each dtype that TensorFlow has a CPU kernel for, an op runs or is refused beforehand."""

import itertools

import numpy as np
import pytest
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from csm.dtypes import DType
from tests.ops.retyping import outcome, recorded

_SIGNED = ["int16", "int32", "int64", "int8"]
_INTEGERS = [*_SIGNED, "uint16", "uint32", "uint64", "uint8"]
# What TensorFlow runs and csm refuses, by op.
LACKING = {
    "Acos": _SIGNED,
    "ClipByValue": ["complex128", "complex64"],
    "LeakyRelu": _INTEGERS,
    "LeakyReluGrad": _INTEGERS,
    "SerializeTensor": ["resource", "variant"],
}


def their_dtypes(name, attrs):
    """The combinations of type attributes that a CPU kernel is registered for."""
    found = set()
    for kernel in get_registered_kernels_for_op(name).kernel:
        if kernel.device_type == "CPU" and not kernel.label:
            choices = [
                [(x.name, DType(number)) for number in x.allowed_values.list.type]
                for x in kernel.constraint
                if isinstance(attrs.get(x.name), DType)
            ]
            found.update(itertools.product(*choices))
    return [dict(pairs) for pairs in sorted(found)]


@pytest.mark.parametrize("name", sorted(recorded()))
def test_dtypes_are_known_beforehand(name):
    refused = set()
    for nodes in recorded()[name]:
        for dtypes in their_dtypes(name, nodes[-1][3]):
            result = outcome(nodes, dtypes)
            assert result not in ("UNIMPLEMENTED", "crashes"), dtypes
            if result == "refused":
                refused.add(" ".join(map(str, dtypes.values())))
    assert sorted(refused) == LACKING.get(name, [])


def test_booleans_subtract(ops):
    handle = ops.VarHandleOp(dtype="bool", shape=(4,), shared_name="booleans")
    ops.AssignVariableOp(resource=handle, value=np.array([False, False, True, True]))
    updates = np.array([False, True, False, True])
    ops.ResourceScatterNdSub(ref=handle, indices=np.arange(4)[:, None], updates=updates)
    ops.ReadVariableOp(resource=handle, dtype="bool")
