"""Ops that shape a graph and compute nothing: sources, calls, branches and loops.

The runtime gives most of these their meaning, so they have a signature here and no kernel.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.facts import Fact, scalar, unchanged
from csm.ops.registry import op
from csm.ops.traits import Effect, Role


def _structural(
    notation: str, attrs: Mapping[str, Any] | None = None, role: Role | None = None
) -> None:
    def misplaced(*_: object) -> None:
        raise invalid("this op cannot run on its own, outside the structure that it belongs to")

    op(notation, effect=Effect.ACTS, role=role, ignores=attrs)(misplaced)


for _call in ("PartitionedCall", "StatefulPartitionedCall"):
    _structural(
        f"{_call}(args: *Tin) -> output: *Tout",
        {"f": ..., "config": "", "config_proto": "", "executor_type": ""},
        Role.CALL,
    )
# A server's queue of requests. Each request is simply a batch of its own here.
_structural(
    "BatchFunction(in_tensors: *Tin, captured_tensors: *Tcaptured) -> out_tensors: *Tout",
    {
        **dict.fromkeys(("f", "num_batch_threads", "max_batch_size", "batch_timeout_micros"), ...),
        **dict.fromkeys(("container", "shared_name", "batching_queue"), ""),
        "max_enqueued_batches": 10,
        "allowed_batch_sizes": (),
        "low_priority_max_batch_size": 0,
        "low_priority_batch_timeout_micros": 0,
        "low_priority_allowed_batch_sizes": (),
        "low_priority_max_enqueued_batches": 0,
        "mixed_priority_policy": "low_priority_padding_with_max_batch_size",
        "batch_padding_policy": "PAD_UP",
        "enable_large_batch_splitting": False,
        "enable_priority_aware_batch_scheduler": False,
        "enable_priority_aware_batch_scheduler_resplit": False,
        "per_criticality_batch_timeout_micros": (),
        "enable_batching_task_lazy_cancellation": False,
        "num_warmup_batch_threads": 0,
    },
    Role.CALL,
)
for _prefix in ("", "Stateless"):
    _structural(
        f"{_prefix}If(cond: Tcond, input: *Tin) -> output: *Tout",
        {"then_branch": ..., "else_branch": ..., "output_shapes": ()},
        Role.IF,
    )
    _structural(
        f"{_prefix}Case(branch_index: int32, input: *Tin) -> output: *Tout",
        {"branches": ..., "output_shapes": ()},
        Role.CASE,
    )
    _structural(
        f"{_prefix}While(input: *T) -> output: *T",
        {"cond": ..., "body": ..., "output_shapes": (), "parallel_iterations": 10},
        Role.WHILE,
    )
for _prefix, _type, _types in (("", "T", "N*T"), ("Ref", "&T", "&N*T")):
    _structural(
        f"{_prefix}Switch(data: {_type}, pred: bool) -> output_false: {_type}, output_true: {_type}"
    )
    _structural(f"{_prefix}Merge(inputs: {_types}) -> output: {_type}, value_index: int32")
    _structural(
        f"{_prefix}Enter(data: {_type}) -> output: {_type}",
        {"frame_name": ..., "is_constant": False, "parallel_iterations": 10},
    )
    _structural(f"{_prefix}Exit(data: {_type}) -> output: {_type}")
    _structural(f"{_prefix}NextIteration(data: {_type}) -> output: {_type}")


def _declared_shape(*, shape: Shape) -> Shape:
    return shape


@op("Placeholder() -> output: dtype", shape=_declared_shape, effect=Effect.ACTS)
def placeholder(*, shape: Shape = None) -> None:
    raise invalid("this placeholder must be fed")


@op("PlaceholderV2() -> output: dtype", shape=_declared_shape, effect=Effect.ACTS)
def placeholder_v2(*, shape: Shape) -> None:
    placeholder(shape=shape)


def _constant_shape(*, value: Array) -> Shape:
    return tuple(value.shape)


@op("Const() -> output: dtype", shape=_constant_shape, role=Role.CONSTANT)
def const(*, value: Array) -> Array:
    return value


@op("DeviceIndex() -> index: int32", shape=scalar, effect=Effect.ACTS)
def device_index(*, device_names: tuple[str, ...]) -> Array:
    """The place of the CPU among the names, or the one past their end."""
    return np.array((*device_names, "CPU").index("CPU"), np.int32)


@op("NoOp()")
@op("ControlTrigger()")
def no_op() -> None:
    pass


_identity_op = partial(op, shape=unchanged, role=Role.IDENTITY)


@_identity_op("Identity(input: T) -> output: T")
@_identity_op("RefIdentity(input: &T) -> output: &T")
@_identity_op("Snapshot(input: T) -> output: T")
@_identity_op("DeepCopy(x: T) -> y: T")
@_identity_op("StopGradient(input: T) -> output: T")
@_identity_op("GuaranteeConst(input: T) -> output: T")
@_identity_op("LoopCond(input: bool) -> output: bool")
@_identity_op("PreventGradient(input: T) -> output: T", ignores={"message": ""})
@_identity_op("PlaceholderWithDefault(input: dtype) -> output: dtype", ignores={"shape": ...})
def identity(tensor: Array) -> Array:
    return tensor


def _each_unchanged(tensors: list[Fact]) -> list[Shape]:
    return [tensor.shape for tensor in tensors]


@op("IdentityN(input: *T) -> output: *T", shape=_each_unchanged, role=Role.IDENTITY)
def identity_n(tensors: list[Array]) -> list[Array]:
    return tensors
