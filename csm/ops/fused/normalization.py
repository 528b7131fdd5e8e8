"""Fused batch, layer and instance normalisation."""

from typing import Any

import numpy as np

from csm.errors import invalid
from csm.ops.composing import Operand, apply, apply_all, cast, integers
from csm.ops.fused.elementwise import activate
from csm.ops.operands import check_choice
from csm.ops.registry import op

# By the axes that an instance norm reduces, the shape that spreads a vector over the channels.
_CHANNEL_SHAPES: dict[tuple[int, ...], tuple[int, ...]] = {
    (1, 2): (-1,),
    (1, 2, 3): (-1,),
    (2, 3): (-1, 1, 1),
    (2, 3, 4): (-1, 1, 1, 1),
}
_BATCH_NORM = (
    "(x: T, scale: U, offset: U, mean: U, variance: U, side_input: num_side_inputs*T)"
    " -> y: T, batch_mean: U, batch_variance: U,"
    " reserve_space_1: U, reserve_space_2: U, reserve_space_3: U"
)


@op("_FusedBatchNormEx" + _BATCH_NORM, ignores={"num_side_inputs": 0})
@op("_MklNativeFusedBatchNormEx" + _BATCH_NORM, ignores={"num_side_inputs": 0})
def batch_norm_and_activation(
    x: Operand,
    scale: Operand,
    offset: Operand,
    mean: Operand,
    variance: Operand,
    side_inputs: list[Operand],
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    activation_mode: str = "Identity",
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Operand, ...]:
    y, *statistics = apply_all(
        "FusedBatchNormV3",
        *(x, scale, offset, mean, variance),
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    for side_input in side_inputs:
        y = apply("AddV2", y, side_input)
    return activate(activation_mode, y), *statistics


@op(
    "_FusedBatchNormGradEx(y_backprop: T, x: T, scale: float32, reserve_space_1: U,"
    " reserve_space_2: U, reserve_space_3: U, offset: float32, y: T)"
    " -> x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_4: U,"
    " reserve_space_5: U, side_input_backprop: num_side_inputs*T"
)
def batch_norm_and_activation_gradient(
    gradient: Operand,
    *inputs: Operand,
    epsilon: float = 1e-4,
    num_side_inputs: int = 0,
    activation_mode: str = "Identity",
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Any, ...]:
    check_choice(activation_mode, ("Identity", "Relu"), "activation_mode")
    if num_side_inputs not in (0, 1):
        raise invalid(f"num_side_inputs must be 0 or 1, not {num_side_inputs}")
    *plain_inputs, _, y = inputs
    if activation_mode == "Relu":
        gradient = apply("ReluGrad", gradient, y)
    gradients = apply_all(
        "FusedBatchNormGradV3",
        *(gradient, *plain_inputs),
        epsilon=epsilon,
        data_format=data_format,
        is_training=is_training,
    )
    return *gradients, [gradient] * num_side_inputs


@op("_MklLayerNorm(x: T, scale: T, offset: T) -> y: T")
def layer_norm(x: Operand, scale: Operand, offset: Operand, *, epsilon: float = 1e-3) -> Operand:
    return _normalize(x, scale, offset, (-1,), (-1,), epsilon)


@op("_MklFusedInstanceNorm(x: T, gamma: T, beta: T) -> y: T")
def instance_norm(
    x: Operand,
    scale: Operand,
    offset: Operand,
    *,
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
    reduction_axes: tuple[int, ...],
) -> Operand:
    if reduction_axes not in _CHANNEL_SHAPES:
        raise invalid(f"reduction_axes must be an image's spatial axes, not {reduction_axes}")
    y = _normalize(x, scale, offset, reduction_axes, _CHANNEL_SHAPES[reduction_axes], epsilon)
    for name in fused_ops:
        y = activate(name, y, leakyrelu_alpha)
    return y


def _normalize(
    x: Operand,
    scale: Operand,
    offset: Operand,
    axes: tuple[int, ...],
    channel_shape: tuple[int, ...],
    epsilon: float,
) -> Operand:
    exact = x.dtype if x.dtype == np.float64 else np.dtype(np.float32)
    scale, offset = [
        apply("Reshape", cast(vector, exact), integers(*channel_shape))
        for vector in (scale, offset)
    ]
    wide = cast(x, exact)
    centered = apply("Sub", wide, apply("Mean", wide, integers(*axes), keep_dims=True))
    variance = apply("Mean", apply("Square", centered), integers(*axes), keep_dims=True)
    normal = apply("Mul", centered, apply("Rsqrt", apply("AddV2", variance, epsilon)))
    return cast(apply("AddV2", apply("Mul", normal, scale), offset), x.dtype)
