"""TF1's quantised tensors, whose levels are spread evenly between two floats.

TensorFlow converts them in several ways that round differently, so each op must use its own.
"""

from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.nn.fake_quantization import round_half_away
from csm.ops.operands import scalar_of
from csm.ops.quantized.exact import as_read

INT32 = np.dtype(np.int32)
_LARGEST_INT32_FLOAT = 2147483520


class Range(NamedTuple):
    """What the first and the last level of `dtype` stand for."""

    low: np.float32
    high: np.float32
    dtype: np.dtype[Any]

    @staticmethod
    def of(levels: Array, low: Array, high: Array) -> "Range":
        bounds = [np.float32(scalar_of(x, "each end of a range")) for x in (low, high)]
        return Range(bounds[0], bounds[1], levels.dtype)

    @staticmethod
    def around_zero(reach: Any) -> "Range":
        return Range(np.float32(-reach), np.float32(reach), INT32)

    def with_levels(self, levels: Array) -> tuple[Array, Array, Array]:
        """An op's three outputs."""
        return levels, np.array(self.low), np.array(self.high)

    def require_width(self) -> "Range":
        if not self.low < self.high:
            raise invalid(f"the range from {self.low} to {self.high} is empty")
        return self

    @property
    def first(self) -> int:
        return int(np.iinfo(self.dtype).min)

    @property
    def last(self) -> int:
        return int(np.iinfo(self.dtype).max)

    @property
    def reach(self) -> np.float32:
        return max(abs(self.low), abs(self.high))

    @property
    def zero(self) -> Array:
        return self.unclamped(0)

    @property
    def _count(self) -> int:
        return self.last - self.first + 1

    @property
    def _span(self) -> np.float64:
        """Of all the levels, each with its own step."""
        return np.float64(self.high - self.low) * (self._count / (self._count - 1))

    def times(self, other: "Range") -> "Range":
        """That of the products of levels."""
        mine, theirs = [(x.high - x.low) / np.float32(x._count - 1) for x in (self, other)]
        return Range.around_zero(mine * theirs * np.float32(1 << 31))

    def unclamped(self, values: Array | float) -> Array:
        if self.low == self.high:
            return np.full(np.shape(values), self.first)
        scale = self._count / self._span
        steps = round_half_away(np.float64(values) * scale) - round_half_away(self.low * scale)
        return np.asarray(steps).astype(np.int64) + self.first

    def levels(self, values: Array | float) -> Array:
        return self.clamped(self.unclamped(values))

    def clamped(self, levels: Array) -> Array:
        return np.asarray(np.clip(levels, self.first, self.last)).astype(self.dtype)

    def values(self, levels: Array) -> Array:
        if self.low == self.high:
            return np.full(levels.shape, self.low)
        step = self._span / self._count
        start = round_half_away(self.low / np.float32(step)) * np.float32(step)
        return np.asarray(start + (as_read(levels).astype(float) - self.first) * step, np.float32)

    def rough_levels(self, values: Array) -> Array:
        """`levels` in single precision."""
        width = np.float64(self.high - self.low)
        scale = np.float32((self._count - 1) / width if width else 0)
        levels = round_half_away(values * scale) - (round_half_away(self.low * scale) - self.first)
        last = min(self.last, _LARGEST_INT32_FLOAT)
        return np.asarray(np.clip(levels, self.first, last)).astype(self.dtype)

    def rough_values(self, levels: Array) -> Array:
        """`values` in single precision."""
        step = np.float32(np.float64(self.high - self.low) / (self._count - 1))
        start = self.low if self.low == self.high else round_half_away(self.low / step) * step
        return np.asarray(
            (start - np.float32(self.first) * step) + levels.astype(np.float32) * step
        )


def truncated_quotient(dividend: Array, divisor: Array | int) -> Array:
    """Integer division as C has it."""
    return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)
