"""Ops that convert between numbers and text."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import unchanged
from csm.ops.numeric import DATA, READABLE
from csm.ops.operands import check_choice
from csm.ops.registry import op
from csm.ops.text._numbers import format_each, format_floats, format_integers, parse_numbers
from csm.ops.text.strings import string_join

_BOOLEANS = np.array([b"false", b"true"], object)
_DEFAULT_PRECISION = 6
_LONGEST_DOUBLE = 320  # bytes, in fixed notation with the default precision


@op(
    "StringToNumber(string_tensor: string) -> output: out_type=float32",
    shape=unchanged,
    dtypes={"out_type": READABLE},
)
def string_to_number(strings: Array, *, out_type: DType) -> Array:
    return parse_numbers(strings, out_type.numpy)


@op("AsString(input: T) -> output: string", shape=unchanged, dtypes=DATA)
def as_string(
    values: Array,
    *,
    context: Context,
    T: DType,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Array:
    is_integral = values.dtype.kind in "iub"
    if is_integral and (scientific or shortest or precision >= 0):
        raise invalid(f"precision, scientific and shortest do not apply to {T}")
    if scientific and shortest:
        raise invalid("scientific and shortest exclude each other")
    check_choice(fill, ("", " ", "+", "-", "0", "#"), "fill")
    if T is DType.bool:
        return _BOOLEANS.take(values.ravel().astype(np.intp)).reshape(values.shape)
    asked = max(width, 0) + max(precision, 0)
    context.reserve((values.size, asked), np.dtype(np.uint8))
    if values.dtype.kind == "u" and fill in ("+", " "):
        fill = ""
    prefix = f"%{fill}{width if width > 0 else ''}"
    if T is DType.string:
        return format_each(f"{prefix}s".encode(), values)
    if is_integral and prefix == "%" and T is not DType.uint64:
        return format_integers(values)
    if is_integral:
        return format_each(f"{prefix}d".encode(), values)
    digits = f".{precision}" if precision >= 0 else ""
    template = f"{prefix}{digits}{'g' if shortest else 'e' if scientific else 'f'}".encode()
    is_plain = prefix == "%" and not (shortest or scientific)
    decimals = -1 if not is_plain else precision if digits else _DEFAULT_PRECISION
    longest = asked + _LONGEST_DOUBLE
    if values.dtype.kind != "c":
        return format_floats(template, values, longest, decimals)
    parts = [format_floats(template, x, longest, decimals) for x in (values.real, values.imag)]
    return format_each(b"(%s)", string_join(parts, separator=","))
