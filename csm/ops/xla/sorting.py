"""Sorts, which are all stable, and the largest elements."""

from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.arrays._gathering import gather
from csm.ops.context import Context
from csm.ops.facts import Fact, common_shape, known, normalize_axis, unchanged
from csm.ops.math._ranking import top
from csm.ops.math.ordering import ranking
from csm.ops.numeric import REAL
from csm.ops.operands import Operand, integer, require_min_rank, scalar_of
from csm.ops.registry import op
from csm.ops.shortcuts import PLAIN, Fast
from csm.ops.xla.bodies import Body, body_of, holds
from csm.ops.xla.elementwise import is_integer, total_order
from csm.ops.xla.reductions import operands_shape

# For the compiled sort, whose widening of narrower floats could change the bits of a NaN.
_WIDENED_EXACTLY = (*PLAIN, DType.uint32, DType.uint8, DType.int8, DType.bfloat16)


def _in_total_order(x: Array) -> Any:
    return x if is_integer(x.dtype) or x.dtype.kind in "bc" else total_order(x)


def _network_ranking(rows: list[Array], precedes: Body, context: Context) -> Array:
    """A bitonic network, so that each call of the comparator takes half of all the elements."""
    size = rows[0].shape[-1]
    places = np.arange(size)
    order = np.broadcast_to(places, rows[0].shape).copy()
    for level in range(1, max(size - 1, 0).bit_length() + 1):
        for mask in (1 << level) - 1, *[1 << power for power in reversed(range(level - 1))]:
            context.poll()
            lower = places[(places < places ^ mask) & (places ^ mask < size)]
            first, second = order[..., lower], order[..., lower ^ mask]
            pairs = [[np.take_along_axis(x, at, -1) for at in (first, second)] for x in rows]
            ahead = holds(precedes, context, *[x for pair in pairs for x in pair])
            behind = holds(precedes, context, *[x for pair in pairs for x in pair[::-1]])
            stays = np.where(ahead == behind, first < second, ahead)
            order[..., lower] = np.where(stays, first, second)
            order[..., lower ^ mask] = np.where(stays, second, first)
    return order


def _reordered(context: Context, keys: Array, how: tuple[bool, bool], *rows: Array) -> Any:
    """By the compiled sort, or None. `how` says if the order descends, and if it is total."""
    if not keys.ndim or any(x.shape != keys.shape for x in rows):
        return None
    if not (ranked := top(*how, DType.int32, context, keys, np.array(keys.shape[-1]))):
        return None
    last = keys.ndim - 1
    return [gather(last, context, np.ascontiguousarray(x), ranked[1], np.array(last)) for x in rows]


def _sort_quickly(comparator: object, context: Context, *inputs: Array) -> Any:
    if not (isinstance(comparator, Body) and comparator.order and inputs[1:]) or inputs[-1].ndim:
        return None
    axis = int(inputs[-1])
    rows = [np.moveaxis(x, axis, -1) for x in inputs[:-1]]
    how = comparator.order == "Greater", False
    results = _reordered(context, comparator.key(context, rows), how, *rows)
    return results and [np.moveaxis(x, -1, axis) for x in results]


def _sorted_shapes(inputs: list[Fact], _: Fact) -> list[Shape]:
    return [operands_shape(inputs, [])] * len(inputs)


@op(
    "XlaVariadicSort(inputs: *T, dimension: int32) -> outputs: *T",
    shape=_sorted_shapes,
    ignores={"is_stable": ...},
    fast=Fast(_sort_quickly, "comparator", shares=True),
)
def sort_several(
    inputs: list[Array], dimension: Array, *, comparator: object, context: Context
) -> list[Array]:
    rank, body = len(known(operands_shape(inputs, []))), body_of(comparator)
    axis = normalize_axis(scalar_of(dimension, "dimension"), rank)
    rows = [np.moveaxis(x, axis, -1) for x in inputs]
    if body.order:
        order = ranking(body.key(context, rows), body.order == "Greater")
    else:
        order = _network_ranking(rows, body, context)
    return [np.moveaxis(np.take_along_axis(x, order, -1), -1, axis) for x in rows]


def _sort_by_first(context: Context, *rows: Array) -> Any:
    return _reordered(context, rows[0], (False, True), *rows)


@op(
    "XlaSort(input: T) -> output: T",
    shape=unchanged,
    dtypes=REAL + "b",
    fast=Fast(_sort_by_first, shares=True, T=_WIDENED_EXACTLY),
)
def sort(x: Array) -> Array:
    return sort_by_key(x, x)[0]


def _pair_shapes(keys: Operand, values: Operand) -> list[Shape]:
    require_min_rank(keys.shape, 1, "the keys")
    return [common_shape(keys.shape, values.shape)] * 2


@op(
    "XlaKeyValueSort(keys: K, values: V) -> sorted_keys: K, sorted_values: V",
    shape=_pair_shapes,
    dtypes={"K": REAL},
    fast=Fast(_sort_by_first, shares=True, K=_WIDENED_EXACTLY),
)
def sort_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    _pair_shapes(keys, values)
    order = ranking(_in_total_order(keys))
    return np.take_along_axis(keys, order, -1), np.take_along_axis(values, order, -1)


def _top_shapes(x: Operand, k: Operand) -> list[Shape]:
    require_min_rank(x.shape, 1, "the input")
    if x.shape is None:
        return [None, None]
    count, size = integer(k, "k"), x.shape[-1]
    if count is not None and (count < 0 or (size is not None and count > size)):
        raise invalid(f"k is {count}, but there are {size} elements")
    return [(*x.shape[:-1], count)] * 2


@op(
    "HloTopK(input: T, k: int32) -> values: T, indices: int32",
    shape=_top_shapes,
    dtypes=REAL + "b",
    fast=Fast(top, "largest", True, DType.int32, shares=True, T=_WIDENED_EXACTLY),
)
def top_k(x: Array, k: Array, *, largest: bool = True) -> tuple[Array, Array]:
    _top_shapes(x, k)
    order = ranking(_in_total_order(x), largest)[..., : int(k)]
    return np.take_along_axis(x, order, -1), order.astype(np.int32)
