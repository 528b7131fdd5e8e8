"""MatMul, BatchMatMul and Einsum, as batches of matrix products."""

from functools import lru_cache, partial

from csm.dtypes import DType
from csm.native.kernels.product import Product
from csm.native.kernels.stages import MAX_RANK
from csm.ops.facts import broadcast_shapes
from csm.ops.math.matmul import parse_equation
from csm.runtime.builder import Builder, require
from csm.runtime.lowering.movement import LoopItem, gather_rows
from csm.runtime.lowering.rules import Call, lowers
from csm.runtime.parameters import Ints, Panels, Parameter, View
from csm.runtime.values import Value, size_of

Axes = list[int]
_FEW_ROWS = 8
# Products made ahead may take this many floats, or as much as an LSTM's gates beside its inputs.
_MOST_AHEAD = 1 << 20
_MOST_WIDENING = 4


@lowers("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _matmul(call: Call) -> Value:
    require(call.operation.dtypes[0] is DType.float32)
    flags = ("transpose_a", "transpose_b") if call.name == "MatMul" else ("adj_x", "adj_y")
    left, right = [
        _swap_last(x) if call.attrs[flag] else x
        for x, flag in zip(call.floats(2), flags, strict=True)
    ]
    return _multiply_ahead(call.builder, left, right) or multiply(call.builder, left, right)


def _multiply_ahead(builder: Builder, left: Value, right: Value) -> Value | None:
    """A recurrent layer's inputs meet their weights all at once, before its loop.

    A step's few rows would spend their time waiting for the weights to arrive.
    """
    item = getattr(left.storage, "origin", None)
    if not (isinstance(item, LoopItem) and item.loop is builder.loop and right.is_invariant):
        return None
    if left.strides or len(left.dims) != 2 or len(right.dims) != 2 or left.dims[0] > _FEW_ROWS:
        return None
    (depth, columns), outer = right.dims, item.loop.outer
    if columns > _MOST_WIDENING * depth and item.stack.size // depth * columns > _MOST_AHEAD:
        return None
    if outer and any(x.storage is item.stack.storage for x in outer.invariants):
        return None  # each run of the loop may want only a few of the items
    with builder.emitting_to(item.loop.prologue, None):
        products = multiply(builder, item.stack, right)
    return gather_rows(builder, products, item.position)


@lowers("Einsum")
def _einsum(call: Call) -> Value:
    require(len(call.inputs) == 2)
    builder, (x, y) = call.builder, call.floats(2)
    ranks, invariant = (len(x.dims), len(y.dims)), (x.is_invariant, y.is_invariant)
    is_swapped, of_left, of_right, order = _as_product(call.attrs["equation"], ranks, invariant)
    left, right = (y, x) if is_swapped else (x, y)
    product = multiply(
        builder, _as_matrices(builder, left, *of_left), _as_matrices(builder, right, *of_right)
    )
    result = builder.reshape(product, [call.shape[axis] for axis in order])
    return result.transposed([order.index(axis) for axis in range(len(order))])


@lru_cache(maxsize=256)
def _as_product(
    equation: str, ranks: Ints, invariant: tuple[bool, ...]
) -> tuple[bool, list[Axes], list[Axes], Axes]:
    """Whether to swap the operands, each one's axes in three groups, and the product's axes."""
    terms, output = parse_equation(equation, ranks)
    require(all(len(set(term)) == len(term) for term in (*terms, output)))
    # A label of only one operand, and not of the output, would need summing first.
    require(set(terms[0]) ^ set(terms[1]) <= set(output))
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


def _as_matrices(builder: Builder, x: Value, batch: Axes, rows: Axes, columns: Axes) -> Value:
    x = x.transposed(batch + rows + columns)
    first, middle = len(batch), len(batch) + len(rows)
    matrix = size_of(x.dims[first:middle]), size_of(x.dims[middle:])
    return builder.reshape(x, x.dims[:first] + matrix)


def _swap_last(x: Value) -> Value:
    rank = len(x.dims)
    return x.transposed([*range(rank - 2), rank - 1, rank - 2])


def multiply(builder: Builder, left: Value, right: Value) -> Value:
    """[..., rows, depth] by [..., depth, columns]. The leading axes broadcast."""
    (rows, depth), columns = left.dims[-2:], right.dims[-1]
    batch: Ints = broadcast_shapes(left.dims[:-2], right.dims[:-2])  # type: ignore[assignment]
    shape = (*batch, rows, columns)
    if right.size == depth * columns:
        rows, batch = left.size // depth, ()
        left, right = builder.reshape(left, (rows, depth)), builder.reshape(right, (depth, columns))
    require(len(batch) <= MAX_RANK)
    if depth > 1 and left.steps[-1] != 1:
        left = builder.dense(left)
    left, right = left.broadcast((*batch, rows, depth)), right.broadcast((*batch, depth, columns))
    packed = None if batch else pack(builder, right.view((1, *right.dims), (0, *right.steps)))
    create = partial(
        Product,
        rows=rows,
        depth=depth,
        columns=columns,
        left_stride=left.steps[-2],
        right_strides=None if packed else (right.steps[-2], right.steps[-1]),
        batch=[(size, left.steps[axis], right.steps[axis]) for axis, size in enumerate(batch)],
        threads=builder.settings.threads,
    )
    return builder.finishing(
        create, [left, packed or right], shape, depth * columns if packed else None
    )


def pack(builder: Builder, matrices: Value) -> Value | None:
    """Weights of shape [count, depth, columns] as panels, or None if they are not to be packed."""
    if not (isinstance(matrices.storage, Parameter) and builder.settings.packs_weights):
        return None
    # One layout is to have one description, so an axis of size 1 has no stride of its own.
    steps = [1 if matrices.dims[axis] == 1 else step for axis, step in enumerate(matrices.steps)]
    panels = Panels(View(matrices.dims, tuple(steps), matrices.offset), builder.settings.pool)
    return Value(DType.float32, None, matrices.storage.packed(panels))
