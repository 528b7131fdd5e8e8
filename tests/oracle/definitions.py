"""Which oracle defines an op, and whether csm's definition is the same."""

import numpy as np

from csm.ops import control
from csm.ops.registry import all_ops, names_in
from tests.oracle.lockstep import from_their_attr, their_definition

_THEIRS = names_in("csm.ops.tokenizers") | names_in("csm.ops.forests")
COMPANIONS_OPS = [op for op in all_ops() if op.name in _THEIRS]
CORE_OPS = [op for op in all_ops() if op.name not in _THEIRS]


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


def assert_defined_alike(op):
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
