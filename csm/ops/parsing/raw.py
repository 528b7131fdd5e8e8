"""Ops that convert between tensors and their bytes."""

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, scalar
from csm.ops.numeric import DATA, NUMBER
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.text._strings import lengths
from csm.process.forking import delaying_fork
from csm.proto import messages
from csm.proto.tensors import decode_shape, decode_tensor, encode_tensor


def _with_new_axis(strings: Fact, *_: object) -> Shape:
    return None if strings.shape is None else (*strings.shape, None)


def _from_bytes(
    data: bytes, shape: tuple[int, ...], length: int, dtype: DType, little_endian: bool
) -> Array:
    """`data` has `length` bytes for each element of `shape`."""
    count, spare = divmod(length, dtype.numpy.itemsize)
    if spare:
        raise invalid(f"{length} bytes are not a whole number of {dtype} values")
    values = np.frombuffer(data, dtype.numpy).reshape(*shape, count)
    if dtype is DType.bool:
        return values.view(np.uint8).astype(bool)
    return values if little_endian else values.byteswap()


@op(
    "DecodeRaw(bytes: string) -> output: out_type",
    shape=_with_new_axis,
    dtypes={"out_type": NUMBER + "b"},
)
def decode_raw(strings: Array, *, out_type: DType, little_endian: bool = True) -> Array:
    sizes = lengths(strings, False)
    length = int(sizes.max(initial=0))
    if (sizes != length).any():
        raise invalid(
            f"the strings must be of one length, but have {sizes.min()} to {length} bytes"
        )
    data = b"".join(strings.ravel().tolist())
    return _from_bytes(data, strings.shape, length, out_type, little_endian)


@op(
    "DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> output: out_type",
    shape=_with_new_axis,
    dtypes={"out_type": NUMBER + "b"},
)
def decode_padded_raw(
    strings: Array,
    fixed_length: Array,
    *,
    context: Context,
    out_type: DType,
    little_endian: bool = True,
) -> Array:
    length = scalar_of(fixed_length, "fixed_length")
    if length <= 0:
        raise invalid(f"fixed_length must be positive, not {length}")
    context.reserve((strings.size, length), np.dtype(np.uint8))
    data = strings.astype(f"S{length}").tobytes()  # cuts each string, or pads it with zeros
    return _from_bytes(data, strings.shape, length, out_type, little_endian)


@op("SerializeTensor(tensor: T) -> serialized: string", shape=scalar, dtypes=DATA)
def serialize_tensor(tensor: Array, *, T: DType) -> bytes:
    return bytes(encode_tensor(tensor, T).SerializeToString())


@op("ParseTensor(serialized: string) -> output: out_type")
def parse_tensor(serialized: Array, *, context: Context, out_type: DType) -> Array:
    with delaying_fork():
        from google.protobuf.message import DecodeError

    try:
        proto = messages.TensorProto.FromString(scalar_of(serialized, "serialized"))
    except DecodeError:
        raise invalid("the string is not a serialized tensor") from None
    if proto.dtype != out_type:
        raise invalid(f"the serialized tensor has dtype number {proto.dtype}, not {out_type}")
    context.reserve([size or 0 for size in decode_shape(proto.tensor_shape) or ()], out_type.numpy)
    return decode_tensor(proto)
