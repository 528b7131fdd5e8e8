"""General products and convolutions."""

import math
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, known, merge_shapes
from csm.ops.numeric import NUMBER
from csm.ops.operands import Operand, sole_integer
from csm.ops.registry import blas_op
from csm.ops.traits import Cost
from csm.ops.xla.dimensions import (
    ConvolutionDimensions,
    DotDimensions,
    dimensions_of,
    inverse,
    other_axes,
    require_permutation,
)
from csm.ops.xla.elementwise import converted, is_integer
from csm.ops.xla.geometry import Padding, Window, padded, taps, windows_of

_PRECISION = {"precision_config": ...}
_ONE_DTYPE = NUMBER + "b"
_TWO_DTYPES: dict[str, Any] = dict.fromkeys(("LhsT", "RhsT", "preferred_element_type"), _ONE_DTYPE)


def _largest_magnitude(x: Array) -> int:
    return 256 if x.itemsize == 1 else max(-int(x.min(initial=0)), int(x.max(initial=0)))


def _working_dtype(lhs: Array, rhs: Array, result: np.dtype[Any]) -> np.dtype[Any]:
    dtypes = lhs.dtype, rhs.dtype, result
    if all(dtype.kind == "b" for dtype in dtypes):
        return result
    if all(is_integer(dtype) or dtype.kind == "b" for dtype in dtypes):
        # Only floats have a BLAS, and float64 holds any sum of products of small numbers exactly.
        most = _largest_magnitude(lhs) * _largest_magnitude(rhs) * rhs.size
        return np.dtype(np.float64 if most < 1 << 53 else np.int64)
    return np.result_type(np.float32, *[x for x in dtypes if x.kind in "fc" and x.itemsize > 2])


def _narrowed(total: Array, lhs: Array, result: np.dtype[Any]) -> Array:
    wraps = is_integer(result) and (is_integer(lhs.dtype) or lhs.dtype.kind == "b")
    return converted(total.astype(np.int64) if wraps else total, result)


def free_axes(numbers: DotDimensions, lhs_rank: int, rhs_rank: int) -> tuple[list[int], list[int]]:
    """Each operand's axes that are neither batched nor summed."""
    return (
        other_axes(lhs_rank, numbers.lhs_batch + numbers.lhs_contracting, "lhs"),
        other_axes(rhs_rank, numbers.rhs_batch + numbers.rhs_contracting, "rhs"),
    )


def _dot_shape(lhs: Operand, rhs: Operand, *, dimension_numbers: object) -> Shape:
    numbers, left, right = dimensions_of(DotDimensions, dimension_numbers), lhs.shape, rhs.shape
    if left is None or right is None:
        return None
    rows, columns = free_axes(numbers, len(left), len(right))
    _, batch = [
        merge_shapes(tuple(left[n] for n in ours), tuple(right[n] for n in theirs), what)
        for ours, theirs, what in (
            (numbers.lhs_contracting, numbers.rhs_contracting, "the contracted axes"),
            (numbers.lhs_batch, numbers.rhs_batch, "the batch axes"),
        )
    ]
    return (*(batch or ()), *[left[n] for n in rows], *[right[n] for n in columns])


def _merged(x: Array, *groups: Any) -> Array:
    """`x` with one axis for each group of axes."""
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return x.transpose([axis for group in groups for axis in group]).reshape(sizes)


@blas_op(
    "XlaDotV2(lhs: LhsT, rhs: RhsT) -> output: preferred_element_type",
    shape=_dot_shape,
    cost=Cost.PRODUCT,
    ignores=_PRECISION,
    dtypes=_TWO_DTYPES,
)
def dot(
    lhs: Array,
    rhs: Array,
    *,
    dimension_numbers: object,
    preferred_element_type: DType,
    context: Context,
) -> Array:
    numbers, result = dimensions_of(DotDimensions, dimension_numbers), preferred_element_type.numpy
    shape = known(_dot_shape(lhs, rhs, dimension_numbers=numbers))
    working = _working_dtype(lhs, rhs, result)
    context.reserve(shape, working)
    rows, columns = free_axes(numbers, lhs.ndim, rhs.ndim)
    left = _merged(converted(lhs, working), numbers.lhs_batch, rows, numbers.lhs_contracting)
    right = _merged(converted(rhs, working), numbers.rhs_batch, numbers.rhs_contracting, columns)
    return _narrowed((left @ right).reshape(shape), lhs, result)


@blas_op(
    "XlaDot(lhs: T, rhs: T) -> output: T",
    shape=_dot_shape,
    cost=Cost.PRODUCT,
    ignores=_PRECISION,
    dtypes=_ONE_DTYPE,
)
def dot_in_one_dtype(
    lhs: Array, rhs: Array, *, dimension_numbers: object, T: DType, context: Context
) -> Array:
    numbers = dimension_numbers
    return dot(lhs, rhs, dimension_numbers=numbers, preferred_element_type=T, context=context)


def convolution_orders(numbers: ConvolutionDimensions) -> list[tuple[int, ...]]:
    """The axes of the input, the kernel and the output, in the order of NHWC and HWIO."""
    return [
        (numbers.input_batch, *numbers.input_spatial, numbers.input_feature),
        (*numbers.kernel_spatial, numbers.kernel_input_feature, numbers.kernel_output_feature),
        (numbers.output_batch, *numbers.output_spatial, numbers.output_feature),
    ]


