"""Translating axes and per-axis values from one data format to another."""

import numpy as np

from csm.dtypes import Array, format_shape
from csm.errors import invalid
from csm.ops.facts import unchanged
from csm.ops.registry import op


def _check_formats(source: str, target: str) -> None:
    if not len(set(source)) == len(source) in (4, 5) or sorted(source) != sorted(target):
        raise invalid(f"{source!r} and {target!r} must be orders of the same 4 or 5 letters")


@op("DataFormatDimMap(x: T=int32) -> y: T", shape=unchanged)
def map_axes(axes: Array, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Array:
    _check_formats(src_format, dst_format)
    places = np.array([dst_format.index(letter) for letter in src_format], axes.dtype)
    return np.asarray(places[axes % len(places)])


@op("DataFormatVecPermute(x: T=int32) -> y: T", shape=unchanged)
def permute(values: Array, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Array:
    """`values` has an item, or a pair, for every axis or for the spatial axes alone."""
    _check_formats(src_format, dst_format)
    source = list(src_format)
    if values.shape[:1] == (len(source) - 2,):
        source = [letter for letter in source if letter in "DHW"[5 - len(src_format) :]]
    if values.shape not in ((len(source),), (len(source), 2)):
        raise invalid(f"shape {format_shape(values.shape)} does not suit format {src_format!r}")
    return values[[source.index(letter) for letter in dst_format if letter in source]]
