"""The kernels for convolution and pooling."""

from typing import NamedTuple

from csm.dtypes import Array, DType
from csm.native.core.kernel import Kernel
from csm.native.kernels.bands import Bands
from csm.native.kernels.convolution import Convolution
from csm.native.kernels.sliding import Sliding
from csm.native.kernels.winograd import Winograd, transform_filter
from csm.ops.context import Context
from csm.runtime.ir import instructions as ir
from csm.runtime.ir.parameters import Ints, Parameter, Recipe, contiguous
from csm.runtime.ir.taping import made
from csm.runtime.ir.values import Value
from csm.runtime.passes.kernels.epilogues import epilogue_of
from csm.runtime.passes.kernels.products import as_stored, is_packed, packed
from csm.runtime.passes.target import Target

# Winograd's transforms cost too much for fewer channels.
_FEWEST_CHANNELS = 32
# With fewer tiles, the time goes into fetching its larger filter.
_FEWEST_TILES = 32
# A task of bands has enough to pay for fetching the weights.
_PIXELS_PER_TASK = 84
_MOST_FLOPS_PER_TASK = 2e9


class WinogradFilter(NamedTuple):
    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        return transform_filter(contiguous(inputs[0].peek(context)), context.pool)


def suits_winograd(
    source: ir.Convolution, target: Target, fewest_tiles: int = _FEWEST_TILES, images: int = 0
) -> bool:
    """As if its batch had that many images."""
    image, filters = source.inputs[:2]
    if source.window[:3] != ((3, 3), (1, 1), (1, 1)) or not is_packed(filters, target):
        return False
    if as_stored(filters).dtype is not DType.float32:  # halves are to stay small
        return False
    batch, height, width, count = source.outputs[0].dims
    batch = images or batch
    tiles, channels = batch * -(-height // 2) * -(-width // 2), image.dims[-1]
    is_deep = channels == filters.dims[-2] and min(channels, count) >= _FEWEST_CHANNELS
    return is_deep and fewest_tiles <= tiles <= 1.5 / 4 * batch * height * width


def choose(source: ir.Windowed, target: Target) -> ir.Launch:
    return (
        _convolution(source, target)
        if isinstance(source, ir.Convolution)
        else _sliding(source, target)
    )


def winograd(
    source: ir.Convolution, kind: type[Winograd], recipe: Recipe, target: Target
) -> ir.Launch:
    (image, filters), (epilogue, extras) = source.inputs[:2], epilogue_of(source)
    transformed = Value(DType.uint8, None, filters.as_parameter().derive(recipe))
    kernel = made(kind, image.dims, source.window, filters.dims[-1], epilogue, target.threads)
    inputs = [image, transformed, *extras, dense(filters)]
    return ir.Launch(source.label, inputs, source.outputs, kernel, source)


def _convolution(source: ir.Convolution, target: Target) -> ir.Launch:
    if suits_winograd(source, target):
        return winograd(source, Winograd, WinogradFilter(), target)
    (image, filters), (epilogue, extras) = source.inputs[:2], epilogue_of(source)
    count, groups = filters.dims[-1], image.dims[-1] // filters.dims[-2]
    shared = image.dims, source.window, count, epilogue, target.threads
    filters = as_stored(filters)
    by_group = filters.reshaped((filters.size // count, groups, count // groups))
    assert by_group
    packs = is_packed(filters, target)
    inputs = [image, packed(by_group.transposed((1, 0, 2))) if packs else dense(filters), *extras]
    kernel = made(Convolution, *shared, groups=groups, packed=packs, dtype=filters.dtype.name)
    return ir.Launch(source.label, inputs, source.outputs, kernel, source)


def dense(filters: Value) -> Value:
    return filters if filters.is_dense else Value(filters.dtype, None, filters.as_parameter())


def _sliding(source: ir.Windowed, target: Target) -> ir.Launch:
    image, (epilogue, extras) = source.inputs[0], epilogue_of(source)
    shared = image.dims, source.window, epilogue, target.threads
    dtype = image.dtype.name
    if isinstance(source, ir.Pooling):
        kernel, weights = (
            made(Sliding, source.function, *shared, source.pads_with_zeros, dtype),
            image,
        )
    else:
        kernel, weights = made(Sliding, "weighted", *shared, dtype=dtype), source.inputs[1]
    return ir.Launch(source.label, [image, weights, *extras], source.outputs, kernel, source)


def in_bands(bands: ir.Bands, layers: list[ir.Launch], target: Target) -> ir.Launch:
    kernel = made(_bands, [(x.kernel, x.outputs[0].dims) for x in layers], target.threads)
    inner = {layer.outputs[0].storage for layer in layers}
    fives = [x for layer in layers for x in (layer.inputs * 2)[:5]]
    inputs = [bands.inputs[0] if x.storage in inner else x for x in fives]
    return ir.Launch(bands.label, inputs, bands.outputs, kernel, bands)


def _bands(layers: list[tuple[Kernel, Ints]], threads: int) -> Bands:
    batch, height, width, _ = layers[-1][1]
    share = batch * height // (-(-_PIXELS_PER_TASK // width) * threads)
    tasks = threads * min(max(share, 1), 32) if threads > 1 else 1
    needed = int(sum(kernel.flops for kernel, _ in layers) / _MOST_FLOPS_PER_TASK)
    return Bands(layers=layers, tasks=max(tasks, min(needed, batch * height)))
