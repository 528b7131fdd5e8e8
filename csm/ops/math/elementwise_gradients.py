"""The gradients of activations and of other elementwise functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.ops.facts import common_shape, same_shape
from csm.ops.nn.activations import SELU_SCALE, SELU_SCALED_ALPHA
from csm.ops.numeric import FLOAT, INEXACT, REAL, elementwise, widened
from csm.ops.registry import op


def _from_result(name: str, gradient: Callable[[Array, Array], Any]) -> None:
    elementwise(f"{name}(y: T, dy: T) -> z: T", INEXACT, gradient, same_shape)


def _near_pole(name: str, gradient: Callable[[Array, Array], Any]) -> None:
    """A zero `dy` stays zero, even where the slope is infinite."""
    _from_result(name, lambda y, dy: np.where(dy == 0, 0, gradient(y.conj(), dy)))


def _of_activation(name: str, given: str, gradient: Callable[[Array, Array], Any]) -> None:
    elementwise(f"{name}(gradients: T, {given}: T) -> backprops: T", REAL, gradient, same_shape)


_from_result("TanhGrad", lambda y, dy: dy * (1 - y * y))
_from_result("SigmoidGrad", lambda y, dy: dy * y * (1 - y))
_near_pole("SqrtGrad", lambda y, dy: 0.5 * dy / y)
_near_pole("RsqrtGrad", lambda y, dy: -0.5 * (dy * y) * (y * y))
_near_pole("ReciprocalGrad", lambda y, dy: -dy * y * y)
_near_pole("InvGrad", lambda y, dy: -dy * y * y)

_of_activation("ReluGrad", "features", lambda dy, x: dy * (x > 0))
_of_activation("Relu6Grad", "features", lambda dy, x: dy * ((x > 0) & (x < 6)))
_of_activation("SoftplusGrad", "features", lambda dy, x: dy / (1 + np.exp(-x)))
_of_activation("SoftsignGrad", "features", lambda dy, x: dy / np.square(1 + np.abs(x)))
_of_activation("EluGrad", "outputs", lambda dy, y: np.where(y < 0, dy * (y + 1), dy))
_of_activation(
    "SeluGrad", "outputs", lambda dy, y: dy * np.where(y >= 0, SELU_SCALE, y + SELU_SCALED_ALPHA)
)


@op(
    "LeakyReluGrad(gradients: T=float32, features: T) -> backprops: T",
    shape=same_shape,
    dtypes=FLOAT,
)
def leaky_relu_grad(gradients: Array, features: Array, *, alpha: float = 0.2) -> Array:
    common_shape(gradients.shape, features.shape)
    dy = widened(gradients)
    return np.asarray(np.where(features > 0, dy, dy * np.float32(alpha)), gradients.dtype)
