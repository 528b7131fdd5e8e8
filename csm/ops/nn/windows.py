"""How a window slides over an image: strides, dilations and padding."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.nn.channel_order import (
    is_channels_first,
    join_axes,
    spatial_items,
    split_axes,
)
from csm.ops.numeric import NUMBER
from csm.ops.operands import with_rank
from csm.ops.registry import op
from csm.process import limits
from csm.proto.attrs import Attrs

Ints: TypeAlias = tuple[int, ...]
Sizes: TypeAlias = tuple[int | None, ...]
Region: TypeAlias = tuple[slice, ...]

_BYTES_PER_TAP = 250
_LONGEST_STEP = (1 << 31) - 1  # TensorFlow's too
_ROOMY = 1 << 62  # stands in for an unknown size: every window fits


class Window(NamedTuple):
    """Each field has one item per spatial axis. `before` and `after` are the padding."""

    sizes: Ints
    strides: Ints
    dilations: Ints
    before: Ints
    after: Ints
    output: Ints


class Sliding(NamedTuple):
    """The attributes of a node that place its window, as TensorFlow spells them."""

    strides: Sequence[int]
    padding: str
    data_format: str
    dilations: Sequence[int] | None = None
    explicit_paddings: Sequence[int] = ()

    def over(self, input_shape: Sequence[int], sizes: Sequence[int]) -> Window:
        rank = len(sizes) + 2
        with_rank(tuple(input_shape), rank, "the input")
        strides = self._steps("strides", self.strides, rank)
        dilations = self._steps("dilations", self.dilations or (1,) * rank, rank)
        if min(sizes) < 1:
            raise invalid(f"the window {list(sizes)} is empty")
        if (most := max(*sizes, *strides, *dilations, *self.explicit_paddings)) > _LONGEST_STEP:
            raise invalid(f"{most} is too large for a window's size, stride, dilation or padding")
        before, after, output = [], [], []
        _, extents, _ = split_axes(input_shape, self.data_format)
        axes = zip(extents, sizes, strides, dilations, self._paddings(rank), strict=True)
        for extent, size, stride, dilation, (low, high) in axes:
            span = (size - 1) * dilation + 1
            if self.padding == "SAME":
                count = -(-extent // stride)
                needed = max(0, (count - 1) * stride + span - extent)
                low, high = needed // 2, needed - needed // 2
            else:
                room = extent + low + high - span + stride
                if room <= -stride:
                    raise invalid(f"a window that spans {span} does not fit in a size of {extent}")
                count = max(0, room // stride)
            before.append(low)
            after.append(high)
            output.append(count)
        return Window(tuple(sizes), strides, dilations, tuple(before), tuple(after), tuple(output))

    def output_shape(self, input_shape: Shape, sizes: Sizes, channels: int | None) -> Sizes:
        """Checks all that `over` checks, as far as the sizes are known."""
        input_shape = with_rank(input_shape, len(sizes) + 2, "the input")
        output = self.over(
            [_ROOMY if size is None else size for size in input_shape],
            [1 if size is None else size for size in sizes],
        ).output
        batch, extents, _ = split_axes(input_shape, self.data_format)
        spatial = [
            None if extent is None or (size is None and self.padding != "SAME") else count
            for extent, size, count in zip(extents, sizes, output, strict=True)
        ]
        return join_axes(batch, spatial, channels, self.data_format)

    def _steps(self, name: str, steps: Sequence[int], rank: int) -> Ints:
        if len(steps) != rank:
            raise invalid(f"{name} must have {rank} items, not {len(steps)}")
        spatial = spatial_items(name, steps, self.data_format)
        if min(spatial) < 1:
            raise invalid(f"{name} must be positive, not {list(steps)}")
        return spatial

    def _paddings(self, rank: int) -> Sequence[tuple[int, int]]:
        given = self.explicit_paddings
        if self.padding not in ("SAME", "VALID", "EXPLICIT"):
            raise invalid(f"padding must be SAME, VALID or EXPLICIT, not {self.padding!r}")
        if self.padding != "EXPLICIT":
            if given:
                raise invalid(f"explicit_paddings cannot be given with {self.padding} padding")
            return [(0, 0)] * (rank - 2)
        if len(given) != 2 * rank or min(given) < 0:
            raise invalid(f"explicit_paddings needs {2 * rank} sizes from 0 up, not {list(given)}")
        pairs = list(zip(given[::2], given[1::2], strict=True))
        batch, spatial, channel = split_axes(pairs, self.data_format)
        if any(batch + channel):
            raise invalid("explicit_paddings must be 0 along the batch and the channels")
        return spatial


def check_window(attrs: Attrs) -> None:
    """The `check` of any op that slides a window. The kernel reports lists of a wrong length."""
    data_format = attrs.get("data_format", "NHWC")
    is_channels_first(data_format)
    for name in ("ksize", "ksizes", "strides", "dilations", "rates"):
        if len(steps := attrs.get(name, ())) >= 3 and min(steps) > 0:
            spatial_items(name, steps, data_format)


window_op = partial(op, dtypes=NUMBER, check=check_window)
convolution_op = partial(window_op, uses_blas=True)


def window(
    input_shape: Sequence[int],
    sizes: Sequence[int],
    *,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] | None = None,
    explicit_paddings: Sequence[int] = (),
    data_format: str,
) -> Window:
    """The checked geometry of a window of spatial `sizes` over a tensor of `input_shape`."""
    sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
    return sliding.over(input_shape, sizes)


def skipped_inputs(extents: Sequence[int], window: Window, padding: str) -> list[int]:
    """How many inputs a forward op passes over at the start of each spatial axis.

    With SAME padding in 3-D, and only there, TensorFlow's CPU kernels centre windows whose strides
    leave the last inputs unused.
    """
    if len(window.sizes) != 3 or padding != "SAME":
        return [0] * len(extents)
    return [
        max(extent - 1 - (count - 1) * stride - (size - 1) * dilation, 0) // 2
        for extent, size, stride, dilation, _, _, count in zip(extents, *window, strict=True)
    ]


def centered(image: Array, window: Window, sliding: Sliding) -> Array:
    """The part of a channels-last image that a forward op slides over."""
    skipped = skipped_inputs(image.shape[1:-1], window, sliding.padding)
    return image[(slice(None), *[slice(count, None) for count in skipped])]


def taps(window: Window, extents: Sequence[int]) -> Iterator[tuple[Ints, Region, Region]]:
    """Each place in the window, the outputs at which it is not on padding, and the inputs there.

    The regions index channels-last tensors.
    """
    axes = [axis_taps(window, axis, extent) for axis, extent in enumerate(extents)]
    for choice in product(*axes):
        limits.poll()
        place, outputs, inputs = zip(*choice, strict=True)
        yield place, (slice(None), *outputs), (slice(None), *inputs)


def axis_taps(window: Window, axis: int, extent: int) -> list[tuple[int, slice, slice]]:
    """`taps` along one spatial axis."""
    size, stride, dilation, before, _, count = (field[axis] for field in window)
    found: list[tuple[int, slice, slice]] = []
    earliest = max(0, (before - (count - 1) * stride) // dilation)
    for place in range(earliest, min(size, (before + extent) // dilation + 1)):
        limits.poll(len(found) * _BYTES_PER_TAP)
        offset = place * dilation - before
        first, end = max(0, -(offset // stride)), min(count, (extent - 1 - offset) // stride + 1)
        if first < end:
            inputs = slice(first * stride + offset, (end - 1) * stride + offset + 1, stride)
            found.append((place, slice(first, end), inputs))
    return found


def patches(x: Array, window: Window, fill: Any = 0) -> Array:
    """A read-only view of channels-last `x`, as [batch, *output, *window, channels]."""
    batch, *extents, channels = x.shape
    if any(window.before + window.after):
        axes = list(zip(window.before, extents, window.after, strict=True))
        padded = np.full((batch, *map(sum, axes), channels), fill, x.dtype)
        padded[(slice(None), *(slice(low, low + extent) for low, extent, _ in axes))] = x
        x = padded
    steps = x.strides[1:-1]
    between = [step * stride for step, stride in zip(steps, window.strides, strict=True)]
    within = [step * dilation for step, dilation in zip(steps, window.dilations, strict=True)]
    return np.lib.stride_tricks.as_strided(
        x,
        (batch, *window.output, *window.sizes, channels),
        (x.strides[0], *between, *within, x.strides[-1]),
        writeable=False,
    )
