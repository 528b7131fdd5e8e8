"""Activation functions and softmax."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.facts import Fact, unchanged
from csm.ops.numeric import FLOAT, INEXACT, REAL, elementwise, unary, widened
from csm.ops.operands import require_min_rank
from csm.ops.registry import op

SELU_SCALE = 1.0507009873554805
SELU_SCALED_ALPHA = 1.7580993408473768


def _activation(name: str, kinds: str, function: Callable[[Array], Any]) -> None:
    elementwise(f"{name}(features: T) -> activations: T", kinds, function, unchanged)


def _selu(x: Array) -> Array:
    return np.where(x < 0, SELU_SCALED_ALPHA * np.expm1(x), SELU_SCALE * x)


unary("Sigmoid", INEXACT, lambda x: 1 / (1 + np.exp(-x)))
unary("Tanh", INEXACT, np.tanh)
_activation("Relu", REAL, lambda x: np.maximum(x, 0))
_activation("Relu6", REAL, lambda x: np.minimum(np.maximum(x, 0), 6))
_activation("Elu", FLOAT, lambda x: np.where(x < 0, np.expm1(x), x))
_activation("Selu", FLOAT, _selu)
_activation("Softplus", FLOAT, lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))
_activation("Softsign", FLOAT, lambda x: x / (1 + np.abs(x)))


@op("LeakyRelu(features: T=float32) -> activations: T", shape=unchanged, dtypes=FLOAT)
def leaky_relu(features: Array, *, alpha: float = 0.2) -> Array:
    x = widened(features)
    return np.asarray(np.where(x > 0, x, x * np.float32(alpha)), features.dtype)


def _softmax_shape(logits: Fact | Array) -> Shape:
    require_min_rank(logits.shape, 1, "logits")
    return logits.shape


def _below_maximum(logits: Array) -> Any:
    _softmax_shape(logits)
    x = widened(logits)
    return x - np.maximum.reduce(x, -1, keepdims=True, initial=-np.inf)


@op("Softmax(logits: T) -> softmax: T", shape=_softmax_shape, dtypes=FLOAT)
def softmax(logits: Array) -> Array:
    weights = np.exp(_below_maximum(logits))
    weights /= np.add.reduce(weights, -1, keepdims=True)
    return np.asarray(weights, logits.dtype)


@op("LogSoftmax(logits: T) -> logsoftmax: T", shape=_softmax_shape, dtypes=FLOAT)
def log_softmax(logits: Array) -> Array:
    shifted = _below_maximum(logits)
    shifted -= np.log(np.add.reduce(np.exp(shifted), -1, keepdims=True))
    return np.asarray(shifted, logits.dtype)
