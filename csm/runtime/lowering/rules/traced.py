"""A stand-in for an array, so that an op's own NumPy kernel emits the maps that compute it.

Dtypes and the order of the arithmetic are NumPy's, so the two agree to the bit,
but for sums and elementary functions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from csm.dtypes import DType
from csm.runtime.ir.builder import NotNative, require
from csm.runtime.ir.values import Value
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules.movement import join, selected

_MAPS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "subtract",
    np.multiply: "multiply",
    np.divide: "divide",
    np.minimum: "minimum",
    np.maximum: "maximum",
    np.absolute: "abs",
    np.sqrt: "sqrt",
    np.exp: "exp",
    np.expm1: "expm1",
    np.log: "log",
    np.log1p: "log1p",
    np.sin: "sin",
    np.cos: "cos",
    np.arctan2: "angle",
    np.rint: "round",
    np.floor: "floor",
    np.ceil: "ceil",
    np.right_shift: "shift_right_arithmetic",
    np.less: "less",
    np.greater: "greater",
    np.equal: "equal",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.invert: "not",
}


def _power(x: Any, exponent: Any) -> Any:
    """Only the roots that local response norms take."""
    require(isinstance(exponent, float) and exponent in (-0.5, -0.75, -1), "it takes a power")
    root = np.sqrt(x)
    return 1 / (x if exponent == -1 else root if exponent == -0.5 else root * np.sqrt(root))


_FORMULAS: dict[object, Callable[..., Any]] = {
    np.trunc: lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
    np.power: _power,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    np.min: lambda x, *given, **named: x.min(*given, **named),
    np.max: lambda x, *given, **named: x.max(*given, **named),
}


class Traced(NDArrayOperatorsMixin):
    """Whatever of NumPy it lacks raises `NotNative`."""

    def __init__(self, builder: PlanBuilder, value: Value) -> None:
        self.builder, self.dtype, self.itemsize = builder, value.dtype.numpy, value.itemsize
        self.value = value.moved_to(value.storage, DType.from_numpy(self.dtype))  # not qint8
        self.shape, self.ndim, self.size = value.dims, len(value.dims), value.size

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise NotNative(f"it takes the {name} of a tensor that is not a constant")

    def __bool__(self) -> bool:
        raise NotNative("it looks at a tensor that is not a constant")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Traced:
        x = self.value
        ((shape, strides, offset),) = selected(lambda y: [y[index]], x.dims, x.strides)
        return self.like(x.view(shape, strides, offset))

    def __array__(self, *_: object, **__: object) -> Any:
        raise NotNative("it takes a step that has no native kernel")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **named: Any) -> Any:
        if ufunc in _FORMULAS:
            return _FORMULAS[ufunc](*given)
        require(ufunc in _MAPS and method == "__call__", f"there is no native {ufunc.__name__}")
        signature = (*[None] * len(given), named.get("dtype"))
        kinds = [getattr(x, "dtype", type(x)) for x in given]
        *dtypes, result = ufunc.resolve_dtypes((*kinds, None), signature=signature)
        values = map(self._as_value, given, dtypes)
        return self.like(self.builder.map(_MAPS[ufunc], *values, dtype=DType.from_numpy(result)))

    def __array_function__(self, function: Any, _: object, given: Any, named: Any) -> Any:
        if function is np.where:
            dtype = np.result_type(*[getattr(x, "dtype", x) for x in given[1:]])
            values = map(self._as_value, given, (np.dtype(bool), dtype, dtype))
            return self.like(self.builder.map("select", *values))
        if function is np.stack and given[1] == -1:
            return self.like(join(self.builder, [x[..., None].value for x in given[0]], self.ndim))
        if function is np.pad:
            before, after = zip(*given[1], strict=True)
            shape = tuple(map(sum, zip(before, self.shape, after, strict=True)))
            return self.like(self.builder.pad(self.value, before, shape))
        require(function in _FORMULAS, f"there is no native {function.__name__}")
        return _FORMULAS[function](*given, **named)

    def like(self, value: Value) -> Traced:
        return Traced(self.builder, value)

    def astype(self, dtype: Any, copy: bool = True) -> Traced:
        return self.like(self.builder.cast(self.value, DType.from_numpy(np.dtype(dtype))))

    def reshape(self, shape: Sequence[int]) -> Traced:
        return self.like(self.builder.reshape(self.value, shape))

    def transpose(self, order: Sequence[int] = (1, 0)) -> Traced:
        return self.like(self.value.transposed([*map(int, order)]))

    def min(self, axes: Sequence[int], *, keepdims: bool, initial: float = np.inf) -> Any:
        return np.minimum(self._reduced("minimum", axes, keepdims), initial)

    def max(self, axes: Sequence[int], *, keepdims: bool, initial: float = -np.inf) -> Any:
        return np.maximum(self._reduced("maximum", axes, keepdims), initial)

    def sum(self, axis: int, dtype: Any = None, *, keepdims: bool) -> Traced:
        return self.astype(dtype or self.dtype)._reduced("add", [axis % self.ndim], keepdims)

    def _reduced(self, function: str, axes: Sequence[int], keepdims: bool) -> Traced:
        assert keepdims
        x = self.value
        for axis in sorted(axes, reverse=True):
            x = self.builder.reduce(function, x, axis, axis + 1)
        return self.like(x)

    def _as_value(self, x: Any, dtype: np.dtype[Any]) -> Value:
        if isinstance(x, Traced):
            return x.astype(dtype).value
        return self.builder.constant(np.array(x, dtype, order="C"))
