"""Where an image has its channels. Kernels compute with them last."""

from collections.abc import Sequence
from typing import TypeVar

from csm.dtypes import Array
from csm.errors import invalid, unimplemented
from csm.proto.attrs import Attrs

Item = TypeVar("Item")

_CHANNELS_COME_FIRST = {
    "NHWC": False,
    "NDHWC": False,
    "CHANNELS_LAST": False,
    "NCHW": True,
    "NCDHW": True,
    "CHANNELS_FIRST": True,
}


def is_channels_first(data_format: str) -> bool:
    if data_format not in _CHANNELS_COME_FIRST:
        refuse = unimplemented if data_format == "NCHW_VECT_C" else invalid
        raise refuse(f"data_format {data_format!r} is not supported")
    return _CHANNELS_COME_FIRST[data_format]


def check_format(attrs: Attrs) -> None:
    is_channels_first(attrs["data_format"])


def spatial_items(name: str, items: Sequence[Item], data_format: str) -> tuple[Item, ...]:
    """Of sizes or steps, since a window covers just one image and one channel at a time."""
    batch, spatial, channel = split_axes(items, data_format)
    if batch != 1 or channel != 1:
        raise unimplemented(f"{name} {list(items)} must be 1 along the batch and the channels")
    return spatial


def split_axes(items: Sequence[Item], data_format: str) -> tuple[Item, tuple[Item, ...], Item]:
    """The items of the batch axis, of the spatial axes and of the channel axis."""
    if is_channels_first(data_format):
        return items[0], tuple(items[2:]), items[1]
    return items[0], tuple(items[1:-1]), items[-1]


def join_axes(
    batch: Item, spatial: Sequence[Item], channel: Item, data_format: str
) -> tuple[Item, ...]:
    if is_channels_first(data_format):
        return (batch, channel, *spatial)
    return (batch, *spatial, channel)


def to_channels_last(x: Array, data_format: str) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1) if is_channels_first(data_format) else x


def from_channels_last(x: Array, data_format: str) -> Array:
    return x.transpose(0, -1, *range(1, x.ndim - 1)) if is_channels_first(data_format) else x
