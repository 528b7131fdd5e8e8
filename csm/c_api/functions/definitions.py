"""Describe csm's ops as TensorFlow describes its own: by OpDefs, and the types of attributes."""

import re
from contextlib import suppress

from csm.c_api.binding.handles import TF_Buffer
from csm.c_api.functions.graphs import TF_Graph
from csm.dtypes import DType
from csm.errors import Error, invalid, not_found, unimplemented
from csm.ops.registry import Op, all_ops, find_op
from csm.ops.signature import Argument
from csm.process.forking import delaying_fork
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr
from csm.proto.messages import Message

# In the order of TF_AttrType.
_TYPES = "string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func"
_BY_ANNOTATION = {
    "DType": "type", "Shape": "shape", "Array": "tensor", "ndarray": "tensor", "str": "string",
    "bool": "bool", "int": "int", "float": "float",
}  # fmt: skip
# For attributes that no kernel reads, and whose default does not tell.
_BY_NAME = {
    r"(\w+_)?shapes|Sout": "list(shape)",
    r"(\w+_)?shape": "shape",
    r"f|cond|body|\w+_branch|reducer|(update_)?computation|comparator|select|scatter": "func",
    r"\w+_m(in|ax)_val|num_args|num_batch_threads|max_batch_size|batch_timeout_micros": "int",
    r"\w*allowed_batch_sizes|\w+_timeout_micros|unspecified_dims": "list(int)",
    "metadata|serialized_options|var_name|frame_name|dimension_numbers|precision_config": "string",
    "unique|hashed_output|indices_are_sorted|is_stable": "bool",
    "internal_type|value_dtype": "type",
    "output_types": "list(type)",
    "allowed_devices|optimization_configs": "list(string)",
}
# A kernel would see only their names.
_FUNCTION_LISTS = "branches", "function_list"


def attr_names(op: Op) -> list[str]:
    """Without those that only csm's own passes set."""
    return sorted(name for name in op.attr_names if name[0] != "_")


def attr_type(op: Op, name: str) -> str:
    """As an OpDef spells it, such as `list(int)`."""
    if name not in attr_names(op):
        raise invalid(f"the op {op.name} has no attribute {name!r}")
    for arg in (*op.signature.inputs, *op.signature.outputs):
        if name == arg.count_attr:
            return "int"
        if name == arg.type_attr:
            return "list(type)" if arg.is_list and not arg.count_attr else "type"
    if name in op.calls:
        return "func"
    if name in _FUNCTION_LISTS:
        return "list(func)"
    annotation = getattr(op.kernel, "__annotations__", {}).get(name)
    if kind := _stated_type(str(annotation)) or _type_of(op.defaults.get(name)):
        return kind
    for names, kind in _BY_NAME.items():
        if re.fullmatch(names, name):
            return kind
    raise unimplemented(f"csm does not know the type of the attribute {name!r} of {op.name}")


def attr_type_number(kind: str) -> tuple[int, bool]:
    """The TF_AttrType of that spelling, and whether it is a list."""
    element = kind.removeprefix("list(").removesuffix(")")
    return _TYPES.index(element), element != kind


def default_attr(op: Op, name: str) -> Message:
    value = op.defaults[name]
    with suppress(Error):
        if (kind := attr_type(op, name)) == "shape":
            return encode_attr("shape", value)
        if kind == "float":
            value = float(value)
    return encode_attr(name, value)


def TF_GraphGetOpDef(graph: TF_Graph, op_type: str, buffer: TF_Buffer) -> None:
    if function := graph.functions.get(op_type):
        return buffer.fill(function.signature.SerializeToString())
    if (op := find_op(op_type)) is None:
        raise not_found(f"csm does not know the op {op_type!r}")
    return buffer.fill(_definition(op).SerializeToString())


def TF_GetAllOpList() -> TF_Buffer:
    with delaying_fork():
        listed = messages.OpList(op=map(_definition, all_ops()))
    return TF_Buffer(listed.SerializeToString())


def _stated_type(annotation: str) -> str | None:
    """An annotation may be text, or have been evaluated, which spells a Shape out."""
    annotation = re.sub(r"tuple\[int \| None, \.\.\.\] \| None", "Shape", annotation)
    words = [word for word in re.findall(r"\w+", annotation) if word in _BY_ANNOTATION]
    kind = _BY_ANNOTATION[words[0]] if words else None
    return f"list({kind})" if kind and annotation.startswith(("tuple", "Sequence")) else kind


def _type_of(default: object) -> str | None:
    if isinstance(default, tuple):
        return f"list({_type_of(default[0])})" if default else None
    return "type" if isinstance(default, DType) else _BY_ANNOTATION.get(type(default).__name__)


def _definition(op: Op) -> Message:
    definition = messages.OpDef(
        name=op.name,
        input_arg=map(_argument, op.signature.inputs),
        output_arg=map(_argument, op.signature.outputs),
    )
    for name in attr_names(op):
        attr = definition.attr.add(name=name)
        with suppress(Error):
            attr.type = attr_type(op, name)
        if name in op.defaults:
            attr.default_value.CopyFrom(default_attr(op, name))
    return definition


def _argument(arg: Argument) -> dict[str, object]:
    typing = "type_list_attr" if arg.is_list and not arg.count_attr else "type_attr"
    return {
        "name": arg.name,
        "type": int(arg.dtype or 0),
        typing: arg.type_attr,
        "number_attr": arg.count_attr,
        "is_ref": arg.is_ref,
    }
