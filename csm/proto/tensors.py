"""Tensors and shapes, to and from their messages."""

import math

import numpy as np

from csm.dtypes import Array, DType, Shape, check_rank, format_shape, nominal_size, zeros
from csm.errors import invalid, unimplemented
from csm.process import limits
from csm.proto import messages
from csm.proto.messages import Message

_VALUE_FIELDS = {
    DType.float32: "float_val",
    DType.float64: "double_val",
    DType.int64: "int64_val",
    DType.uint32: "uint32_val",
    DType.uint64: "uint64_val",
    DType.bool: "bool_val",
    DType.string: "string_val",
}


def decode_shape(proto: Message) -> Shape:
    if proto.unknown_rank:
        return None
    return tuple([dim.size if dim.size >= 0 else None for dim in proto.dim])


def encode_shape(shape: Shape) -> Message:
    if shape is None:
        return messages.TensorShapeProto(unknown_rank=True)
    return messages.TensorShapeProto(dim=[{"size": -1 if n is None else n} for n in shape])


def decode_tensor(proto: Message) -> Array:
    """The value of a TensorProto. It may be read-only."""
    dtype = DType.from_proto(proto.dtype)
    shape = tuple([dim.size for dim in proto.tensor_shape.dim])
    if dtype in (DType.resource, DType.variant):
        raise unimplemented(f"a constant of dtype {dtype} is not supported")
    check_rank(len(shape))
    if min(shape, default=0) < 0:
        raise invalid(f"a constant has the shape {format_shape(shape)}")
    limits.poll(nominal_size(shape))
    size, content = math.prod(shape), proto.tensor_content
    if content and dtype is DType.string:
        return _decode_packed_strings(content, size).reshape(shape)
    if content:
        if len(content) != size * dtype.numpy.itemsize:
            raise invalid(f"a {dtype} constant of {size} elements has {len(content)} bytes")
        return np.frombuffer(content, dtype.numpy).reshape(shape)
    values = listed_values(proto, dtype)[:size]
    if len(values) == 0:
        return zeros(shape, dtype.numpy)
    if len(values) < size:  # the last value stands for all that follow
        listed, values = values, np.empty(size, dtype.numpy)
        values[: len(listed)], values[len(listed) :] = listed, listed[-1:]
    return values.reshape(shape)


def encode_tensor(array: Array, dtype: DType | None = None) -> Message:
    dtype = dtype or DType.from_numpy(array.dtype)
    proto = messages.TensorProto(dtype=int(dtype), tensor_shape=encode_shape(array.shape))
    if dtype is DType.string:
        proto.string_val.extend(array.ravel().tolist())
    else:
        proto.tensor_content = array.tobytes()
    return proto


def encode_listed(array: Array, dtype: DType) -> Message:
    """A TensorProto of nothing but the elements, in the repeated field for their dtype."""
    flat, field = array.ravel(), _VALUE_FIELDS.get(dtype, "int_val")
    if dtype in (DType.float16, DType.bfloat16):
        flat, field = flat.view(np.uint16), "half_val"
    elif flat.dtype.kind == "c":
        field = "scomplex_val" if dtype is DType.complex64 else "dcomplex_val"
        flat = flat.view(flat.real.dtype)
    return messages.TensorProto(**{field: flat.tolist()})


def listed_values(proto: Message, dtype: DType) -> Array:
    if dtype in (DType.float16, DType.bfloat16):
        return np.array(proto.half_val[:], np.int32).astype(np.uint16).view(dtype.numpy)
    if dtype is DType.complex64:
        return np.array(proto.scomplex_val[:], np.float32).view(np.complex64)
    if dtype is DType.complex128:
        return np.array(proto.dcomplex_val[:], np.float64).view(np.complex128)
    if dtype.name.startswith(("float8", "float4")):
        return np.frombuffer(proto.float8_val, dtype.numpy)
    if dtype in _VALUE_FIELDS:
        return np.array(getattr(proto, _VALUE_FIELDS[dtype])[:], dtype.numpy)
    return np.array(proto.int_val[:], np.int32).astype(dtype.numpy)


def _decode_packed_strings(content: bytes, count: int) -> Array:
    """All the lengths as varints, then all the bytes."""
    lengths, position = [], 0
    for _ in range(min(count, len(content))):
        length = shift = 0
        for byte in content[position : position + 5]:
            length |= (byte & 0x7F) << shift
            position, shift = position + 1, shift + 7
            if byte < 0x80:
                break
        lengths.append(length)
    if len(lengths) != count or position + sum(lengths) != len(content):
        raise invalid(f"a string constant's bytes do not hold its {count} elements")
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index], position = content[position : position + length], position + length
    return strings
