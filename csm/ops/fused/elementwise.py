"""Fused activations, and chains of elementwise ops."""

import math
from collections.abc import Callable
from functools import partial

from csm.errors import invalid, unimplemented
from csm.ops.composing import Operand, apply
from csm.ops.context import Context
from csm.ops.registry import op

_UNARY = (
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Elu"),
    *("Exp", "Expm1", "Floor", "Inv", "Log", "Log1p", "Neg", "Reciprocal", "Relu", "Relu6", "Rint"),
    *("Round", "Rsqrt", "Selu", "Sigmoid", "Sin", "Sinh", "Sqrt", "Square", "Tan", "Tanh"),
)


@op("_UnaryOpsComposition(x: T) -> y: T")
def unary_chain(x: Operand, *, op_names: tuple[str, ...]) -> Operand:
    if not op_names:
        raise invalid("op_names is empty")
    for name in op_names:
        if name not in _UNARY:
            raise invalid(f"op_names holds {name!r}, which is not a unary op")
        x = apply(name, x)
    return x


@op("_MklSwish(features: T=float32) -> activations: T")
def swish(x: Operand) -> Operand:
    return apply("Mul", x, apply("Sigmoid", x))


@op("_MklFusedMish(features: T) -> activations: T")
def mish(x: Operand) -> Operand:
    return apply("Mul", x, apply("Tanh", apply("Softplus", x)))


@op("Prelu(x: T=float32, alpha: T) -> output: T")
def prelu(x: Operand, alpha: Operand) -> Operand:
    """TensorFlow.js's converter writes it."""
    below_zero = apply("Mul", apply("Relu", apply("Neg", x)), alpha)
    return apply("Sub", apply("Relu", x), below_zero)


@op("_TensorToHashBucketFast(input: T) -> output: int64")
def hash_integers(x: Operand, *, num_buckets: int, context: Context) -> Operand:
    texts = apply("AsString", x, context=context)
    return apply("StringToHashBucketFast", texts, num_buckets=num_buckets)


def _hard_swish(x: Operand) -> Operand:
    return apply("Mul", x, apply("Mul", apply("Relu6", apply("AddV2", x, 3.0)), 1 / 6))


def _gelu_exact(x: Operand) -> Operand:
    return _gated(x, apply("Erf", apply("Mul", x, math.sqrt(0.5))))


def _gelu_approximate(x: Operand) -> Operand:
    cubic = apply("AddV2", x, apply("Mul", apply("Mul", apply("Square", x), x), 0.044715))
    return _gated(x, apply("Tanh", apply("Mul", cubic, math.sqrt(2 / math.pi))))


def _gated(x: Operand, gate: Operand) -> Operand:
    """`gate` runs from -1 to 1."""
    return apply("Mul", apply("Mul", x, 0.5), apply("AddV2", gate, 1.0))


_ACTIVATIONS: dict[str, Callable[[Operand], Operand]] = {
    **{name: partial(apply, name) for name in ("Elu", "Relu", "Relu6", "Sigmoid", "Tanh")},
    **dict.fromkeys(("Identity", "NoOp"), partial(apply, "Identity")),
    "GeluApproximate": _gelu_approximate,
    "GeluExact": _gelu_exact,
    "Mish": mish,
    "_FusedHardSwish": _hard_swish,
    "_MklSwish": swish,
}


def activate(name: str, x: Operand, leakyrelu_alpha: float = 0.2) -> Operand:
    if name == "LeakyRelu":
        return apply(name, x, alpha=leakyrelu_alpha)
    if name not in _ACTIVATIONS:
        raise unimplemented(f"the fused op {name!r} is not supported")
    return _ACTIVATIONS[name](x)
