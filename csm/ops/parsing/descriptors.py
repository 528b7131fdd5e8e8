"""Find a message type, and its fields, in the descriptors that a node holds or names."""

from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from csm.dtypes import DType
from csm.errors import invalid, unimplemented
from csm.proto.attrs import Attrs, attr_bytes
from csm.proto.pool import POOL

Kind = descriptor_pb2.FieldDescriptorProto
_INLINE, _LOCAL = "bytes://", ("local://", "")
# Those of TensorFlow's own messages that csm has a whole schema of, and that requests carry.
LOCAL_TYPES = tuple(
    f"tensorflow.{name}"
    for name in (
        *("Example", "Features", "Features.FeatureEntry", "Feature"),
        *("BytesList", "FloatList", "Int64List"),
        *("TensorProto", "TensorShapeProto", "TensorShapeProto.Dim"),
    )
)
_VARINT, _FIXED64, _DELIMITED, _GROUP, _FIXED32 = 0, 1, 2, 3, 5
_SIGNED, _UNSIGNED = (DType.int32, DType.int64), (DType.uint32, DType.uint64)
# How each type of field lies on the wire, and the dtypes that can hold it.
_FORMS: dict[int, tuple[int, tuple[DType, ...]]] = {
    Kind.TYPE_DOUBLE: (_FIXED64, (DType.float64,)),
    Kind.TYPE_FLOAT: (_FIXED32, (DType.float32, DType.float64)),
    Kind.TYPE_INT32: (_VARINT, _SIGNED),
    Kind.TYPE_SINT32: (_VARINT, _SIGNED),
    Kind.TYPE_SFIXED32: (_FIXED32, _SIGNED),
    Kind.TYPE_UINT32: (_VARINT, _UNSIGNED),
    Kind.TYPE_FIXED32: (_FIXED32, _UNSIGNED),
    Kind.TYPE_INT64: (_VARINT, (DType.int64,)),
    Kind.TYPE_SINT64: (_VARINT, (DType.int64,)),
    Kind.TYPE_SFIXED64: (_FIXED64, (DType.int64,)),
    Kind.TYPE_UINT64: (_VARINT, (DType.uint64,)),
    Kind.TYPE_FIXED64: (_FIXED64, (DType.uint64,)),
    Kind.TYPE_BOOL: (_VARINT, (DType.bool,)),
    Kind.TYPE_ENUM: (_VARINT, (DType.int32,)),
    Kind.TYPE_STRING: (_DELIMITED, (DType.string,)),
    Kind.TYPE_BYTES: (_DELIMITED, (DType.string,)),
    Kind.TYPE_MESSAGE: (_DELIMITED, (DType.string,)),
    Kind.TYPE_GROUP: (_GROUP, (DType.string,)),
}


class Field(NamedTuple):
    number: int
    kind: int
    wire_type: int
    is_repeated: bool
    is_packed: bool  # when it is written
    dtype: np.dtype[Any]
    default: Any


class Schema(NamedTuple):
    message_class: Any
    fields: list[Field]


def check_source(attrs: Attrs) -> None:
    source, name = attrs["descriptor_source"], attrs["message_type"]
    advice = f"put the descriptors in the graph, after {_INLINE}"
    if source in _LOCAL and name not in LOCAL_TYPES:
        raise unimplemented(f"csm has no descriptor of {name!r}; {advice}")
    if source not in _LOCAL and not source.startswith(_INLINE):
        raise unimplemented(f"descriptors cannot be read from {source[:100]!r}; {advice}")


def find_schema(
    source: str, message_type: str, names: tuple[str, ...], dtypes: tuple[DType, ...]
) -> Schema:
    if len(names) != len(dtypes):
        raise invalid(f"there are {len(names)} field names, but {len(dtypes)} dtypes")
    pool = POOL if source in _LOCAL else _pool_of(attr_bytes(source.removeprefix(_INLINE)))
    try:
        message = pool.FindMessageTypeByName(message_type)
    except (KeyError, UnicodeError, TypeError):  # the last two, for a name that is not UTF-8
        raise invalid(f"the descriptors have no message type {message_type!r}") from None
    known = {field.full_name: field for field in pool.FindAllExtensions(message)}
    known |= {field.name: field for field in message.fields}
    for name in names:
        if name not in known:
            raise invalid(f"{message_type} has no field {name!r}")
    kind = message_factory.GetMessageClass(message)
    return Schema(kind, [_field(kind, known[x], y) for x, y in zip(names, dtypes, strict=True)])


def _pool_of(data: bytes) -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    try:
        for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:
            pool.AddSerializedFile(file.SerializeToString())
    except (DecodeError, TypeError) as cause:
        raise invalid(f"descriptor_source is not a sound FileDescriptorSet: {cause}") from None
    return pool


def _field(message_class: Any, field: Any, dtype: DType) -> Field:
    wire_type, dtypes = _FORMS[field.type]
    if dtype not in dtypes:
        raise invalid(f"{field.full_name} goes with {' or '.join(map(str, dtypes))}, not {dtype}")
    # Not every release of protobuf says whether a field is repeated or packed, but each shows it.
    default, is_packed = field.default_value, False
    if is_repeated := isinstance(default, list):
        default = field.enum_type.values[0].number if field.enum_type else 0
    if dtype is DType.string:
        default = default.encode() if isinstance(default, str) else default or b""
    elif is_repeated and not field.is_extension:
        getattr(message := message_class(), field.name).append(default)
        is_packed = message.SerializePartialToString()[0] & 7 == _DELIMITED
    return Field(field.number, field.type, wire_type, is_repeated, is_packed, dtype.numpy, default)
