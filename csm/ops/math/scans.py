"""Running sums and products."""

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.facts import Fact, normalize_axis
from csm.ops.numeric import FLOAT, NUMBER, widened
from csm.ops.operands import integer
from csm.ops.registry import op


def _scan_shape(x: Fact | Array, axis: Fact | Array) -> Shape:
    along = integer(axis, "axis")
    if x.shape is not None and along is not None:
        normalize_axis(along, len(x.shape))
    return x.shape


def _scan(name: str, kinds: str, combine: np.ufunc) -> None:
    @op(f"{name}(x: T, axis: Tidx=int32) -> out: T", shape=_scan_shape, dtypes=kinds)
    def kernel(x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
        _scan_shape(x, axis)
        terms = widened(x)
        result = np.empty(x.shape, terms.dtype)
        direction = -1 if reverse else 1
        terms, totals = (item.swapaxes(0, int(axis))[::direction] for item in (terms, result))
        if exclusive:
            totals[:1] = combine.identity
            terms, totals = terms[:-1], totals[1:]
        combine.accumulate(terms, 0, totals.dtype, totals)
        return np.asarray(result, x.dtype)


_scan("Cumsum", NUMBER, np.add)
_scan("Cumprod", NUMBER, np.multiply)
_scan("CumulativeLogsumexp", FLOAT, np.logaddexp)
