"""Matrix products and Einsum."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, broadcast_shapes, common_shape
from csm.ops.numeric import INTEGER, NUMBER, as_exact, widened, wrapped
from csm.ops.operands import require_min_rank, with_rank
from csm.ops.registry import blas_op
from csm.ops.traits import Cost

Labels = tuple[int, ...]

_BATCH_HINTS = {"grad_x": False, "grad_y": False}
# Rows, terms and columns of integers. With fewer, converting them costs more than it saves.
_FEWEST_FOR_FLOATS = 8


def _rows_and_columns(a: Shape, b: Shape, flip_a: bool, flip_b: bool) -> tuple[int | None, ...]:
    """The size of the product of the matrices in the last two axes."""
    rows, depth = (a or (None, None))[-2:][:: -1 if flip_a else 1]
    other_depth, columns = (b or (None, None))[-2:][:: -1 if flip_b else 1]
    if depth != other_depth and depth is not None and other_depth is not None:
        raise invalid(
            f"cannot multiply {format_shape(a)} by {format_shape(b)}: "
            f"the inner sizes are {depth} and {other_depth}"
        )
    return rows, columns


def _product(a: Array, b: Array) -> Array:
    if a.dtype.kind in INTEGER and min(*a.shape[-2:], b.shape[-1]) >= _FEWEST_FOR_FLOATS:
        return wrapped(np.matmul(*as_exact(a, b, a.shape[-1])), a.dtype)
    return np.asarray(widened(a) @ widened(b), a.dtype)


def _matmul_shape(
    a: Fact | Array, b: Fact | Array, *, transpose_a: bool, transpose_b: bool
) -> Shape:
    matrices = with_rank(a.shape, 2, "a"), with_rank(b.shape, 2, "b")
    return _rows_and_columns(*matrices, transpose_a, transpose_b)


@blas_op(
    "MatMul(a: T, b: T) -> product: T",
    shape=_matmul_shape,
    ignores={"grad_a": False, "grad_b": False},
    cost=Cost.PRODUCT,
    dtypes=NUMBER,
)
def matmul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    _matmul_shape(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return _product(a.T if transpose_a else a, b.T if transpose_b else b)


@blas_op(
    "SparseMatMul(a: Ta=float32, b: Tb=float32) -> product: float32",
    shape=_matmul_shape,
    ignores={"a_is_sparse": False, "b_is_sparse": False},
    dtypes={"Ta": NUMBER, "Tb": NUMBER},
)
def sparse_matmul(
    a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False
) -> Array:
    return matmul(widened(a), widened(b), transpose_a=transpose_a, transpose_b=transpose_b)


def _batch_shape(x: Fact | Array, y: Fact | Array, *, adj_x: bool, adj_y: bool) -> Shape:
    require_min_rank(x.shape, 2, "x")
    require_min_rank(y.shape, 2, "y")
    if x.shape is None or y.shape is None:
        return None
    batch = broadcast_shapes(x.shape[:-2], y.shape[:-2]) or ()
    return batch + _rows_and_columns(x.shape, y.shape, adj_x, adj_y)


def _equal_batch_shape(x: Fact | Array, y: Fact | Array, *, adj_x: bool, adj_y: bool) -> Shape:
    common_shape(x.shape and x.shape[:-2], y.shape and y.shape[:-2])
    return _batch_shape(x, y, adj_x=adj_x, adj_y=adj_y)


def adjoint_of(matrices: Array) -> Array:
    return matrices.mT.conj() if matrices.dtype.kind == "c" else matrices.mT


@blas_op(
    "BatchMatMulV2(x: T, y: T) -> output: T",
    shape=_batch_shape,
    ignores=_BATCH_HINTS,
    cost=Cost.PRODUCT,
    dtypes=NUMBER,
)
def batch_matmul_v2(x: Array, y: Array, *, adj_x: bool = False, adj_y: bool = False) -> Array:
    _batch_shape(x, y, adj_x=adj_x, adj_y=adj_y)
    return _product(adjoint_of(x) if adj_x else x, adjoint_of(y) if adj_y else y)


@blas_op(
    "BatchMatMul(x: T, y: T) -> output: T",
    shape=_equal_batch_shape,
    ignores=_BATCH_HINTS,
    cost=Cost.PRODUCT,
    dtypes=NUMBER,
)
def batch_matmul(x: Array, y: Array, *, adj_x: bool = False, adj_y: bool = False) -> Array:
    _equal_batch_shape(x, y, adj_x=adj_x, adj_y=adj_y)
    return batch_matmul_v2(x, y, adj_x=adj_x, adj_y=adj_y)


@blas_op(
    "BatchMatMulV3(x: Ta, y: Tb) -> output: Tout",
    shape=_batch_shape,
    ignores=_BATCH_HINTS,
    cost=Cost.PRODUCT,
    dtypes={"Tout": NUMBER},
)
def batch_matmul_v3(
    x: Array, y: Array, *, Tout: DType, adj_x: bool = False, adj_y: bool = False
) -> Array:
    x, y = np.asarray(x, Tout.numpy), np.asarray(y, Tout.numpy)
    return batch_matmul_v2(x, y, adj_x=adj_x, adj_y=adj_y)


class Equation(NamedTuple):
    """One label for each axis of each operand, and of the output.

    A letter's label is its code point. The axes of an ellipsis count back from -1, the last. Only
    those broadcast, and all of them are in the output. A label may repeat within an operand, which
    takes a diagonal, or within the output, which makes one.
    """

    inputs: tuple[Labels, ...]
    output: Labels

    def sizes(self, shapes: Sequence[Sequence[int | None]]) -> dict[int, int | None]:
        """The size of each label, after broadcasting."""
        sizes: dict[int, int | None] = {}
        for labels, shape in zip(self.inputs, shapes, strict=True):
            for label, size in zip(labels, shape, strict=True):
                seen = sizes.setdefault(label, size)
                if seen == size:
                    continue
                if label >= 0 and not shapes_agree((seen,), (size,)):
                    raise invalid(f"label {chr(label)!r} has both size {seen} and size {size}")
                merge = broadcast_shapes if label < 0 else common_shape
                (sizes[label],) = merge((seen,), (size,)) or ()
        return sizes


@lru_cache(maxsize=1024)
def parse_equation(equation: str, ranks: tuple[int, ...]) -> Equation:
    """Check an Einsum equation against its operands' ranks, and expand its ellipses."""
    left, arrow, right = equation.partition("->")
    terms = left.split(",")
    if not arrow or "->" in right:
        raise invalid(f"equation {equation!r} must have exactly one '->'")
    if len(terms) != len(ranks) or len(terms) > 2:
        raise invalid(f"equation {equation!r} must have one term for each of one or two inputs")
    inputs = []
    for term, rank in zip(terms, ranks, strict=True):
        labels = _expand(term, rank - len(term.replace("...", "")))
        if len(labels) != rank:
            raise invalid(f"term {term!r} of equation {equation!r} does not fit rank {rank}")
        inputs.append(labels)
    known = {label for labels in inputs for label in labels}
    ellipsis_rank = sum(label < 0 for label in known)
    if ellipsis_rank and "..." not in right:
        raise invalid(f"the output of equation {equation!r} needs an ellipsis")
    output = _expand(right, ellipsis_rank)
    if unknown := set(output) - known:
        raise invalid(f"label {chr(min(unknown))!r} of equation {equation!r} is in no input")
    return Equation(tuple(inputs), output)


