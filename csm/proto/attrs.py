"""Node attributes as Python values.

Strings become `str` (see `attr_bytes`), types `DType`, shapes `Shape`, tensors arrays, functions
their names, and lists tuples.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from csm.dtypes import DType
from csm.errors import invalid, unimplemented
from csm.proto.messages import Message
from csm.proto.tensors import decode_shape, decode_tensor

Attrs: TypeAlias = dict[str, Any]

# TensorFlow's quantizer leaves it on nodes of any op.
_QUANTIZER_NOTE = "attr_map"
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": lambda data: data.decode(errors="surrogateescape"),
    "i": int,
    "f": float,
    "b": bool,
    "type": DType.from_proto,
    "shape": decode_shape,
    "tensor": decode_tensor,
    "func": lambda function: function.name,
}


def attr_bytes(text: str) -> bytes:
    """The exact bytes of a string attribute, which need not be UTF-8."""
    return text.encode(errors="surrogateescape")


def decode_attr(proto: Message) -> Any:
    kind = proto.WhichOneof("value")
    if kind == "list":
        for field, items in proto.list.ListFields():
            return tuple(map(_DECODERS[field.name], items))
        return ()
    if kind == "placeholder":
        raise unimplemented(f"the function template attribute ${proto.placeholder}")
    if kind is None:
        raise invalid("an attribute has no value")
    return _DECODERS[kind](getattr(proto, kind))


def decode_attrs(protos: Message) -> Attrs:
    """A node's attributes, without hints: their names start with an underscore, but for one."""
    names = [name for name in protos if not name.startswith("_") and name != _QUANTIZER_NOTE]
    return {name: decode_attr(protos[name]) for name in names}
