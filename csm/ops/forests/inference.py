"""Ops that load a forest and apply it to rows."""

import os
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import failed_precondition, invalid
from csm.ops.context import Context, Site
from csm.ops.facts import Fact, scalar
from csm.ops.forests.loading import Forest, load_forest
from csm.ops.operands import check_choice, require_rank
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.traits import Effect
from csm.proto.attrs import attr_bytes

_MATRICES = ("numerical_features", "boolean_features", "categorical_int_features")
_SETS = "categorical_set_int_features"
_FEATURES = (
    f"{_MATRICES[0]}: float32, {_MATRICES[1]}: float32, {_MATRICES[2]}: int32,"
    f" {_SETS}_values: int32, {_SETS}_row_splits_dim_1: int64, {_SETS}_row_splits_dim_2: int64"
)
_PREDICTIONS = "dense_predictions: float32, dense_col_representation: string"


class ForestHolder:
    """The resource behind a handle. Loading replaces its forest, which itself never changes."""

    forest: Forest | None = None

    def loaded(self) -> Forest:
        if self.forest is None:
            raise failed_precondition("the forest has not been loaded")
        return self.forest


@op("SimpleMLCreateModelResource() -> model_handle: resource", shape=scalar, effect=Effect.READS)
def create(
    *, context: Context, site: Site, container: str = "", shared_name: str = ""
) -> ForestHolder:
    return context.resources.shared(ForestHolder, container, shared_name or site.name, ForestHolder)


def _named(identifier: str, context: Context) -> ForestHolder:
    return context.resources.shared(
        ForestHolder, "simple_ml_model_serving", identifier, ForestHolder
    )


@op(
    "SimpleMLLoadModelFromPathWithHandle(model_handle: resource, path: string)",
    effect=Effect.WRITES,
    files="read",
    ignores={"allow_slow_inference": True},
)
def load(
    resource: object,
    path: Array,
    *,
    context: Context,
    output_types: tuple[str, ...] = (),
    file_prefix: str = "",
) -> None:
    holder = expect(resource, ForestHolder)
    for name in output_types:
        check_choice(name, ("LEAVES",), "output_types")
    if path.size != 1:
        raise invalid(f"path must hold one string, not {path.size}")
    stem = os.path.join(path.item(), attr_bytes(file_prefix).lstrip(b"/"))  # noqa: PTH118
    forest = load_forest(stem, context, for_leaves=bool(output_types))
    with context.resources.editing():
        holder.forest = forest


@op("SimpleMLLoadModelFromPath(path: string)", effect=Effect.WRITES, files="read")
def load_named(path: Array, *, context: Context, model_identifier: str) -> None:
    if (holder := _named(model_identifier, context)).forest is None:
        load(holder, path, context=context)


def _predictions_shape(
    numbers: Fact, booleans: Fact, categories: Fact, *_: Fact, dense_output_dim: int
) -> list[Shape]:
    if dense_output_dim < 1:
        raise invalid(f"dense_output_dim is {dense_output_dim}")
    shapes = [x.shape for x in (numbers, booleans, categories) if x.shape and len(x.shape) == 2]
    rows = next((rows for rows, columns in shapes if columns and rows is not None), None)
    return [(rows, dense_output_dim), (dense_output_dim,)]


@op(
    f"SimpleMLInferenceOpWithHandle({_FEATURES}, model_handle: resource) -> {_PREDICTIONS}",
    shape=_predictions_shape,
    effect=Effect.READS,
)
def predict(*inputs: Any, context: Context, dense_output_dim: int) -> tuple[Array, Array]:
    forest = expect(inputs[-1], ForestHolder).loaded()
    if dense_output_dim != len(forest.labels):
        width = len(forest.labels)
        raise invalid(f"dense_output_dim is {dense_output_dim}, but the forest gives {width}")
    rows, features = _checked(forest, *inputs[:-1])
    context.reserve((rows, dense_output_dim), np.dtype(np.float32))
    return forest.walker.predict(rows, features, context), forest.labels.copy()


@op(
    f"SimpleMLInferenceOp({_FEATURES}) -> {_PREDICTIONS}",
    shape=_predictions_shape,
    effect=Effect.READS,
)
def predict_named(
    *inputs: Array, context: Context, model_identifier: str, dense_output_dim: int
) -> tuple[Array, Array]:
    holder = _named(model_identifier, context)
    return predict(*inputs, holder, context=context, dense_output_dim=dense_output_dim)


@op(
    f"SimpleMLInferenceLeafIndexOpWithHandle({_FEATURES}, model_handle: resource) -> leaves: int32",
    effect=Effect.READS,
)
def find_leaves(*inputs: Array, context: Context) -> Array:
    forest = expect(inputs[-1], ForestHolder).loaded()
    rows, features = _checked(forest, *inputs[:-1])
    context.reserve((rows, forest.trees), np.dtype(np.int32))
    return forest.walker.find_leaves(rows, features, context)


def _checked(forest: Forest, *inputs: Array) -> tuple[int, tuple[Array, ...]]:
    """The number of rows, and what the walker reads. An input with no features has any rows."""
    *matrices, items, item_splits, set_splits = inputs
    *counts, sets = forest.counts
    for vector in inputs[3:]:
        require_rank(vector, f"each part of {_SETS}", 1)
    heights = {len(set_splits) - 1} if sets else set()
    for matrix, count, name in zip(matrices, counts, _MATRICES, strict=True):
        if matrix.shape[1:] != (count,):
            raise invalid(f"{name} must be a matrix of {count} columns, not {list(matrix.shape)}")
        if count:
            heights.add(len(matrix))
    if len(heights) > 1 or -1 in heights:
        raise invalid(f"the features must have one number of rows, not {sorted(heights)}")
    rows = heights.pop() if heights else 0
    if sets and rows:
        item_splits = item_splits[: rows * sets + 1].copy()  # which no other thread can change
        if (set_splits[:-1] != np.arange(rows) * sets).any() or len(item_splits) <= rows * sets:
            raise invalid(f"each row of {_SETS} must hold {sets} sets")
        is_sorted = (item_splits[1:] >= item_splits[:-1]).all()
        if not is_sorted or item_splits[0] < 0 or item_splits[-1] > len(items):
            raise invalid(f"the row splits of {_SETS} do not fit its {len(items)} values")
    return rows, (*matrices, items, item_splits)
