"""MatMul, BatchMatMul and Einsum, as batches of matrix products."""

from functools import lru_cache

from csm.dtypes import DType
from csm.ops.math.matmul import parse_equation
from csm.runtime.ir.builder import Builder, require
from csm.runtime.ir.parameters import HALVES, Ints
from csm.runtime.ir.values import Value, size_of
from csm.runtime.lowering.rules.table import Call, lowers

Axes = list[int]


@lowers("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _matmul(call: Call) -> Value:
    flags = ("transpose_a", "transpose_b") if call.name == "MatMul" else ("adj_x", "adj_y")
    left, right = [
        _swap_last(x) if call.attrs[flag] else x for x, flag in zip(call.inputs, flags, strict=True)
    ]
    dtypes = left.dtype, right.dtype, call.operation.dtypes[0]
    if dtypes == (DType.int8, DType.int8, DType.int32):
        return _of_bytes(call.builder, left, right)
    call.floats(2)
    require(dtypes[2] is call.builder.real, "its result is not a float like its inputs")
    stored = [call.attrs.get(name) for name in ("Tout", "Ta", "Tb")]
    require(stored[0] not in HALVES or len(set(stored)) == 1, "it first rounds its inputs")
    return call.builder.matmul(left, right)


def _of_bytes(builder: Builder, left: Value, right: Value) -> Value:
    """The kernel for integers reads its rows as floats, which hold these exactly."""
    is_matrix = right.size == size_of(right.dims[-2:])
    require(right.is_invariant and is_matrix, "its right operand is not one matrix of weights")
    return builder.matmul(builder.map("to_float32", left, dtype=DType.float32), right, DType.int32)


@lowers("Einsum")
def _einsum(call: Call) -> Value:
    require(len(call.inputs) == 2, "it does not have two operands")
    builder, (x, y) = call.builder, call.floats(2)
    ranks, invariant = (len(x.dims), len(y.dims)), (x.is_invariant, y.is_invariant)
    is_swapped, of_left, of_right, order = _as_product(call.attrs["equation"], ranks, invariant)
    left, right = (y, x) if is_swapped else (x, y)
    product = builder.matmul(
        as_matrices(builder, left, *of_left), as_matrices(builder, right, *of_right)
    )
    result = builder.reshape(product, [call.shape[axis] for axis in order])
    return result.transposed([order.index(axis) for axis in range(len(order))])


@lru_cache(maxsize=256)
def _as_product(
    equation: str, ranks: Ints, invariant: tuple[bool, ...]
) -> tuple[bool, list[Axes], list[Axes], Axes]:
    """Whether to swap the operands, each one's axes in three groups, and the product's axes."""
    terms, output = parse_equation(equation, ranks)
    require(all(len(set(term)) == len(term) for term in (*terms, output)), "it takes a diagonal")
    require(set(terms[0]) ^ set(terms[1]) <= set(output), "it sums one operand alone")
    ends_with_first = bool(output) and output[-1] not in terms[1]
    is_swapped = not invariant[1] and (invariant[0] or ends_with_first)
    left, right = terms[::-1] if is_swapped else terms
    batch = [label for label in output if label in left and label in right]
    rows = [label for label in output if label not in right]
    columns = [label for label in output if label not in left]
    summed = [label for label in left if label not in output]
    return (
        is_swapped,
        [[*map(left.index, group)] for group in (batch, rows, summed)],
        [[*map(right.index, group)] for group in (batch, summed, columns)],
        [*map(output.index, batch + rows + columns)],
    )


def as_matrices(builder: Builder, x: Value, batch: Axes, rows: Axes, columns: Axes) -> Value:
    x = x.transposed(batch + rows + columns)
    first, middle = len(batch), len(batch) + len(rows)
    matrix = size_of(x.dims[first:middle]), size_of(x.dims[middle:])
    return builder.reshape(x, x.dims[:first] + matrix)


def _swap_last(x: Value) -> Value:
    rank = len(x.dims)
    return x.transposed([*range(rank - 2), rank - 1, rank - 2])
