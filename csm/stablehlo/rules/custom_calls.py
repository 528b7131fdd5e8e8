"""The custom calls that JAX and TensorFlow write. A module never names code for csm to load."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import DType, shapes_agree
from csm.errors import unimplemented
from csm.stablehlo.building import Tensor, constant
from csm.stablehlo.bytecode.reader import Block
from csm.stablehlo.rules.lapack import lapack_rule
from csm.stablehlo.rules.numerics import random_bits
from csm.stablehlo.rules.reductions import reduce_window, sort
from csm.stablehlo.translation import TOKEN, Call, Rule, Value, leaves, nested_like, translates

_TARGETS: dict[str, Rule] = {}
_FUNCTIONS = ("erf", "tan", "asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh")


def _target(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _TARGETS.update(dict.fromkeys(names, rule))
        return rule

    return register


@translates("custom_call")
def _custom_call(call: Call, *operands: Value) -> Value:
    name = call["call_target_name"][:100]
    if not (rule := _TARGETS.get(name) or lapack_rule(name)):
        return call.missing(f"stablehlo.custom_call @{name}", operands)
    if call.get("indices_of_shape_operands") is not None:
        operands = operands[: min(call.integers("indices_of_shape_operands"), default=None)]
    results = rule(call, *operands)
    return nested_like(call.types, iter(results if isinstance(results, list) else [results]))


def _called(call: Call) -> Block:
    return call.translation.module.function(call["called_computations"][0])


@_target("shape_assertion")
def _assert(call: Call, condition: Tensor, *values: Tensor) -> Value:
    if call.translation.checks_shapes:
        call.build("HloShapeAssertion", condition, list(values), message=str(call["error_message"]))
        call.build.keep_last()
    return []


@_target("Sharding", "LayoutConstraint", "annotate_device_placement", "MoveToHost", "MoveToDevice")
@_target("SPMDFullToShardShape", "SPMDShardToFullShape", "xla.sdy.FuncResultSharding")
@_target("xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape", "xla.sdy.PropagationBarrier")
def _placement(call: Call, *operands: Tensor) -> Value:
    if not all(shapes_agree(x.shape, y.shape) for x, y in zip(operands, call.types, strict=True)):
        raise unimplemented("a module that is split among several devices is not supported")
    return list(operands)


@_target("AllocateBuffer")
def _allocate(call: Call) -> Value:
    return call.build("BroadcastTo", constant(0, call.result.dtype), call.result.shape)


@_target(*[f"mhlo.{name}" for name in _FUNCTIONS])
def _function(call: Call, x: Tensor) -> Value:
    return call.build(call["call_target_name"].removeprefix("mhlo.").title(), x)


@_target("mhlo.topk", "TopK", "stablehlo.dynamic_top_k")
def _top_k(call: Call, x: Tensor, *given: Tensor) -> Value:
    k = call.build.cast(given[0], DType.int32) if given else leaves(call.types)[0].shape[-1]
    options = call.get("mhlo.attributes") or {}
    k = options.get("k", k)
    return call.build.apply("HloTopK", x, k, largest=bool(options.get("largest", True)))


@_target("ApproxTopK", "stablehlo.dynamic_approx_top_k")
def _approximate_top_k(call: Call, *operands: Tensor) -> Value:
    """It is exact, as XLA's is on a CPU."""
    build, count, axis = call.build, len(call.types), call["mhlo.backend_config"]["reduction_dim"]
    is_dynamic = len(operands) > 2 * count
    k = (
        build.cast(operands[-1], DType.int64)
        if is_dynamic
        else constant(leaves(call.types)[0].shape[axis])
    )
    sizes = build("SelectV2", np.arange(operands[0].rank) == axis, k, -1)
    ranked = sort(call, _called(call), operands[:count], axis)
    return [build("Slice", x, [0] * operands[0].rank, sizes) for x in ranked]


@_target("stablehlo.dynamic_reduce_window")
def _dynamic_reduce_window(call: Call, *operands: Tensor) -> Value:
    count = 2 * len(call.types)
    geometry = [call.build.cast(x, DType.int64) for x in operands[count : count + 5]]
    return reduce_window(call, _called(call), operands[:count], *geometry)


@_target("stablehlo.dynamic_rng_bit_generator")
def _dynamic_random_bits(call: Call, state: Tensor, shape: Tensor) -> Value:
    return random_bits(call, state, call.build.indices(shape))


@_target("tf.call_tf_function")
def _call_tensorflow(call: Call, *operands: Tensor) -> Value:
    build, options = call.build, call["tf.backend_config"]
    name = call.translation.tensorflow_functions[options["called_index"]]
    tokens = int(bool(options.get("has_token_input_output")))
    kinds: list[Any] = leaves(call.types)[tokens:]
    dtypes = tuple(kind.dtype for kind in kinds)
    results = build.apply("StatefulPartitionedCall", list(operands[tokens:]), f=name, Tout=dtypes)
    if call["has_side_effect"] or tokens:
        build.keep_last()
    pairs = zip(results, kinds, strict=True)
    return [TOKEN] * tokens + [build("EnsureShape", x, shape=kind.shape) for x, kind in pairs]
