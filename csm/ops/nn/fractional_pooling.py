"""Pooling by a ratio that need not be whole, over cells whose edges are drawn at random."""

from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context, Site
from csm.ops.facts import unchanged
from csm.ops.nn.channel_order import spatial_items
from csm.ops.nn.convolution import check_gradient, given_shape
from csm.ops.nn.pooling_gradients import scatter_sum
from csm.ops.numeric import truncated_quotient
from csm.ops.operands import sizes_of
from csm.ops.random import philox
from csm.ops.random.streams import Philox
from csm.ops.registry import op
from csm.ops.traits import Effect
from csm.proto.attrs import Attrs

_EDGES = "row_pooling_sequence: int64, col_pooling_sequence: int64"


def _draw_edges(stream: Philox, extent: int, ratio: float, pseudo: bool) -> tuple[Array, Philox]:
    """The edges of the cells along one axis, and what is left of the stream."""
    count = int(np.float32(extent) / np.float32(ratio))
    if count < 1:
        raise invalid(f"pooling_ratio {ratio} is larger than the size {extent}")
    width, spare = divmod(extent, count)
    if not pseudo:
        widths = width + (philox.permutation(stream, count) < spare)
        return np.concatenate([[0], widths.cumsum()]), stream.skipped((count + 3) // 4)
    step, fraction = extent / count, np.empty(1)
    philox.fill_uniform(stream, fraction)
    shift = fraction * min((width + 2) / step - 1, (extent + 1 - width) / step - (count - 1))
    edges = np.ceil(step * (np.arange(count + 1) + shift)).astype(np.int64) - 1
    edges[0], edges[-1] = 0, extent
    return edges, stream.skipped(1)


def _cells(
    shape: tuple[int, ...], rows: Array, columns: Array, overlapping: bool
) -> tuple[Array, Array]:
    """Flat pixel numbers as [row, column, place in the cell], and which of those are real.

    A cell that is smaller than the largest repeats its last row and column.
    """
    axes = []
    for edges, extent in ((rows, shape[1]), (columns, shape[2])):
        if edges.ndim != 1 or len(edges) < 2:
            raise invalid("a pooling sequence must be a vector of at least two edges")
        starts, ends = edges[:-1, None], np.minimum(edges[1:, None] + overlapping, extent)
        if starts.min() < 0 or (ends <= starts).any():
            raise invalid(f"a pooling sequence must rise from 0 towards the size {extent}")
        places = starts + np.arange((ends - starts).max())
        axes.append((np.minimum(places, ends - 1), places < ends))
    (down, real_down), (across, real_across) = axes
    pixels = down[:, None, :, None] * shape[2] + across[:, None, :]
    real = real_down[:, None, :, None] & real_across[:, None, :]
    return pixels.reshape(len(down), len(across), -1), real.reshape(len(down), len(across), -1)


def _gathered(x: Array, pixels: Array) -> Array:
    return x.reshape(len(x), x.shape[1] * x.shape[2], x.shape[3])[:, pixels]


def _flat_positions(shape: tuple[int, ...], pixels: Array) -> Any:
    """Pixel numbers, with the batch first and the channels last, as indices of a flat tensor."""
    batch, height, width, channels = shape
    images = np.arange(batch).reshape(-1, *[1] * (pixels.ndim - 1)) * height * width
    return (images + pixels) * channels + np.arange(channels)


def _average(cells: Array, real: Array) -> Any:
    sums, areas = cells.sum(3, cells.dtype, where=real[..., None]), real.sum(2)[..., None]
    return truncated_quotient(sums, areas) if cells.dtype.kind == "i" else sums / areas


def _check_ratios(attrs: Attrs) -> None:
    if len(ratios := attrs["pooling_ratio"]) == 4 and min(ratios) >= 1:
        spatial_items("pooling_ratio", ratios, "NHWC")


def _register(name: str, averages: bool) -> None:
    @op(f"{name}(value: T) -> output: T, {_EDGES}", effect=Effect.ACTS, check=_check_ratios)
    def kernel(
        x: Array,
        *,
        site: Site,
        pooling_ratio: tuple[float, ...],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
    ) -> tuple[Array, Array, Array]:
        _, height, width, _ = sizes_of(x, "the input", None, None, None, None)
        if len(pooling_ratio) != 4 or not all(ratio >= 1 for ratio in pooling_ratio):
            raise invalid(f"pooling_ratio must be 4 ratios from 1 up, not {list(pooling_ratio)}")
        if (seed or seed2) and not deterministic:
            raise invalid("seeds can only be given with deterministic=True")
        stream = site.state or Philox.from_seeds(seed, seed2)
        if deterministic:
            site.state = stream
        rows, stream = _draw_edges(stream, height, pooling_ratio[1], pseudo_random)
        columns, _ = _draw_edges(stream, width, pooling_ratio[2], pseudo_random)
        pixels, real = _cells(x.shape, rows, columns, overlapping)
        cells = _gathered(x, pixels)
        pooled = _average(cells, real) if averages else cells.max(3)
        return pooled.astype(x.dtype, copy=False), rows, columns


_register("FractionalAvgPool", averages=True)
_register("FractionalMaxPool", averages=False)


@op(
    f"FractionalMaxPoolGrad(orig_input: T, orig_output: T, out_backprop: T, {_EDGES}) -> output: T",
    shape=unchanged,
)
def max_gradient(
    x: Array, y: Array, gradient: Array, rows: Array, columns: Array, *, overlapping: bool = False
) -> Array:
    sizes_of(x, "the input", None, None, None, None)
    pixels, _ = _cells(x.shape, rows, columns, overlapping)
    winners = _gathered(x, pixels).argmax(3)
    for given in (y, gradient):
        check_gradient(given.shape, winners.shape)
    chosen = np.take_along_axis(pixels[None], winners, 3)
    return scatter_sum(gradient, _flat_positions(x.shape, chosen), x.shape)


@op(
    f"FractionalAvgPoolGrad(orig_input_tensor_shape: int64, out_backprop: T, {_EDGES}) -> output: T"
)
def average_gradient(
    sizes: Array,
    gradient: Array,
    rows: Array,
    columns: Array,
    *,
    context: Context,
    overlapping: bool = False,
) -> Array:
    shape = given_shape(sizes, 4)
    context.reserve(shape, np.dtype(np.float64))
    pixels, real = _cells(shape, rows, columns, overlapping)
    check_gradient(gradient.shape, (shape[0], *pixels.shape[:2], shape[3]))
    shares = gradient[:, :, :, None] * (real / real.sum(2, keepdims=True))[..., None]
    positions = _flat_positions(shape, pixels[None, ..., None])
    return scatter_sum(shares, positions, shape).astype(gradient.dtype)
