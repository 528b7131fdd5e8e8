"""SpaceToBatch and BatchToSpace, and the dilated convolution that Keras spells with them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from csm.native.kernels.geometry import Geometry
from csm.runtime.builder import Builder
from csm.runtime.lowering.movement import pad
from csm.runtime.lowering.rules import Call, lowers
from csm.runtime.parameters import Ints
from csm.runtime.values import Buffer, Value

Method = Callable[[Builder, Value, Value, Geometry], Value]


class _Spaced(NamedTuple):
    """The origin of SpaceToBatch's result."""

    source: Value
    block: Ints
    before: Ints
    shape: Ints


class _SpacedConvolution(NamedTuple):
    """The origin of a convolution of that result, which has this `shape`."""

    spaced: _Spaced
    method: Method
    filters: Value
    sizes: Ints
    shape: Ints


@lowers("SpaceToBatchND")
def _space_to_batch(call: Call) -> Value:
    builder, x, block = call.builder, call.inputs[0], tuple(call.constant(1).tolist())
    before, count = tuple(call.constant(2)[:, 0].tolist()), len(block)
    pieces = [n for pair in zip(call.shape[1:], block, strict=False) for n in pair]
    extents = [size * factor for size, factor in zip(call.shape[1:], block, strict=False)]
    rest = x.dims[count + 1 :]
    padded = pad(builder, x, (0, *before, *[0] * len(rest)), (x.dims[0], *extents, *rest))
    split = builder.reshape(padded, (x.dims[0], *pieces, math.prod(rest)))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1)
    result = builder.reshape(builder.copy(split.transposed(order)), call.shape)
    assert isinstance(result.storage, Buffer)
    result.storage.origin = _Spaced(x, block, before, call.shape)
    return result


def note_spaced_convolution(
    result: Value, method: Method, image: Value, filters: Value, geometry: Geometry
) -> None:
    """Record a plain, unpadded convolution of SpaceToBatch's result, for BatchToSpace to find."""
    spaced = getattr(image.storage, "origin", None)
    if not isinstance(spaced, _Spaced) or len(spaced.shape) != len(spaced.block) + 2:
        return
    if not _is_all_of(image, spaced.shape, len(spaced.block)):
        return
    valid = [size - taps + 1 for size, taps in zip(image.dims[1:], geometry.sizes, strict=False)]
    is_plain = {*geometry.strides, *geometry.dilations} == {1} and not any(geometry.before)
    if is_plain and list(geometry.output) == valid and isinstance(result.storage, Buffer):
        result.storage.origin = _SpacedConvolution(
            spaced, method, filters, geometry.sizes, result.dims
        )


@lowers("BatchToSpaceND")
def _batch_to_space(call: Call) -> Value:
    builder, x, block = call.builder, call.inputs[0], tuple(call.constant(1).tolist())
    cropped, count = call.constant(2)[:, 0].tolist(), len(block)
    found = getattr(x.storage, "origin", None)
    if (
        isinstance(found, _SpacedConvolution)
        and found.spaced.block == block
        and _is_all_of(x, found.shape, count)
        and len(x.dims) == count + 2
    ):
        return builder.reshape(_dilated(builder, found, cropped, call.shape), call.shape)
    split = builder.reshape(
        x, (*block, call.shape[0], *x.dims[1 : count + 1], math.prod(x.dims[count + 1 :]))
    )
    order = (count, *[n for axis in range(count) for n in (count + 1 + axis, axis)], 2 * count + 1)
    extents = [size * factor for size, factor in zip(x.dims[1:], block, strict=False)]
    result = builder.reshape(
        split.transposed(order), (call.shape[0], *extents, *x.dims[count + 1 :])
    )
    for axis, start in enumerate(cropped, 1):
        result = result.narrowed(axis, start, call.shape[axis])
    return result


def _dilated(builder: Builder, found: _SpacedConvolution, cropped: list[int], shape: Ints) -> Value:
    source, block, before, _ = found.spaced
    # A one-dimensional convolution is done as two, the first of size 1.
    ones = (1,) * (len(found.sizes) - len(block))
    before = tuple(padding - crop for padding, crop in zip(before, cropped, strict=True))
    geometry = Geometry(
        found.sizes,
        (1,) * len(found.sizes),
        (*ones, *block),
        (*[0] * len(ones), *before),
        (*ones, *shape[1:-1]),
    )
    image = builder.reshape(source, (source.dims[0], *ones, *source.dims[1:]))
    return found.method(builder, image, found.filters, geometry)


def _is_all_of(view: Value, shape: Ints, spatial: int) -> bool:
    """Whether `view` is a whole channels-last buffer of `shape`, but for leading axes of size 1."""

    def essentials(dims: Ints) -> Ints | None:
        is_image = len(dims) >= spatial + 2 and set(dims[1 : -spatial - 1]) <= {1}
        return (dims[0], *dims[-spatial - 1 :]) if is_image else None

    return view.is_dense and essentials(view.dims) == essentials(shape) is not None
