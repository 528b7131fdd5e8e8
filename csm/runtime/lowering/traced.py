"""A stand-in for an array, so that an op's own NumPy kernel emits the maps that compute it.

Dtypes and the order of the arithmetic are NumPy's, so the two agree to the bit.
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
from csm.runtime.lowering.rules.movement import selected
from csm.runtime.lowering.rules.reductions import reduce_axes

_MAPS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "subtract",
    np.multiply: "multiply",
    np.divide: "divide",
    np.minimum: "minimum",
    np.maximum: "maximum",
    np.absolute: "abs",
    np.floor: "floor",
    np.ceil: "ceil",
    np.right_shift: "shift_right_arithmetic",
    np.less: "less",
    np.equal: "equal",
    np.bitwise_or: "or",
    np.invert: "not",
}
_FORMULAS: dict[object, Callable[..., Any]] = {
    np.trunc: lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
    np.isfinite: lambda x: abs(x) < np.inf,
    np.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    np.min: lambda x, *given, **named: x.reduced(np.minimum, *given, **named),
    np.max: lambda x, *given, **named: x.reduced(np.maximum, *given, **named),
}


class Traced(NDArrayOperatorsMixin):
    """Whatever of NumPy it lacks raises `NotNative`."""

    def __init__(self, builder: PlanBuilder, value: Value) -> None:
        self.builder, self.dtype = builder, value.dtype.numpy
        self.value = value.moved_to(value.storage, DType.from_numpy(self.dtype))  # not qint8
        self.shape, self.ndim = value.dims, len(value.dims)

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
        if function is not np.where:
            require(function in _FORMULAS, f"there is no native {function.__name__}")
            return _FORMULAS[function](*given, **named)
        dtype = np.result_type(*[getattr(x, "dtype", x) for x in given[1:]])
        values = map(self._as_value, given, (np.dtype(bool), dtype, dtype))
        return self.like(self.builder.map("select", *values))

    def like(self, value: Value) -> Traced:
        return Traced(self.builder, value)

    def astype(self, dtype: Any) -> Traced:
        return self.like(self.builder.cast(self.value, DType.from_numpy(np.dtype(dtype))))

    def reshape(self, shape: Sequence[int]) -> Traced:
        return self.like(self.builder.reshape(self.value, shape))

    def transpose(self, order: Sequence[int] = (1, 0)) -> Traced:
        return self.like(self.value.transposed([*map(int, order)]))

    def reduced(self, ufunc: np.ufunc, axes: Sequence[int], keepdims: bool, initial: int) -> Any:
        assert keepdims
        return ufunc(
            self.like(reduce_axes(self.builder, _MAPS[ufunc], self.value, {*axes})), initial
        )

    def _as_value(self, x: Any, dtype: np.dtype[Any]) -> Value:
        if isinstance(x, Traced):
            return x.astype(dtype).value
        return self.builder.constant(np.array(x, dtype, order="C"))