def convolution_windows(
    rhs: Operand, numbers: ConvolutionDimensions, *geometry: Operand
) -> list[Window] | None:
    """`geometry` is the op's next four inputs."""
    sizes: list[Any] = [rhs.shape and rhs.shape[axis] for axis in numbers.kernel_spatial]
    return None if None in sizes else windows_of(sizes, *geometry)


def _convolution_shape(
    lhs: Operand, rhs: Operand, *rest: Operand, dimension_numbers: object, batch_group_count: int
) -> Shape:
    numbers = dimensions_of(ConvolutionDimensions, dimension_numbers)
    orders, rank = convolution_orders(numbers), len(numbers.input_spatial) + 2
    for order, name, shape in zip(
        orders, ("lhs", "rhs", "the output"), (lhs.shape, rhs.shape, None), strict=True
    ):
        require_permutation(order, rank, name)
        require_permutation(order, rank if shape is None else len(shape), name)
    windows = convolution_windows(rhs, numbers, *rest[:4])
    groups = sole_integer(rest[4], "feature_group_count")
    if windows is None or groups is None or lhs.shape is None or rhs.shape is None:
        return (None,) * rank
    batch, *sizes, features = [lhs.shape[axis] for axis in orders[0]]
    depth, filters = [rhs.shape[axis] for axis in orders[1][-2:]]
    if min(groups, batch_group_count) != 1:
        raise invalid("the group counts must be positive, and one of them must be 1")
    if (batch or 0) % batch_group_count or (filters or 0) % (groups * batch_group_count):
        raise invalid(f"a batch of {batch} and {filters} filters do not divide into the groups")
    if depth is not None and features not in (None, depth * groups):
        raise invalid(f"lhs has {features} features, but rhs takes {groups} groups of {depth}")
    counts = [None if n is None else x.count(n) for x, n in zip(windows, sizes, strict=True)]
    shape = (batch and batch // batch_group_count, *counts, filters)
    return tuple(shape[axis] for axis in inverse(orders[2]))


_GEOMETRY = (
    "window_strides: Tindices, padding: Tindices, lhs_dilation: Tindices, rhs_dilation: Tindices, "
    "feature_group_count: Tindices"
)


@blas_op(
    f"XlaConvV2(lhs: LhsT, rhs: RhsT, {_GEOMETRY}) -> output: preferred_element_type",
    shape=_convolution_shape,
    cost=Cost.CONVOLUTION,
    ignores=_PRECISION,
    dtypes=_TWO_DTYPES,
)
def convolution(
    lhs: Array,
    rhs: Array,
    *rest: Array,
    dimension_numbers: object,
    preferred_element_type: DType,
    batch_group_count: int = 1,
    context: Context,
) -> Array:
    numbers = dimensions_of(ConvolutionDimensions, dimension_numbers)
    shape = _convolution_shape(
        lhs, rhs, *rest, dimension_numbers=numbers, batch_group_count=batch_group_count
    )
    working = _working_dtype(lhs, rhs, preferred_element_type.numpy)
    context.reserve(known(shape), working)
    if not (lhs.size and rhs.size):
        return np.zeros(known(shape), preferred_element_type.numpy)
    orders, windows = convolution_orders(numbers), convolution_windows(rhs, numbers, *rest[:4])
    assert windows is not None
    batch, *counts, filters = [known(shape)[axis] for axis in orders[2]]
    paddings = [Padding(0, 0), *[window.padding for window in windows], Padding(0, 0)]
    x = padded(converted(lhs, working).transpose(orders[0]), 0, paddings, context)
    kernel = converted(rhs, working).transpose(orders[1])
    groups, depth = rest[4].item() * batch_group_count, kernel.shape[-2]
    if batch_group_count > 1:
        x = x.reshape(groups, batch, *x.shape[1:])
    else:
        x = np.moveaxis(x.reshape(*x.shape[:-1], groups, depth), -2, 0)
    kernel = kernel.reshape(*kernel.shape[:-1], groups, filters // groups).swapaxes(-2, -3)
    total = np.zeros((groups, batch * math.prod(counts), filters // groups), working)
    for offsets, part in taps(windows, counts, context):
        rows = x[(slice(None), slice(None), *part)].reshape(*total.shape[:2], depth)
        total += rows * kernel[offsets] if depth == 1 else rows @ kernel[offsets]
    result = total.swapaxes(0, 1).reshape(batch, *counts, filters).transpose(inverse(orders[2]))
    return _narrowed(result, lhs, preferred_element_type.numpy)


def _ungrouped_shape(*inputs: Fact, dimension_numbers: object) -> Shape:
    return _convolution_shape(*inputs, dimension_numbers=dimension_numbers, batch_group_count=1)


@blas_op(
    f"XlaConv(lhs: T, rhs: T, {_GEOMETRY}) -> output: T",
    shape=_ungrouped_shape,
    cost=Cost.CONVOLUTION,
    ignores=_PRECISION,
    dtypes=_ONE_DTYPE,
)
def convolution_in_one_dtype(
    *inputs: Array, dimension_numbers: object, T: DType, context: Context
) -> Array:
    numbers = dimension_numbers
    return convolution(
        *inputs, dimension_numbers=numbers, preferred_element_type=T, context=context
    )
