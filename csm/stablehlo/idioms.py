"""Functions that JAX spells out as arithmetic, and for which TensorFlow has one op.

A pattern is a float32 constant, `_X` for the function's argument, or an op's name with patterns.
"""

from typing import Any

import numpy as np

from csm.dtypes import DType
from csm.stablehlo.building import Builder, Tensor

_X = object()


def _polynomial(x: Any, *coefficients: float) -> Any:
    *higher, last = coefficients
    return ("AddV2", ("Mul", _polynomial(x, *higher), x), last) if higher else last


def _erfc() -> Any:
    """The approximation from Cephes, to which CHLO expands it."""
    size, square = ("Abs", _X), ("Mul", _X, _X)
    inverse, exponent = ("RealDiv", 1.0, square), ("Neg", square)
    near = _polynomial(
        square, 7.8538615e-5, -8.0101937e-4, 5.1883277e-3, -0.026853813, 0.112835854, -0.37612626,
        1.1283791,
    )  # fmt: skip
    middle = _polynomial(
        inverse, 0.0232682, -0.13870394, 0.36874247, -0.5824733, 0.62100047, -0.49445152, 0.340488,
        -0.2741127, 0.56382596,
    )  # fmt: skip
    far = _polynomial(
        inverse, -10.477664, 12.9772, -7.4955187, 2.921019, -1.0152652, 0.42184633, -0.28207675,
        0.5641895,
    )  # fmt: skip
    decay = ("Mul", ("Exp", exponent), ("RealDiv", 1.0, size))
    tail: Any = ("Mul", decay, ("SelectV2", ("Less", size, 2.0), middle, far))
    tail = ("SelectV2", ("Less", exponent, -88.72284), 0.0, tail)
    outside = ("SelectV2", ("Less", _X, 0.0), ("Sub", 2.0, tail), tail)
    return "SelectV2", ("Less", size, 1.0), ("Sub", 1.0, ("Mul", _X, near)), outside


_SIGMOID = ("RealDiv", 1.0, ("AddV2", 1.0, ("Exp", ("Neg", _X))))
# By the last op of each.
_IDIOMS = {"SelectV2": ("Erfc", _erfc()), "RealDiv": ("Sigmoid", _SIGMOID)}


def condensed(build: Builder, result: Tensor) -> Tensor:
    """`result`, or the one op that it stands for. What led up to it is then left unread."""
    if result.dtype is DType.float32 and result.origin[0] in _IDIOMS:
        op, pattern = _IDIOMS[result.origin[0]]
        arguments: set[Tensor] = set()
        if _fits(result, pattern, arguments) and len(arguments) == 1:
            (x,) = arguments
            return build(op, x) if x.compact is None and x.value is None else result
    return result


def _fits(x: Tensor, pattern: Any, arguments: set[Tensor]) -> bool:
    if pattern is _X:
        arguments.add(x)
        return True
    if type(pattern) is float:
        value = (x.compact or x).value
        return value is not None and value.size == 1 and value.item() == float(np.float32(pattern))
    op, inputs = x.origin
    return op == pattern[0] and all(
        _fits(each, part, arguments) for each, part in zip(inputs, pattern[1:], strict=True)
    )
