"""What gradients need of variant values: a zero, and a sum.

A value that takes part in gradients has a `zeros_like()` method and defines `+`, so NumPy adds
object arrays of such values as it adds numbers.
"""

from typing import Any, TypeVar

import numpy as np

from csm.dtypes import Array, format_shape
from csm.errors import Code, Error, invalid

Value = TypeVar("Value")


def unbox(tensor: Array, kind: type[Value]) -> Value:
    """The value in a variant scalar, which can hold anything."""
    if tensor.size != 1:
        raise invalid(f"expected one {kind.__name__}, not shape {format_shape(tensor.shape)}")
    value = tensor.item()
    if not isinstance(value, kind):
        raise invalid(f"expected a {kind.__name__}, not a {type(value).__name__}")
    return value


def zeros_like(tensor: Array) -> Array:
    """Zeros for a tensor of numbers, strings or variants."""
    if tensor.dtype.kind != "O":
        return np.zeros(tensor.shape, tensor.dtype)
    result: Array = np.frompyfunc(_zero_of, 1, 1)(tensor, out=np.empty(tensor.shape, object))
    return result


def add(first: Array, second: Array) -> Array:
    """The sum of two tensors of numbers or variants that a container holds."""
    if first.shape != second.shape or first.dtype != second.dtype:
        raise invalid(
            f"cannot add {first.dtype} {format_shape(first.shape)}"
            f" and {second.dtype} {format_shape(second.shape)}"
        )
    return np.add(first, second, out=np.empty(first.shape, first.dtype))


def _zero_of(value: Any) -> object:
    if value is None:
        return None
    if isinstance(value, bytes):
        return b""
    if not hasattr(value, "zeros_like"):
        raise Error(Code.INTERNAL, f"a {type(value).__name__} has no zero")
    return value.zeros_like()
