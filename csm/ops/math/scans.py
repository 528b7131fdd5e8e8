"""Running sums and products."""

import math

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.context import Context
from csm.ops.facts import Fact, normalize_axis
from csm.ops.numeric import FLOAT, NUMBER, widened
from csm.ops.operands import integer
from csm.ops.registry import op
from csm.ops.sharing import share_calls
from csm.ops.shortcuts import Fast


def _scan_shape(x: Fact | Array, axis: Fact | Array) -> Shape:
    along = integer(axis, "axis")
    if x.shape is not None and along is not None:
        normalize_axis(along, len(x.shape))
    return x.shape


def _scan(name: str, kinds: str, combine: np.ufunc) -> None:
    @op(
        f"{name}(x: T, axis: Tidx=int32) -> out: T",
        shape=_scan_shape,
        fast=Fast("_scanning.scan", combine, "exclusive", "reverse", shares=True),
        dtypes=kinds,
    )
    def kernel(
        x: Array, axis: Array, *, context: Context, exclusive: bool = False, reverse: bool = False
    ) -> Array:
        _scan_shape(x, axis)
        along = normalize_axis(int(axis), x.ndim)
        shape = math.prod(x.shape[:along]), x.shape[along], math.prod(x.shape[along + 1 :])
        terms = widened(x).reshape(shape)
        result = np.empty(shape, terms.dtype)
        terms, totals = (item[:, :: -1 if reverse else 1] for item in (terms, result))
        if exclusive:
            totals[:, :1] = combine.identity
            terms, totals = terms[:, :-1], totals[:, 1:]
        if shape[2] > shape[0]:
            terms, totals = terms.T, totals.T

        def accumulate(part: slice) -> None:
            combine.accumulate(terms[part], 1, totals.dtype, totals[part])

        if totals.size:
            share_calls(context, accumulate, len(totals), 20 * totals.size)
        return np.asarray(result.reshape(x.shape), x.dtype)


_scan("Cumsum", NUMBER, np.add)
_scan("Cumprod", NUMBER, np.multiply)
_scan("CumulativeLogsumexp", FLOAT, np.logaddexp)
