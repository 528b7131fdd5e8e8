"""Ops that stop a call when a model's own conditions fail."""

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.diagnostics.formatting import as_plain_text, format_briefly
from csm.ops.facts import unchanged
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.traits import Effect
from csm.proto.attrs import attr_bytes


@op("Assert(condition: bool, data: *T)", shape=lambda *_: [], effect=Effect.ACTS)
def assert_true(condition: Array, data: list[Array], *, summarize: int = 3) -> None:
    if not scalar_of(condition, "condition"):
        raise invalid("assertion failed: " + " ".join(format_briefly(x, summarize) for x in data))


@op("CheckNumerics(tensor: T) -> output: T", shape=unchanged, effect=Effect.ACTS)
@op("CheckNumericsV2(tensor: T) -> output: T", shape=unchanged, effect=Effect.ACTS)
def check_numerics(x: Array, *, message: str) -> Array:
    if np.isfinite(x).all():
        return x
    found = [name for name, test in (("Inf", np.isinf), ("NaN", np.isnan)) if test(x).any()]
    label = as_plain_text(attr_bytes(message))
    raise invalid(f"{label} : Tensor had {' and '.join(found)} values")
