"""Write an op as the plainer ops that it stands for.

Such a kernel only calls `apply`. Given arrays it computes, and given `Symbol`s it adds nodes to a
graph, so the planner sees the plain ops and needs no rule for the composite one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from csm.dtypes import Array, DType
from csm.ops.context import Context, Site
from csm.ops.registry import Op, find_op
from csm.proto.attrs import Attrs


class Symbol(ABC):
    """A tensor that has no value yet."""

    dtype: np.dtype[Any]

    @abstractmethod
    def record(self, op: Op, attrs: Attrs, inputs: Sequence[Operand]) -> Sequence[Symbol]:
        """The outputs of a new node, in the graph that this tensor belongs to."""


Operand: TypeAlias = Array | Symbol


def apply(name: str, *inputs: Operand | float, **attrs: Any) -> Operand:
    """The op's first output. A Python number takes the dtype of the first input."""
    return apply_all(name, *inputs, **attrs)[0]


def apply_all(
    name: str, first: Any, *others: Operand | float, context: Context | None = None, **attrs: Any
) -> Sequence[Operand]:
    op = find_op(name)
    assert op
    inputs = [first, *[np.array(x, first.dtype) if isinstance(x, float) else x for x in others]]
    for argument, operand in zip(op.signature.inputs, inputs, strict=True):
        if argument.type_attr:
            attrs.setdefault(argument.type_attr, DType.from_numpy(operand.dtype))
    attrs = op.complete(attrs)
    if isinstance(first, Symbol):
        return first.record(op, attrs, inputs)
    return op.bind(attrs, Site(name))(context, inputs)  # type: ignore[arg-type]


def integers(*values: int) -> Array:
    return np.array(values, np.int32)


def cast(x: Operand, dtype: np.dtype[Any]) -> Operand:
    return x if x.dtype == dtype else apply("Cast", x, DstT=DType.from_numpy(dtype))
