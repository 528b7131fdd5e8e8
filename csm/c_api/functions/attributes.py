"""Set the attributes of eager ops and of new operations, and read those of a graph's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, Protocol

from csm.c_api.binding.handles import Tensor, TF_Buffer, copy_array
from csm.c_api.functions.definitions import attr_names, attr_type, attr_type_number, default_attr
from csm.c_api.functions.graphs import TF_Operation
from csm.c_api.functions.library import check_dtypes
from csm.c_api.functions.shapes import from_dims, to_dims
from csm.dtypes import DType
from csm.errors import Code, Error, invalid
from csm.ops.registry import Op, find_op
from csm.ops.signature import Argument
from csm.proto import messages
from csm.proto.attrs import Attrs
from csm.proto.messages import Message
from csm.proto.parsing import copy_of
from csm.proto.tensors import decode_shape, decode_tensor, encode_shape, encode_tensor


class TF_AttrMetadata(NamedTuple):
    is_list: bool
    list_size: int
    type: int
    total_size: int


class Attributed(Protocol):
    def set_attr(self, name: str, attr_value: bytes) -> None:
        """`attr_value` is a serialised AttrValue."""


class _Kind(NamedTuple):
    field: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _encode_tensor(tensor: Tensor) -> Message:
    return encode_tensor(tensor.view(), tensor.dtype)


def _decode_tensor(proto: Message) -> Tensor:
    return copy_array(decode_tensor(proto), DType.from_proto(proto.dtype))


def _encode_shape(dims: list[int] | None) -> Message:
    return encode_shape(from_dims(dims))


def _decode_shape(proto: Message) -> list[int] | None:
    return to_dims(decode_shape(proto))


# By the word in the functions' names, in the order of TF_AttrType.
_KINDS = {
    "String": _Kind("s", bytes, bytes),
    "Int": _Kind("i", int, int),
    "Float": _Kind("f", float, float),
    "Bool": _Kind("b", bool, bool),
    "Type": _Kind("type", int, int),
    "Shape": _Kind("shape", _encode_shape, _decode_shape),
    "Tensor": _Kind("tensor", _encode_tensor, _decode_tensor),
}
_FIELDS = [*[kind.field for kind in _KINDS.values()], "placeholder", "func"]
_SHAPE_PROTO = _Kind("shape", bytes, methodcaller("SerializeToString"))


def implied_attrs(op: Op, given: Attrs, dtypes: Sequence[DType], lists: Sequence[int]) -> Attrs:
    """The attributes that follow from an op's inputs, among which were lists of these lengths."""
    attrs = attrs_of_inputs(op, given, dtypes, lists)
    counts = [_count(argument, attrs) for argument in op.signature.inputs]
    if sum(counts) != len(dtypes):
        raise invalid(f"it takes {sum(counts)} inputs, not {len(dtypes)}")
    check_dtypes(op.input_dtypes(op.with_defaults(attrs)), dtypes)
    return {name: value for name, value in attrs.items() if name not in given}


def attrs_of_inputs(op: Op, given: Attrs, dtypes: Sequence[DType], lists: Sequence[int]) -> Attrs:
    """Those that are given, and those that follow from the inputs so far."""
    attrs, position, lengths = dict(given), 0, iter(lists)
    for number, argument in enumerate(op.signature.inputs):
        if argument.is_list:
            rest = len(dtypes) - position - (len(op.signature.inputs) - number - 1)
            count = next(lengths, max(rest, 0))
            listed = count if argument.count_attr else tuple(dtypes[position : position + count])
            attrs.setdefault(argument.count_attr or argument.type_attr, listed)
        count = _count(argument, attrs)
        if argument.type_attr and count and position < len(dtypes):
            attrs.setdefault(argument.type_attr, dtypes[position])
        position += count
    return attrs


def _count(argument: Argument, attrs: Attrs) -> int:
    if not argument.is_list:
        return 1
    return (
        int(attrs[argument.count_attr]) if argument.count_attr else len(attrs[argument.type_attr])
    )


def _store(target: Attributed, name: str, **fields: Any) -> None:
    target.set_attr(name, messages.AttrValue(**fields).SerializeToString())


def _set(kind: _Kind, target: Attributed, name: str, value: Any) -> None:
    _store(target, name, **{kind.field: kind.encode(value)})


def _set_list(kind: _Kind, target: Attributed, name: str, values: list[Any]) -> None:
    _store(target, name, list={kind.field: list(map(kind.encode, values))})


def TF_SetAttrFuncName(target: Attributed, name: str, value: bytes) -> None:
    _store(target, name, func={"name": value.decode()})


def TF_SetAttrValueProto(target: Attributed, name: str, proto: bytes) -> None:
    target.set_attr(name, copy_of(messages.AttrValue, proto, "the proto").SerializeToString())


