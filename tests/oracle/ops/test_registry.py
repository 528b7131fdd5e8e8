import numpy as np
import pytest

from csm.ops import control
from csm.ops.registry import all_ops
from tests.oracle.lockstep import COMPARED, from_their_attr, their_definition


def ours(arg):
    return arg.name, arg.dtype or 0, arg.type_attr, arg.count_attr, arg.is_list, arg.is_ref


def theirs(arg):
    is_list = bool(arg.number_attr or arg.type_list_attr)
    type_attr = arg.type_attr or arg.type_list_attr
    return arg.name, arg.type, type_attr, arg.number_attr, is_list, arg.is_ref


def comparable(default):
    """Float attributes are stored in single precision."""
    if isinstance(default, tuple):
        return tuple(map(comparable, default))
    if isinstance(default, np.ndarray):
        return default.tolist()
    return str(np.float32(default)) if isinstance(default, float) else default


# TensorFlow.js's converter writes these, and TensorFlow has no definition of them.
JAVASCRIPT = ("Prelu", "FusedDepthwiseConv2dNative")
# Nor has it one of the StableHLO ops, which only a module can hold.
OPS = [op for op in all_ops() if op.name not in JAVASCRIPT and not op.name.startswith("Hlo")]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_definition_matches_tensorflow(op):
    definition = their_definition(op.name)
    assert [ours(arg) for arg in op.signature.inputs] == list(map(theirs, definition.input_arg))
    assert [ours(arg) for arg in op.signature.outputs] == list(map(theirs, definition.output_arg))
    extra = {"_compiled", *["output_quantization_axis"] * op.name.endswith("Hybrid")}
    assert op.attr_names - extra == {attr.name for attr in definition.attr}
    assert {
        name: comparable(value) for name, value in op.defaults.items() if name not in extra
    } == {
        attr.name: comparable(from_their_attr(attr.default_value))
        for attr in definition.attr
        if attr.HasField("default_value")
    }
    if definition.is_stateful and op.kernel is not control.identity:
        assert not op.is_pure


def test_every_op_was_compared(request):
    if request.config.args != ["tests/oracle"] or request.config.option.keyword:
        pytest.skip("only the whole suite reaches every op")
    assert sorted({op.name for op in all_ops()} - COMPARED) == []
