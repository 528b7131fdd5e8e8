"""Softmax cross-entropy. Each op gives the loss of every row, and its gradient."""

import numpy as np

from csm.dtypes import Array, Shape, shapes_agree
from csm.errors import invalid
from csm.ops.facts import Fact, broadcast_shapes
from csm.ops.numeric import NUMBER, widened
from csm.ops.operands import with_rank
from csm.ops.registry import op


def _softmax_and_surprise(logits: Array) -> tuple[Array, Array]:
    """The probabilities of each row, and their negated logarithms."""
    shifted = logits - logits.max(1, keepdims=True, initial=-np.inf)
    weights = np.exp(shifted)
    totals = weights.sum(1, keepdims=True)
    return weights / totals, np.log(totals) - shifted


def _dense_shapes(logits: Fact | Array, labels: Fact | Array) -> list[Shape]:
    shape = with_rank(broadcast_shapes(logits.shape, labels.shape), 2, "logits and labels")
    return [shape[:1], shape]


@op(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> loss: T, backprop: T",
    shape=_dense_shapes,
    dtypes=NUMBER,
)
def cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    _dense_shapes(logits, labels)
    scores, targets = np.broadcast_arrays(widened(logits), widened(labels))
    probabilities, surprise = _softmax_and_surprise(scores)
    loss, gradient = (targets * surprise).sum(1), probabilities - targets
    return loss.astype(logits.dtype, copy=False), gradient.astype(logits.dtype, copy=False)


def _sparse_shapes(logits: Fact | Array, labels: Fact | Array) -> list[Shape]:
    rows, classes = with_rank(logits.shape, 2, "the logits")
    if not shapes_agree(labels.shape, (rows,)):
        raise invalid("labels must be a vector with one item for each row of the logits")
    if classes == 0:
        raise invalid("the logits must have at least one class")
    return [(rows,), (rows, classes)]


@op(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels=int64)"
    " -> loss: T, backprop: T",
    shape=_sparse_shapes,
    dtypes=NUMBER,
)
def sparse_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    _sparse_shapes(logits, labels)
    rows, classes = logits.shape
    strays = labels[(labels < 0) | (labels >= classes)]
    if strays.size:
        raise invalid(f"label {strays[0]} is outside the range [0, {classes})")
    gradient, surprise = _softmax_and_surprise(widened(logits))
    chosen = np.arange(rows), labels
    gradient[chosen] -= 1
    loss = surprise[chosen]
    return loss.astype(logits.dtype, copy=False), gradient.astype(logits.dtype, copy=False)
