"""The dimension numbers of the general ops, which say what each axis is for.

A GraphDef holds them as a serialised proto, and a translated module as the tuple itself.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from csm.errors import invalid
from csm.process.forking import delaying_fork
from csm.proto.attrs import attr_bytes

Axes = tuple[int, ...]


class DotDimensions(NamedTuple):
    lhs_contracting: Axes
    rhs_contracting: Axes
    lhs_batch: Axes
    rhs_batch: Axes


class ConvolutionDimensions(NamedTuple):
    input_batch: int
    input_feature: int
    input_spatial: Axes
    kernel_input_feature: int
    kernel_output_feature: int
    kernel_spatial: Axes
    output_batch: int
    output_feature: int
    output_spatial: Axes


class SliceDimensions(NamedTuple):
    """For a gather's result, and for a scatter's updates: a batch of windows onto an operand."""

    # Where the windows' axes lie among the batch's.
    window: Axes
    # The operand's axes along which a window has one element, and no axis.
    collapsed: Axes
    # The operand's axis for each component of an index vector.
    indexed: Axes
    index_vector: int
    operand_batch: Axes = ()
    indices_batch: Axes = ()


Dimensions = TypeVar("Dimensions", DotDimensions, ConvolutionDimensions, SliceDimensions)


def dimensions_of(kind: type[Dimensions], attr: object) -> Dimensions:
    if isinstance(attr, kind):
        return attr
    if not isinstance(attr, str):
        raise invalid("attribute 'dimension_numbers' must be one str")
    return kind(*_fields(kind.__name__, kind._fields, attr))


@lru_cache(maxsize=256)
def _fields(name: str, fields: tuple[str, ...], attr: str) -> list[Any]:
    with delaying_fork():
        from csm.proto import messages
        from csm.proto.parsing import parse_binary

        message = parse_binary(getattr(messages, name), attr_bytes(attr), "dimension_numbers")
    values = [getattr(message, field) for field in fields]
    return [value if isinstance(value, int) else tuple(value) for value in values]


def other_axes(rank: int, axes: Sequence[int], name: str) -> list[int]:
    """The axes that are not among these, which must be distinct and in range."""
    others = [axis for axis in range(rank) if axis not in axes]
    if len(others) + len(axes) != rank:
        raise invalid(f"{list(axes)} are not distinct axes of {name}, whose rank is {rank}")
    return others


def require_permutation(axes: Sequence[int], rank: int, name: str) -> None:
    if other_axes(rank, axes, name):
        raise invalid(f"{list(axes)} are not all the axes of {name}, whose rank is {rank}")


def inverse(permutation: Iterable[int]) -> list[int]:
    return [place for _, place in sorted((axis, n) for n, axis in enumerate(permutation))]