def TF_SetAttrPlaceholder(target: Attributed, name: str, placeholder: str) -> None:
    _store(target, name, placeholder=placeholder)


def TF_SetAttrTensorShapeProto(target: Attributed, name: str, proto: bytes) -> None:
    _store(target, name, shape=copy_of(messages.TensorShapeProto, proto, "the proto"))


def TF_SetAttrTensorShapeProtoList(target: Attributed, name: str, protos: list[bytes]) -> None:
    shapes = [copy_of(messages.TensorShapeProto, proto, "a proto") for proto in protos]
    _store(target, name, list={"shape": shapes})


def TF_TensorFromProto(buffer: TF_Buffer, tensor: Tensor) -> None:
    tensor.become(_decode_tensor(copy_of(messages.TensorProto, buffer.data, "the buffer")))


def TF_OperationGetNumAttrs(operation: TF_Operation) -> int:
    return len(_names(operation))


def TF_OperationGetAttrName(operation: TF_Operation, index: int) -> bytes:
    if not 0 <= index < len(names := _names(operation)):
        raise Error(Code.OUT_OF_RANGE, f"operation {operation.name!r} has no attribute {index}")
    return names[index].encode()


def TF_OperationGetAttrNameLength(operation: TF_Operation, index: int) -> int:
    return len(TF_OperationGetAttrName(operation, index))


def _names(operation: TF_Operation) -> list[str]:
    op = find_op(operation.node.op)
    return sorted({*operation.node.attr, *(op.defaults.keys() & attr_names(op) if op else ())})


def _find(operation: TF_Operation, name: str) -> Message:
    if name in operation.node.attr:
        return operation.node.attr[name]
    op = find_op(operation.node.op)
    if op and name in op.defaults and name in op.attr_names:
        return default_attr(op, name)
    raise invalid(f"operation {operation.name!r} has no attribute {name!r}")


def _contents(value: Message) -> tuple[str, Any]:
    """The field that is set, and what it holds. An empty list has no such field."""
    if (field := value.WhichOneof("value")) != "list":
        return field or "", [getattr(value, field)] if field else []
    return next(((field.name, items) for field, items in value.list.ListFields()), ("", []))


def _get_all(kind: _Kind, is_list: bool, operation: TF_Operation, name: str) -> list[Any]:
    value = _find(operation, name)
    field, items = _contents(value)
    if value.HasField("list") != is_list or (field != kind.field and (items or not is_list)):
        raise invalid(f"attribute {name!r} of {operation.name!r} is of another type")
    return list(map(kind.decode, items))


def _get(kind: _Kind, operation: TF_Operation, name: str) -> Any:
    return _get_all(kind, False, operation, name)[0]


def TF_OperationGetAttrValueProto(operation: TF_Operation, name: str, buffer: TF_Buffer) -> None:
    buffer.fill(_find(operation, name).SerializeToString())


def TF_OperationGetAttrTensorShapeProto(
    operation: TF_Operation, name: str, buffer: TF_Buffer
) -> None:
    buffer.fill(_get(_SHAPE_PROTO, operation, name))


def TF_OperationGetAttrTensorShapeProtoList(operation: TF_Operation, name: str) -> list[TF_Buffer]:
    return list(map(TF_Buffer, _get_all(_SHAPE_PROTO, True, operation, name)))


def TF_OperationGetAttrMetadata(operation: TF_Operation, name: str) -> TF_AttrMetadata:
    value = _find(operation, name)
    (field, items), is_list = _contents(value), value.HasField("list")
    field = field or _field_of_empty_list(operation, name)
    total = sum(map(len, items)) if field == "s" else -1
    if field == "shape" and (is_list or not items[0].unknown_rank):
        total = sum(len(shape.dim) for shape in items)
    return TF_AttrMetadata(is_list, len(items) if is_list else -1, _FIELDS.index(field), total)


def _field_of_empty_list(operation: TF_Operation, name: str) -> str:
    """Only the op's definition can say."""
    with suppress(Error):
        return _FIELDS[attr_type_number(attr_type(operation.op, name))[0]]
    return "i"


TFE_OpSetAttrValueProto = TF_SetAttrValueProto
TFE_OpSetAttrFunctionName = TF_SetAttrFuncName
for _word, _kind in _KINDS.items():
    globals().update(
        {
            f"TF_SetAttr{_word}": partial(_set, _kind),
            f"TFE_OpSetAttr{_word}": partial(_set, _kind),
            f"TF_SetAttr{_word}List": partial(_set_list, _kind),
            f"TFE_OpSetAttr{_word}List": partial(_set_list, _kind),
            f"TF_OperationGetAttr{_word}": partial(_get, _kind),
            f"TF_OperationGetAttr{_word}List": partial(_get_all, _kind, True),
        }
    )
