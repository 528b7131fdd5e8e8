"""Biases and batch norm."""

from typing import NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.ops.context import Context
from csm.ops.nn.channel_order import is_channels_first
from csm.runtime.ir.builder import require
from csm.runtime.ir.parameters import Parameter
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.reductions import reduce_axes
from csm.runtime.lowering.rules.table import Call, lowers, require_native


@lowers("BiasAdd", "BiasAddV1")
def _add_bias(call: Call) -> Value:
    x, bias = call.inputs
    return call.builder.map("add", x, _along_channels(call, bias))


@lowers("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", early=True, computes=True)
def _batch_norm(call: Call) -> list[Value]:
    """An early rule, since the running statistics may be empty."""
    is_training = call.attrs["is_training"]
    call = call.checked(3 if is_training else 5)
    call.floats(5)
    outputs = _with_batch_statistics(call) if is_training else _with_running_statistics(call)
    # The last output of V3 is a workspace, whose contents mean nothing.
    return [*outputs, call.builder.scalar(0)][: len(call.shapes)]


def _with_running_statistics(call: Call) -> list[Value]:
    """The mean goes first. Folded into the offset, a large one would cancel the result's digits."""
    builder, (x, gamma, beta, mean, variance) = call.builder, call.inputs
    require(all(x.is_derivable for x in call.inputs[1:]), "its statistics are not weights")
    scale = gamma.as_parameter().derive(Scale(call.attrs["epsilon"]), variance.as_parameter())
    x = builder.map("subtract", x, _along_channels(call, mean))
    x = builder.map("multiply", x, _along_channels(call, Value(x.dtype, gamma.shape, scale)))
    return [builder.map("add", x, _along_channels(call, beta)), mean, variance, mean, variance]


class Scale(NamedTuple):
    epsilon: float

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        gamma, variance = [x.peek(context) for x in inputs]
        return np.asarray(gamma / np.sqrt(variance + np.float32(self.epsilon)))


def _with_batch_statistics(call: Call) -> list[Value]:
    """For training, and for Keras's layer norm, which makes each row a channel."""
    builder, (x, gamma, beta, *running) = call.builder, call.inputs
    factor, rank = call.attrs["exponential_avg_factor"], len(x.dims)
    axes = set(range(rank)) - {1 if is_channels_first(call.attrs["data_format"]) else rank - 1}
    count = x.size // gamma.size

    def average(value: Value) -> Value:
        return builder.map(
            "divide", reduce_axes(builder, "add", value, axes), builder.scalar(count)
        )

    def times(value: Value, number: float) -> Value:
        return builder.map("multiply", value, builder.scalar(number))

    mean = average(x)
    centered = builder.map("subtract", x, mean)
    variance = average(builder.map("multiply", centered, centered))
    spread = builder.map(
        "rsqrt", builder.map("add", variance, builder.scalar(call.attrs["epsilon"]))
    )
    scaled = builder.map(
        "multiply", centered, builder.map("multiply", spread, _along_channels(call, gamma))
    )
    y = builder.map("add", scaled, _along_channels(call, beta))
    mean, variance = [builder.reshape(value, gamma.dims) for value in (mean, variance)]
    updated = [mean, times(variance, count / max(count - 1, 1))]
    if factor != 1:
        require_native(*running)
        pairs = zip(running, updated, strict=True)
        updated = [
            builder.map("add", times(old, 1 - factor), times(new, factor)) for old, new in pairs
        ]
    return [y, *updated, mean, variance]


def _along_channels(call: Call, vector: Value) -> Value:
    is_first = is_channels_first(call.attrs.get("data_format", "NHWC"))
    return call.builder.reshape(vector, (*vector.dims, *[1] * (len(call.shape) - 2) * is_first))
