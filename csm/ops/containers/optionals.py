"""Optional values, through which a branch hands its intermediates to its gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops import variants
from csm.ops.facts import Fact, merge_shapes, scalar
from csm.ops.registry import op


@dataclass(frozen=True, eq=False)
class OptionalValue:
    """Some tensors, or none."""

    dtypes: tuple[DType, ...] = ()
    tensors: tuple[Array, ...] = ()

    def zeros_like(self) -> OptionalValue:
        return OptionalValue(self.dtypes, tuple(map(variants.zeros_like, self.tensors)))

    def __add__(self, other: object) -> OptionalValue:
        if not isinstance(other, OptionalValue) or other.dtypes != self.dtypes:
            raise invalid("optionals can be added only if they hold the same dtypes, or nothing")
        return OptionalValue(self.dtypes, tuple(map(variants.add, self.tensors, other.tensors)))


@op("OptionalNone() -> optional: variant", shape=scalar)
def none() -> OptionalValue:
    return OptionalValue()


@op("OptionalFromValue(components: *Toutput_types) -> optional: variant", shape=scalar)
def from_value(components: list[Array], *, Toutput_types: tuple[DType, ...]) -> OptionalValue:
    return OptionalValue(Toutput_types, tuple(components))


@op("OptionalHasValue(optional: variant) -> has_value: bool", shape=scalar)
def has_value(optional: Array) -> Array:
    return np.array(bool(variants.unbox(optional, OptionalValue).tensors))


def _declared_shapes(_: Fact, *, output_shapes: tuple[Shape, ...]) -> list[Shape]:
    return list(output_shapes)


@op("OptionalGetValue(optional: variant) -> components: *output_types", shape=_declared_shapes)
def get_value(
    optional: Array, *, output_types: tuple[DType, ...], output_shapes: tuple[Shape, ...]
) -> tuple[Array, ...]:
    value = variants.unbox(optional, OptionalValue)
    if value.dtypes != output_types:
        held = ", ".join(map(str, value.dtypes)) or "no value"
        raise invalid(f"the optional holds {held}, not {', '.join(map(str, output_types))}")
    for tensor, shape in zip(value.tensors, output_shapes, strict=True):
        merge_shapes(tensor.shape, shape, "the optional's value and output_shapes")
    return value.tensors
