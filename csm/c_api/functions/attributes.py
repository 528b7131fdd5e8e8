"""Set the attributes of eager ops and of new operations, and read those of a graph's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from csm.c_api.binding.handles import Tensor, TF_Buffer, copy_array
from csm.c_api.functions.graphs import TF_Operation
from csm.c_api.functions.shapes import from_dims, to_dims
from csm.dtypes import DType
from csm.errors import invalid
from csm.ops.registry import Op, find_op
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr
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
    """Each value is a serialised AttrValue."""

    attrs: dict[str, bytes]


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
_FIELD_WORDS = {"dtype": "type", "shape": "shape", "float": "f", "str": "s", "bool": "b"}


def implied_attrs(op: Op, given: Attrs, dtypes: Sequence[DType], lists: Sequence[int]) -> Attrs:
    """The attributes that follow from an op's inputs, among which were lists of these lengths."""
    attrs, position, lengths = dict(given), 0, iter(lists)
    for number, argument in enumerate(op.signature.inputs):
        count = 1
        if argument.is_list:
            rest = len(dtypes) - position - (len(op.signature.inputs) - number - 1)
            count = next(lengths, max(rest, 0))
            if argument.count_attr:
                count = attrs.setdefault(argument.count_attr, count)
            else:
                listed = tuple(dtypes[position : position + count])
                count = len(attrs.setdefault(argument.type_attr, listed))
        if argument.type_attr and count and position < len(dtypes):
            attrs.setdefault(argument.type_attr, dtypes[position])
        position += count
    if position != len(dtypes):
        raise invalid(f"it takes {position} inputs, not {len(dtypes)}")
    if list(dtypes) != (wanted := op.input_dtypes(op.with_defaults(attrs))):
        spelled = [", ".join(map(str, each)) for each in (wanted, dtypes)]
        raise invalid("expected inputs of the dtypes ({}), not ({})".format(*spelled))
    return {name: value for name, value in attrs.items() if name not in given}


def _store(target: Attributed, name: str, **fields: Any) -> None:
    target.attrs[name] = messages.AttrValue(**fields).SerializeToString()


def _set(kind: _Kind, target: Attributed, name: str, value: Any) -> None:
    _store(target, name, **{kind.field: kind.encode(value)})


def _set_list(kind: _Kind, target: Attributed, name: str, values: list[Any]) -> None:
    _store(target, name, list={kind.field: list(map(kind.encode, values))})


def TF_SetAttrFuncName(target: Attributed, name: str, value: bytes) -> None:
    _store(target, name, func={"name": value.decode()})


def TF_SetAttrValueProto(target: Attributed, name: str, proto: bytes) -> None:
    target.attrs[name] = copy_of(messages.AttrValue, proto, "the proto").SerializeToString()


def _find(operation: TF_Operation, name: str) -> Message:
    if name in operation.node.attr:
        return operation.node.attr[name]
    op = find_op(operation.node.op)
    if op and name in op.defaults and name in op.attr_names:
        return encode_attr(name, op.defaults[name])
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


def TF_OperationGetAttrMetadata(operation: TF_Operation, name: str) -> TF_AttrMetadata:
    value = _find(operation, name)
    (field, items), is_list = _contents(value), value.HasField("list")
    field = field or _field_of_empty_list(operation, name)
    total = sum(map(len, items)) if field == "s" else -1
    if field == "shape" and (is_list or not items[0].unknown_rank):
        total = sum(len(shape.dim) for shape in items)
    return TF_AttrMetadata(is_list, len(items) if is_list else -1, _FIELDS.index(field), total)


def _field_of_empty_list(operation: TF_Operation, name: str) -> str:
    """Only the op's definition can say: its arguments' types, or its kernel's annotations."""
    if (op := find_op(operation.node.op)) is None:
        return "i"
    if any(x.type_attr == name for x in (*op.signature.inputs, *op.signature.outputs)):
        return "type"
    annotation = str(getattr(op.kernel, "__annotations__", {}).get(name, name)).lower()
    return next((field for word, field in _FIELD_WORDS.items() if word in annotation), "i")


TFE_OpSetAttrValueProto = TF_SetAttrValueProto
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