def _expand(term: str, ellipsis_rank: int) -> Labels:
    before, ellipsis, after = term.partition("...")
    if "." in before + after:
        raise invalid(f"term {term!r} has dots that are not its one ellipsis")
    return (*map(ord, before), *range(-ellipsis_rank if ellipsis else 0, 0), *map(ord, after))


def _einsum_shape(inputs: list[Fact], *, equation: str) -> Shape:
    shapes = [x.shape for x in inputs if x.shape is not None]
    if len(shapes) < len(inputs):
        return None
    parsed = parse_equation(equation, tuple(map(len, shapes)))
    sizes = parsed.sizes(shapes)
    return tuple(sizes[label] for label in parsed.output)


@blas_op("Einsum(inputs: N*T) -> output: T", shape=_einsum_shape, cost=Cost.PRODUCT, dtypes=NUMBER)
def einsum(inputs: list[Array], *, equation: str, context: Context) -> Array:
    parsed = parse_equation(equation, tuple([x.ndim for x in inputs]))
    sizes = parsed.sizes([x.shape for x in inputs])
    distinct = tuple(dict.fromkeys(parsed.output))
    if len(inputs) == 1:
        result = _relabel(widened(inputs[0]), parsed.inputs[0], distinct)
    else:
        result = _contract(widened(inputs[0]), widened(inputs[1]), parsed, distinct)
    if distinct != parsed.output:
        shape = [sizes[label] or 0 for label in parsed.output]
        context.reserve(shape, result.dtype)
        diagonal, result = result, np.zeros(shape, result.dtype)
        _relabel(result, parsed.output, distinct)[...] = diagonal
    return np.asarray(result, inputs[0].dtype)


def _relabel(x: Array, labels: Labels, wanted: Labels) -> Any:
    """Take diagonals, sum over the labels that are not wanted, and transpose. A view if no sum."""
    if len(labels) == len(wanted):
        return x.transpose([labels.index(label) for label in wanted])
    return np.einsum(x, [labels.index(k) for k in labels], [labels.index(k) for k in wanted])


def _contract(x: Array, y: Array, equation: Equation, output: Labels) -> Any:
    """Two operands as one batched matrix product, which BLAS computes."""
    left, right = equation.inputs
    batch = [label for label in output if label in left and label in right]
    rows = [label for label in output if label not in right]
    columns = [label for label in output if label not in left]
    summed = [label for label in dict.fromkeys(left) if label in right and label not in output]
    x = _relabel(x, left, (*batch, *rows, *summed))
    y = _relabel(y, right, (*batch, *summed, *columns))
    row_sizes = x.shape[len(batch) : len(batch) + len(rows)]
    column_sizes = y.shape[len(batch) + len(summed) :]
    depth = math.prod(x.shape[len(batch) + len(rows) :])
    x = x.reshape(*x.shape[: len(batch)], math.prod(row_sizes), depth)
    y = y.reshape(*y.shape[: len(batch)], depth, math.prod(column_sizes))
    product = x * y if depth == 1 else _product(x, y)
    product = product.reshape(product.shape[:-2] + row_sizes + column_sizes)
    return _relabel(product, (*batch, *rows, *columns), output)
