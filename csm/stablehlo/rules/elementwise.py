"""Elementwise ops, whose meaning depends on the kind of their elements."""

from collections.abc import Sequence

from csm.dtypes import DType
from csm.errors import unimplemented
from csm.ops.xla.elementwise import bit_width, is_integer
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.idioms import condensed
from csm.stablehlo.translation import Call, translates

# The op for floats and complex numbers, for integers, and for booleans.
_OPS = {
    "add": ("AddV2", "AddV2", "LogicalOr"),
    "subtract": ("Sub", "Sub", ""),
    "multiply": ("Mul", "Mul", "LogicalAnd"),
    "divide": ("RealDiv", "HloDivide", ""),
    "remainder": ("Mod", "HloRemainder", ""),
    "power": ("Pow", "HloPower", ""),
    "maximum": ("Maximum", "Maximum", "LogicalOr"),
    "minimum": ("Minimum", "Minimum", "LogicalAnd"),
    "negate": ("Neg", "Neg", ""),
    "abs": ("Abs", "Abs", ""),
    "sign": ("HloSign", "Sign", ""),
    "and": ("", "BitwiseAnd", "LogicalAnd"),
    "or": ("", "BitwiseOr", "LogicalOr"),
    "xor": ("", "BitwiseXor", "NotEqual"),
    "not": ("", "Invert", "LogicalNot"),
    "shift_left": ("", "HloShiftLeft", ""),
    "shift_right_arithmetic": ("", "HloShiftRightArithmetic", ""),
    "shift_right_logical": ("", "HloShiftRightLogical", ""),
    "count_leading_zeros": ("", "HloCountLeadingZeros", ""),
    "popcnt": ("", "PopulationCount", ""),
    "atan2": ("Atan2", "", ""),
    "cbrt": ("HloCbrt", "", ""),
    "ceil": ("Ceil", "", ""),
    "cosine": ("Cos", "", ""),
    "exponential": ("Exp", "", ""),
    "exponential_minus_one": ("Expm1", "", ""),
    "floor": ("Floor", "", ""),
    "is_finite": ("IsFinite", "", ""),
    "log": ("Log", "", ""),
    "log_plus_one": ("Log1p", "", ""),
    "logistic": ("Sigmoid", "", ""),
    "round_nearest_afz": ("HloRoundAway", "", ""),
    "round_nearest_even": ("Rint", "", ""),
    "rsqrt": ("Rsqrt", "", ""),
    "sine": ("Sin", "", ""),
    "sqrt": ("Sqrt", "", ""),
    "tan": ("Tan", "", ""),
    "tanh": ("Tanh", "", ""),
}
_COMPARISONS = ("Equal", "NotEqual", "GreaterEqual", "Greater", "LessEqual", "Less")
_TOTAL_ORDER = 2
PARTS = {DType.complex64: DType.float32, DType.complex128: DType.float64}


def _compacted(operands: Sequence[Tensor]) -> list[Tensor]:
    """Each as it was before it was broadcast, but for one that gives the result its shape."""
    compact = [x.compact or x for x in operands]
    if not any(x.compact is None and x.shape for x in operands):
        shaped = next((n for n, x in enumerate(operands) if x.shape), 0)
        compact[shaped] = operands[shaped]
    return compact


def _is_sub_byte_integer(dtype: DType) -> bool:
    return is_integer(dtype.numpy) and bit_width(dtype.numpy) < 8


def _as_bytes(build: Builder, name: str, x: Tensor) -> Tensor:
    """An integer of 2 or 4 bits, extended as the op needs."""
    spare = 8 - bit_width(x.dtype.numpy)
    x = build.cast(x, DType.int8)
    if name == "shift_right_arithmetic":
        return build("RightShift", build("LeftShift", x, spare), spare)
    if name in ("shift_right_logical", "popcnt", "count_leading_zeros"):
        return build("BitwiseAnd", x, 255 >> spare)
    return x


def elementwise(build: Builder, name: str, *operands: Tensor) -> Tensor:
    dtype = operands[0].dtype
    if _is_sub_byte_integer(dtype):
        result = elementwise(build, name, *[_as_bytes(build, name, x) for x in operands])
        if name == "count_leading_zeros":
            result = build("Sub", result, 8 - bit_width(dtype.numpy))
        return build.cast(result, dtype)
    if dtype in PARTS and name in ("abs", "maximum", "minimum", "atan2"):
        return _on_complex_numbers(build, name, *operands)
    if not (op := _OPS[name][2 if dtype is DType.bool else is_integer(dtype.numpy)]):
        raise unimplemented(f"dtype {dtype} is not supported by stablehlo.{name}")
    result = build(op, *operands)
    return build.cast(result, dtype) if name == "popcnt" else result


