"""Reductions over sliding windows, and their gradient."""

from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import known, unchanged
from csm.ops.math._scanning import scan
from csm.ops.numeric import widened
from csm.ops.operands import Operand, sizes, sizes_of
from csm.ops.registry import op
from csm.ops.xla.bodies import UFUNCS, body_of, combine, holds, is_neutral
from csm.ops.xla.geometry import Padding, Window, padded, taps, windows_of
from csm.ops.xla.indexing import scatter_flat
from csm.ops.xla.reductions import operands_shape

_GEOMETRY = (
    "window_dimensions: Tindices, window_strides: Tindices, base_dilations: Tindices, "
    "window_dilations: Tindices, padding: Tindices"
)
_IDLE = Window(1, 1, 1, Padding(0, 0))


def reduction_windows(rank: int, *geometry: Any) -> list[Window] | None:
    """From XlaReduceWindow's last five inputs, if they are known."""
    dimensions, strides, base_dilations, dilations, padding = geometry
    sizes_of(dimensions, "window_dimensions", rank)
    window = sizes(dimensions, "window_dimensions")
    if window is None or None in window:
        return None
    if 0 in window:
        raise invalid(f"the window {list(window)} is empty")
    return windows_of(known(window), strides, padding, base_dilations, dilations)


def _windowed_shapes(inputs: list[Any], initial: list[Any], *geometry: Operand) -> list[Shape]:
    if (shape := operands_shape(inputs, initial)) is not None:
        windows = reduction_windows(len(shape), *geometry)
        shape = tuple(
            None if windows is None or size is None else windows[axis].count(size)
            for axis, size in enumerate(shape)
        )
    return [shape] * len(inputs)


def _running_total(x: Array, windows: list[Window], ufunc: np.ufunc, context: Context) -> Any:
    """JAX writes a cumulative sum as a window that is as long as the axis. None for any other."""
    moving = [axis for axis, window in enumerate(windows) if window != _IDLE]
    if len(moving) != 1:
        return None
    axis, size = moving[0], x.shape[moving[0]]
    reverse = windows[axis] != Window(size, 1, 1, Padding(size - 1, 0))
    if reverse and windows[axis] != Window(size, 1, 1, Padding(0, size - 1)):
        return None
    if (
        x.dtype.kind != "c"
        and (total := scan(ufunc, False, reverse, context, x, np.array(axis))) is not None
    ):
        return total
    flipped = (axis,) * reverse
    return np.flip(ufunc.accumulate(np.flip(x, flipped), axis, x.dtype), flipped)


@op(
    f"HloReduceWindow(inputs: *T, init_values: *T, {_GEOMETRY}) -> outputs: *T",
    shape=_windowed_shapes,
)
def reduce_windows(
    inputs: list[Array],
    initial: list[Array],
    *geometry: Array,
    computation: object,
    context: Context,
) -> list[Array]:
    """Padding takes no part, whatever the initial value is."""
    body, first = body_of(computation), inputs[0]
    shape = known(_windowed_shapes(inputs, initial, *geometry)[0])
    windows = reduction_windows(first.ndim, *geometry) or []
    paddings = [window.padding for window in windows]
    context.reserve(shape, first.dtype)
    if len(inputs) == 1 and body.simple and is_neutral(initial[0], body.simple):
        ufunc, x = UFUNCS[body.simple], widened(first)
        if (total := _running_total(x, windows, ufunc, context)) is None:
            x, total = padded(x, initial[0], paddings, context), np.full(shape, initial[0], x.dtype)
            for _, part in taps(windows, shape, context):
                ufunc(total, x[part], out=total)
        return [total.astype(first.dtype, copy=False)]
    is_real = padded(np.ones(first.shape, bool), False, paddings, context)
    inputs = [padded(x, value, paddings, context) for x, value in zip(inputs, initial, strict=True)]
    totals = [np.broadcast_to(value, shape) for value in initial]
    for _, part in taps(windows, shape, context):
        results = combine(body, context, totals, [x[(*part, ...)] for x in inputs])
        totals = [np.where(is_real[part], *pair) for pair in zip(results, totals, strict=True)]
    return totals


def _windowed_shape(x: Operand, initial: Operand, *geometry: Operand) -> Shape:
    return _windowed_shapes([x], [initial], *geometry)[0]


@op(f"XlaReduceWindow(input: T, init_value: T, {_GEOMETRY}) -> output: T", shape=_windowed_shape)
def reduce_window(
    x: Array, initial: Array, *geometry: Array, computation: object, context: Context
) -> Array:
    return reduce_windows([x], [initial], *geometry, computation=computation, context=context)[0]


@op(
    "XlaSelectAndScatter(operand: T, window_dimensions: Tindices, window_strides: Tindices, "
    "padding: Tindices, source: T, init_value: T) -> output: T",
    shape=unchanged,
)
def select_and_scatter(
    x: Array,
    dimensions: Array,
    strides: Array,
    padding: Array,
    source: Array,
    initial: Array,
    *,
    select: object,
    scatter: object,
    context: Context,
) -> Array:
    operands_shape([x], [initial])
    windows = reduction_windows(x.ndim, dimensions, strides, None, None, padding) or []
    shape = [window.count(size) for window, size in zip(windows, x.shape, strict=True)]
    sizes_of(source, "source", *shape)
    paddings = [window.padding for window in windows]
    values = padded(x, initial, paddings, context)
    places = padded(np.arange(x.size).reshape(x.shape), -1, paddings, context)
    best, chosen = np.zeros(shape, x.dtype), np.full(shape, -1)
    for _, part in taps(windows, shape, context):
        stays = holds(body_of(select), context, best, values[(*part, ...)])
        wins = (places[part] >= 0) & ((chosen < 0) | ~stays)
        best, chosen = np.where(wins, values[part], best), np.where(wins, places[part], chosen)
    result = np.full(x.size, initial, x.dtype)
    scatter_flat([result], chosen.ravel(), [source.ravel()], body_of(scatter), context)
    return result.reshape(x.shape)
