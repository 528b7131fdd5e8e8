"""Elementwise functions that are short formulas of the native ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from csm.ops.math.arithmetic import ZERO_GUARDED
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, lowers
from csm.runtime.lowering.rules.traced import Traced

# From here on, a square might overflow, and 1 is nothing beside it.
_HUGE = 1e9


def _odd(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """From a function of magnitudes. A zero keeps its sign."""
    return lambda x: function(abs(x)) * np.where(x < 0, -1, np.where(x > 0, 1, x))


def _sinh(size: Any) -> Any:
    grown = np.expm1(size)
    return np.where(size < 40, 0.5 * (grown + grown / (grown + 1)), _cosh(size))


def _cosh(x: Any) -> Any:
    """By the root of the power, which itself overflows before the result does."""
    root = np.exp(abs(x) * 0.5)
    return 0.5 * root * root + 0.5 / (root * root)


def _asinh(size: Any) -> Any:
    square = size * size
    return _logarithm(size, size + square / (1 + np.sqrt(1 + square)))


def _acosh(x: Any) -> Any:
    return _logarithm(x, x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1))


def _logarithm(x: Any, excess: Any) -> Any:
    """Of 1 + excess, which for a huge x is twice that."""
    is_huge = x > _HUGE
    return np.log1p(np.where(is_huge, x, excess)) + is_huge.astype(x.dtype) * math.log(2)


def _inverse_erf(x: Any, rest: Any) -> Any:
    return x.like(x.builder.map("inverse_erf", x.value, rest.value))


_FORMULAS: dict[str, Callable[..., Traced]] = {
    "Tan": lambda x: np.sin(x) / np.cos(x),
    "Atan": lambda x: np.arctan2(x, 1),
    "Atan2": np.arctan2,
    "Asin": lambda x: np.arctan2(x, np.sqrt((1 - x) * (1 + x))),
    "Acos": lambda x: np.arctan2(np.sqrt((1 - x) * (1 + x)), x),
    "Sinh": _odd(_sinh),
    "Cosh": _cosh,
    "Asinh": _odd(_asinh),
    "Acosh": _acosh,
    "Atanh": _odd(lambda size: 0.5 * np.log1p(2 * (size / (1 - size)))),
    "Erfinv": lambda x: _inverse_erf(x, (1 - x) * (1 + x)),
    "Ndtri": lambda p: math.sqrt(2) * _inverse_erf(2 * p - 1, 4 * p * (1 - p)),
    **ZERO_GUARDED,
}


@lowers(*_FORMULAS)
def _by_formula(call: Call) -> Value:
    return _FORMULAS[call.name](*[Traced(call.builder, x) for x in call.floats(2)]).value
