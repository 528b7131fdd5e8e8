"""Reductions and maps whose function is the model's own."""

import math
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, common_shape, known
from csm.ops.math._ranking import best_position
from csm.ops.numeric import finite_range, widened
from csm.ops.operands import Operand, require_rank
from csm.ops.registry import op
from csm.ops.xla.bodies import UFUNCS, body_of, combine, is_neutral
from csm.ops.xla.dimensions import other_axes

# Up to this many terms are combined one after another, as XLA does. More are combined as a tree.
_LONGEST_RUN = 32
_FINDERS: dict[str, Any] = {"Maximum": np.argmax, "Minimum": np.argmin}


def operands_shape(inputs: list[Any], initial: list[Any]) -> Shape:
    if not inputs:
        raise invalid("it needs an input")
    for value in initial:
        require_rank(value, "an initial value", 0)
    return common_shape(*[x.shape for x in inputs])


def _reduced_shapes(
    inputs: list[Any], initial: list[Any], *, dimensions_to_reduce: tuple[int, ...]
) -> list[Shape]:
    if (shape := operands_shape(inputs, initial)) is not None:
        shape = tuple(shape[n] for n in other_axes(len(shape), dimensions_to_reduce, "the input"))
    return [shape] * len(inputs)


@op("XlaVariadicReduce(input: N*T, init_value: N*T) -> output: N*T", shape=_reduced_shapes)
@op("XlaVariadicReduceV2(inputs: *T, init_values: *T) -> outputs: *T", shape=_reduced_shapes)
def reduce_several(
    inputs: list[Array],
    initial: list[Array],
    *,
    dimensions_to_reduce: tuple[int, ...],
    reducer: object,
    context: Context,
) -> list[Array]:
    body, axes = body_of(reducer), tuple(sorted(dimensions_to_reduce))
    shape = known(_reduced_shapes(inputs, initial, dimensions_to_reduce=axes)[0])
    context.reserve(shape, inputs[0].dtype)
    if body.simple in UFUNCS and len(inputs) == 1:
        total = UFUNCS[body.simple].reduce(widened(inputs[0]), axes, initial=initial[0].item())
        return [np.asarray(total).astype(inputs[0].dtype, copy=False)]
    count = math.prod(inputs[0].shape[axis] for axis in axes)
    terms = [np.moveaxis(x, axes, range(len(axes))).reshape(count, *shape) for x in inputs]
    if body.pick and count and _only_picks(body.pick, terms, initial):
        return _picked(body.pick, terms, context)
    while count > _LONGEST_RUN:
        even, count = count - count % 2, count - count // 2
        pairs = combine(body, context, [x[:even:2] for x in terms], [x[1::2] for x in terms])
        terms = [np.concatenate([new, old[even:]]) for new, old in zip(pairs, terms, strict=True)]
    totals = [np.broadcast_to(value, shape) for value in initial]
    for index in range(count):
        totals = combine(body, context, totals, [x[index, ...] for x in terms])
    return totals


def _only_picks(pick: str, terms: list[Array], initial: list[Array]) -> bool:
    """Whether the first best value has the lowest index too, and the initial pair never wins."""
    if len(terms) != 2 or terms[0].dtype.kind in "bc" or not is_neutral(initial[0], pick):
        return False
    indices = _distinct(terms[1])
    return bool((indices[0] <= initial[1]).all() and (indices[1:] > indices[:-1]).all())


def _distinct(terms: Array) -> Array:
    """Without the repeats of a broadcast, but for those along the first axis."""
    return terms[(slice(None), *[slice(None if step else 1) for step in terms.strides[1:]])]


def _picked(pick: str, terms: list[Array], context: Context) -> list[Array]:
    """The first NaN or else the first best value, and its index."""
    values, indices = widened(terms[0]), _distinct(terms[1])
    is_one_line = indices.size == len(indices)
    if is_one_line and (found := _found_quickly(pick == "Maximum", values, context)):
        picked = np.asarray(indices.ravel().take(found[1]))
        return [found[0].astype(terms[0].dtype, copy=False), picked]
    best = _FINDERS[pick](values, 0, keepdims=True)
    return [np.take_along_axis(x, best, 0)[0, ...] for x in terms]


def _found_quickly(largest: bool, values: Array, context: Context) -> tuple[Array, Array] | None:
    """By TensorFlow's search, unless NaN or the worst number, which it ranks otherwise, may win."""
    axis = sum(step > values.strides[0] for step in values.strides)  # its place in memory
    x = np.ascontiguousarray(np.moveaxis(values, 0, axis))
    best = best_position(largest, DType.int64, context, x, np.array(axis))
    if best is None:
        return None
    inner = math.prod(x.shape[axis + 1 :])
    places = np.arange(0, x.size, len(values) * inner)[:, None] + best.reshape(-1, inner) * inner
    places = places + np.arange(inner) if inner > 1 else places
    found = np.asarray(x.take(places.reshape(best.shape)))
    if x.dtype.kind == "f" and (np.isnan(x.max()) or abs(found).max() >= finite_range(x.dtype)[1]):
        return None
    return found, best


def _reduced_shape(x: Operand, initial: Operand, *, dimensions_to_reduce: tuple[int, ...]) -> Shape:
    return _reduced_shapes([x], [initial], dimensions_to_reduce=dimensions_to_reduce)[0]


@op("XlaReduce(input: T, init_value: T) -> output: T", shape=_reduced_shape)
def reduce(
    x: Array,
    initial: Array,
    *,
    dimensions_to_reduce: tuple[int, ...],
    reducer: object,
    context: Context,
) -> Array:
    return reduce_several(
        [x], [initial], dimensions_to_reduce=dimensions_to_reduce, reducer=reducer, context=context
    )[0]


def _mapped_shape(inputs: list[Fact]) -> Shape:
    return operands_shape(inputs, [])


@op("HloMap(inputs: *T) -> output: dtype", shape=_mapped_shape)
def map_elements(
    inputs: list[Array], *, computation: object, dtype: DType, context: Context
) -> Array:
    operands_shape(inputs, [])
    results = body_of(computation)(context, *inputs)
    if [x.dtype for x in results] != [dtype.numpy]:
        raise invalid(f"its function must give one {dtype}")
    return results[0]
