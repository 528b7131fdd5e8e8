"""Calls of StableHLO modules, their assertions, and hints to a compiler."""

import re

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.control import identity, identity_n
from csm.ops.facts import scalar, unchanged
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.traits import Effect, Role


@op(
    "XlaCallModule(args: *Tin) -> output: *Tout",
    effect=Effect.ACTS,
    ignores={"Sout": ..., "use_shardy_partitioner": False},
)
def call_module(
    args: list[Array],
    *,
    version: int,
    module: str,
    dim_args_spec: tuple[str, ...] = (),
    platforms: tuple[str, ...] = (),
    function_list: tuple[str, ...] = (),
    has_token_input_output: bool = False,
    disabled_checks: tuple[str, ...] = (),
) -> None:
    """`csm.stablehlo` puts the module's ops in its place."""
    raise invalid("this op cannot run on its own, outside a graph")


@op("HloShapeAssertion(condition: bool, values: *T) -> holds: bool", shape=scalar)
def shape_assertion(condition: Array, values: list[Array], *, message: str) -> Array:
    """It is pure, so that a plan for shapes that pass has nothing left of it."""
    if not scalar_of(condition, "the condition"):
        spelled = {f"{{{place}}}": str(value) for place, value in enumerate(values)}
        raise invalid(re.sub(r"\{\d+\}", lambda field: spelled.get(field[0], field[0]), message))
    return condition


op(
    "XlaSharding(input: T) -> output: T",
    shape=unchanged,
    role=Role.IDENTITY,
    ignores={"sharding": "", "unspecified_dims": ()},
)(identity)
op(
    "XlaOptimizationBarrier(input: *T) -> output: *T",
    shape=lambda tensors: [x.shape for x in tensors],
    role=Role.IDENTITY,
)(identity_n)