def _on_complex_numbers(build: Builder, name: str, x: Tensor, y: Tensor | None = None) -> Tensor:
    if name == "abs":
        return build("ComplexAbs", x, Tout=PARTS[x.dtype])
    if name == "atan2":
        length = build("Sqrt", build("AddV2", build("Square", x), build("Square", y)))
        turn = build("RealDiv", build("AddV2", y, build("Mul", x, 1j)), length)
        return build("Mul", build("Log", turn), -1j)
    return build("SelectV2", build("Greater" if name == "maximum" else "Less", x, y), x, y)


@translates(*_OPS)
def _one_op(call: Call, *operands: Tensor) -> Tensor:
    return condensed(call.build, elementwise(call.build, call.name, *_compacted(operands)))


@translates("clamp")
def _clamp(call: Call, *operands: Tensor) -> Tensor:
    low, x, high = _compacted(operands)
    return elementwise(call.build, "minimum", elementwise(call.build, "maximum", x, low), high)


@translates("select")
def _select(call: Call, *operands: Tensor) -> Tensor:
    return condensed(call.build, call.build("SelectV2", *_compacted(operands)))


@translates("compare")
def _compare(call: Call, *operands: Tensor) -> Tensor:
    sides = _compacted(operands)
    if call["compare_type"] == _TOTAL_ORDER and "float" in sides[0].dtype.name:
        sides = [call.build("HloTotalOrder", x) for x in sides]
    return call.build(_COMPARISONS[call["comparison_direction"]], *sides)


def convert(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    if is_integer(dtype.numpy) and not (is_integer(x.dtype.numpy) or x.dtype is DType.bool):
        return build("HloConvert", x, DstT=dtype)
    if x.value is not None and x.shape == () and x.dtype.numpy.kind == dtype.numpy.kind != "V":
        return constant(x.value.astype(dtype.numpy))
    return build.cast(x, dtype)


@translates("convert", "uniform_quantize", "uniform_dequantize")
def _convert(call: Call, x: Tensor) -> Tensor:
    return convert(call.build, x, call.result.dtype)


@translates("bitcast_convert")
def _bitcast(call: Call, x: Tensor) -> Tensor:
    build, dtype = call.build, call.result.dtype
    ours, theirs = [1 if each is DType.bool else bit_width(each.numpy) for each in (x.dtype, dtype)]
    if dtype is x.dtype:
        return x
    if ours == theirs or min(ours, theirs) >= 8:
        return build("Bitcast", x, type=dtype)
    # Elements that NumPy holds a byte apart are packed from the low end of a word.
    narrow, wide = sorted((ours, theirs))
    word, shifts = DType[f"uint{max(wide, 8)}"], list(range(0, wide, narrow))
    bits = build.cast(build("Bitcast", x, type=DType.uint8 if ours < theirs else word), word)
    if ours < theirs:
        parts = build("LeftShift", build("BitwiseAnd", bits, (1 << narrow) - 1), shifts)
        return build("Bitcast", build("Sum", parts, -1), type=dtype)
    parts = build("RightShift", build("ExpandDims", bits, -1), shifts)
    parts = build.cast(build("BitwiseAnd", parts, (1 << narrow) - 1), DType.uint8)
    return build("Bitcast", parts, type=dtype)


@translates("complex")
def _complex(call: Call, real: Tensor, imaginary: Tensor) -> Tensor:
    return call.build("Complex", real, imaginary, Tout=call.result.dtype)


@translates("real", "imag")
def _part(call: Call, x: Tensor) -> Tensor:
    if x.dtype in PARTS:
        return call.build(call.name.title(), x, Tout=PARTS[x.dtype])
    return x if call.name == "real" else call.build("ZerosLike", x)


@translates("reduce_precision")
def _reduce_precision(call: Call, x: Tensor) -> Tensor:
    widths = {name: call.integer(name) for name in ("exponent_bits", "mantissa_bits")}
    return call.build("XlaReducePrecision", x, **widths)
