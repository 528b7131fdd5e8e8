"""Restoring from a checkpoint, and the names and slices that saving takes too."""

from csm.checkpoint import regions
from csm.checkpoint.index import absolute_prefix, decode_key
from csm.checkpoint.reader import Checkpoint, TensorInfo
from csm.checkpoint.regions import Extents, Region
from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import Code, Error, invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.registry import op
from csm.ops.traits import Effect


def _restored_shapes(
    prefix: Fact, tensor_names: Fact, shape_and_slices: Fact, *, dtypes: tuple[DType, ...]
) -> list[Shape]:
    texts = shape_and_slices.value
    if texts is None or texts.shape != (len(dtypes),):
        return [None] * len(dtypes)
    return [regions.shape_of(_region(*parse_slice(text))) if text else None for text in texts]


@op(
    "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> tensors: *dtypes",
    shape=_restored_shapes,
    effect=Effect.ACTS,
    files="read",
)
def restore(
    prefix: Array,
    tensor_names: Array,
    shape_and_slices: Array,
    *,
    dtypes: tuple[DType, ...],
    context: Context,
) -> list[Array]:
    names = names_and_slices(tensor_names, shape_and_slices, len(dtypes))
    path, files = prefix_in(prefix), context.files
    checkpoint = Checkpoint(path, mmap=path in files.mappable, gate=files.readable)
    infos = [checkpoint.info(decode_key(name)) for name, _ in names]
    requests = [
        (decode_key(name), wanted_region(name, text, dtype, info, context))
        for (name, text), info, dtype in zip(names, infos, dtypes, strict=True)
    ]
    return checkpoint.read_regions(requests, poll=context.poll)


def wanted_region(
    name: bytes, text: bytes, dtype: DType, saved: TensorInfo, context: Context
) -> Region | None:
    """The part of a saved tensor that `text` asks for, or None for all of it."""
    key = decode_key(name)
    if saved.dtype != dtype:
        raise invalid(f"{key!r} was saved as {saved.dtype}, and is asked for as {dtype}")
    shape, extents = parse_slice(text) if text else (saved.shape, None)
    if shape != saved.shape:
        shapes = format_shape(saved.shape), format_shape(shape)
        raise invalid("{!r} was saved with the shape {}, not {}".format(key, *shapes))
    region = None if extents is None else _region(shape, extents)
    context.reserve(shape if region is None else regions.shape_of(region), dtype.numpy)
    return region


def prefix_in(prefix: Array) -> str:
    if prefix.size != 1:
        raise invalid(f"prefix must have one element, not {prefix.size}")
    return absolute_prefix(prefix.item())


def names_and_slices(names: Array, slices: Array, count: int) -> list[tuple[bytes, bytes]]:
    if not names.shape == slices.shape == (count,):
        shapes = f"{format_shape(names.shape)} and {format_shape(slices.shape)}"
        raise invalid(f"tensor_names and shape_and_slices must have shape [{count}], not {shapes}")
    return list(zip(names.tolist(), slices.tolist(), strict=True))


def parse_slice(text: bytes) -> tuple[tuple[int, ...], Extents]:
    """`6 4 2,3:-` is the shape [6, 4], then three rows from row 2, and every column."""
    *sizes, axes = text.split(b" ")
    try:
        shape = tuple(map(int, sizes))
        extents = tuple(_parse_extent(axis) for axis in axes.split(b":") if axis)
        if not shape or not all(0 <= size < 1 << 63 for size in shape):
            raise ValueError
    except ValueError:
        raise invalid(f"{text!r} is not a shape and a slice, such as '6 4 2,3:-'") from None
    _region(shape, extents)
    return shape, extents


def _parse_extent(text: bytes) -> tuple[int, int]:
    if text == b"-":
        return 0, regions.WHOLE
    start, length = (int(number) for number in text.split(b",") if number)
    if start < 0 or length <= 0:
        raise ValueError
    return start, length


def _region(shape: tuple[int, ...], extents: Extents) -> Region:
    region = regions.region_of(extents, shape)
    if region is None:
        raise Error(Code.INTERNAL, f"a slice does not lie within the shape {format_shape(shape)}")
    return region
