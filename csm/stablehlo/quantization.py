"""Quantised tensors are held as integers, and computed on as the floats that they stand for."""

from collections.abc import Sequence

from csm.dtypes import DType
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.bytecode.tables import TensorType

# These only move their elements, or leave arithmetic to their regions.
_ON_INTEGERS = """
bitcast_convert broadcast broadcast_in_dim call case composite constant custom_call
dynamic_broadcast_in_dim dynamic_gather dynamic_pad dynamic_reshape dynamic_slice
dynamic_update_slice gather get_dimension_size get_tuple_element if map optimization_barrier pad
real_dynamic_slice reduce reduce_window reshape reverse scatter select_and_scatter slice sort
transpose tuple while
"""
ON_INTEGERS = frozenset(_ON_INTEGERS.split())


def is_quantized(kind: object) -> bool:
    return isinstance(kind, TensorType) and kind.quantization is not None


def expressed(kind: TensorType) -> TensorType:
    return TensorType(kind.quantization.expressed, kind.shape) if kind.quantization else kind


def _aligned(build: Builder, numbers: Sequence[float], dtype: DType, kind: TensorType) -> Tensor:
    assert kind.quantization
    axis = kind.quantization.axis
    shape = [] if axis is None else [-1] + [1] * (len(kind.shape or ()) - axis - 1)
    return build("Reshape", constant(numbers, dtype), shape)


def dequantize(build: Builder, x: Tensor, kind: TensorType) -> Tensor:
    if not (numbers := kind.quantization):
        return x
    zero_points = _aligned(build, numbers.zero_points, DType.int64, kind)
    steps = build.cast(build("Sub", build.cast(x, DType.int64), zero_points), numbers.expressed)
    result = build("Mul", steps, _aligned(build, numbers.scales, numbers.expressed, kind))
    result.shape = x.shape
    return result


def quantize(build: Builder, x: Tensor, kind: TensorType) -> Tensor:
    if not (numbers := kind.quantization):
        return x
    steps = build("RealDiv", x, _aligned(build, numbers.scales, x.dtype, kind))
    steps = build("AddV2", steps, _aligned(build, numbers.zero_points, x.dtype, kind))
    lowest, highest = numbers.limits
    steps = build("Minimum", build("Maximum", steps, lowest), highest)
    return build("HloConvert", build("Rint", steps), DstT=numbers.storage)
