"""What is known of a tensor before it is computed, and the shape rules that many ops share."""

from typing import Protocol, cast

from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree
from csm.errors import invalid


class Fact(Protocol):
    """A shape rule's view of an input. `value` is None unless the input is a constant."""

    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def value(self) -> Array | None: ...


def unchanged(first: Fact, *_: object) -> Shape:
    return first.shape


def scalar(*_: object) -> Shape:
    return ()


def broadcast(*operands: Fact) -> Shape:
    return broadcast_shapes(*[operand.shape for operand in operands])


def same_shape(*operands: Fact) -> Shape:
    """The shape rule of an op that does not broadcast."""
    return common_shape(*[x.shape for x in operands])


def broadcast_shapes(*shapes: Shape) -> Shape:
    ranked = [shape for shape in shapes if shape is not None]
    if len(ranked) < len(shapes):
        return None
    result: list[int | None] = []
    for shape in ranked:
        if len(result) < len(shape):
            result[:0] = [1] * (len(shape) - len(result))
        axis = len(result) - len(shape)
        for size in shape:
            if result[axis] == 1 or (result[axis] is None and size != 1):
                result[axis] = size
            elif size != 1 and size is not None and size != result[axis]:
                raise invalid(f"shapes {' and '.join(map(format_shape, ranked))} do not broadcast")
            axis += 1
    return tuple(result)


def normalize_axis(axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= axis < rank:
        raise invalid(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def merge_shapes(first: Shape, second: Shape, what: str) -> Shape:
    """All that is known of a shape from two accounts of it. `what` names the pair."""
    if first is None or first == second:
        return second
    if second is None:
        return first
    if not shapes_agree(first, second):
        raise invalid(f"{what} differ in shape: {format_shape(first)} and {format_shape(second)}")
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def common_shape(merged: Shape, *others: Shape) -> Shape:
    """All that is known of several shapes that must be equal."""
    for shape in others:
        merged = merge_shapes(merged, shape, "the inputs")
    return merged


def with_size(shape: tuple[int | None, ...], axis: int, size: int | None) -> tuple[int | None, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def unknown_sizes(shape: Shape) -> Shape:
    """The rank of `shape` and no more."""
    return None if shape is None else (None,) * len(shape)


def known(shape: Shape) -> tuple[int, ...]:
    """A rule's answer when it was shown arrays, which leave nothing unknown."""
    return cast("tuple[int, ...]", shape)
