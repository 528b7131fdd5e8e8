"""What a dataset is, and what the ops that make one share.

A pass over a dataset is a Python iterator. As in TensorFlow, it can go on after an element has
failed, so a stage is a `map`, a `filter` or a function given to `pulled`, and never a generator.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from csm.dtypes import Array, DType, Shape, box
from csm.errors import invalid, unimplemented
from csm.ops.context import Context, Site
from csm.ops.facts import scalar
from csm.ops.functions import Closure, Function
from csm.ops.operands import scalar_of
from csm.ops.registry import BoundKernel, Op
from csm.ops.traits import Effect
from csm.ops.variants import unbox
from csm.proto.attrs import Attrs

Element: TypeAlias = Sequence[Array]
Elements: TypeAlias = Iterator[Element]
Item = TypeVar("Item")

# Cardinalities that are not counts, and the parallelism that is left to the runtime.
INFINITE, UNKNOWN, AUTOTUNE = -1, -2, -1
_BYTE = np.dtype(np.uint8)
# About what Python takes to keep a tensor, besides its elements.
_BYTES_PER_TENSOR = 256


class Reader:
    """Whoever asks for elements. An iterator that outlives a call is given the next `context`."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def polling(self, items: Iterable[Item]) -> Iterator[Item]:
        """Every element starts here, so no pipeline outruns the call's deadline."""

        def polled(item: Item) -> Item:
            self.context.poll()
            return item

        return map(polled, items)

    def reserve(self, nbytes: int) -> None:
        self.context.reserve((nbytes,), _BYTE)

    def gather(self, elements: Elements, most: int) -> list[Element]:
        gathered, held = [], 0
        for element in islice(elements, most):
            self.reserve(held := held + footprint(element))
            gathered.append(element)
        return gathered


@dataclass(frozen=True, eq=False)
class Dataset:
    """`shapes` are as declared. If its elements are the rows of some tensors, those are `whole`."""

    dtypes: tuple[DType, ...]
    open: Callable[[Reader], Elements]
    cardinality: int = UNKNOWN
    whole: Element = ()
    shapes: tuple[Shape, ...] = ()
    nbytes: int = 0

    def counted(self, rule: Callable[[int], int]) -> int:
        """The cardinality that follows from this one, by `rule` if it is a count."""
        return self.cardinality if self.cardinality < 0 else rule(self.cardinality)


class DatasetOp(Op):
    """Its kernel takes a `Dataset` for each input of dtype variant, and returns one.

    None is folded or merged, since a dataset may hold a cache or a seed that moves on.
    """

    def __init__(
        self,
        notation: str,
        *,
        ignores: Mapping[str, Any] | None = None,
        has_metadata: bool = True,
        calls: tuple[str, ...] = (),
    ) -> None:
        hints: dict[str, Any] = {"output_shapes": ...} | ({"metadata": ""} if has_metadata else {})
        if "Toutput_types" not in notation:
            hints["output_types"] = ...
        super().__init__(
            f"{notation} -> handle: variant",
            shape=scalar,
            effect=Effect.ACTS,
            ignores={**hints, **(ignores or {})},
            calls=calls,
        )

    def bind(self, attrs: Attrs, site: Site) -> BoundKernel:
        kernel, arguments = super().bind(attrs, site), self.signature.inputs
        are_datasets = [arg.dtype is DType.variant for arg in arguments for _ in arg.dtypes(attrs)]

        def run(context: Context, inputs: Sequence[Array]) -> list[Array]:
            pairs = zip(inputs, are_datasets, strict=True)
            given: list[Any] = [unbox(x, Dataset) if is_dataset else x for x, is_dataset in pairs]
            made = kernel(context, given)[0].item()
            return [box(replace(made, shapes=attrs["output_shapes"]))]

        return run


dataset_op = DatasetOp


def of_elements(dtypes: tuple[DType, ...], elements: Sequence[Element]) -> Dataset:
    nbytes = sum(map(footprint, elements))
    return Dataset(dtypes, lambda reader: reader.polling(elements), len(elements), nbytes=nbytes)


def pulled(pull: Callable[[], Element | None]) -> Elements:
    """The results of `pull`, up to its first None."""
    return iter(pull, None)


def chained(passes: Iterator[Elements]) -> Elements:
    current: Elements | None = iter(())

    def pull() -> Element | None:
        nonlocal current
        while current is not None:
            if (element := next(current, None)) is not None:
                return element
            current = next(passes, None)
        return None

    return pulled(pull)


def footprint(element: Element) -> int:
    total = 0
    for tensor in element:
        total += _BYTES_PER_TENSOR + tensor.nbytes
        if tensor.dtype.kind == "O":
            total += sum(
                len(x) if type(x) is bytes else getattr(x, "nbytes", 0) for x in tensor.flat
            )
    return total


def rows_of(tensors: Element, what: str) -> int:
    """How many rows each of the tensors has."""
    if not tensors or not all(tensor.ndim for tensor in tensors):
        raise invalid(f"{what} must be tensors of rank 1 or more")
    if len(counts := {len(tensor) for tensor in tensors}) > 1:
        raise invalid(f"{what} differ in their number of rows: {sorted(counts)}")
    return counts.pop()


def each_row(reader: Reader, tensors: Element, count: int) -> Elements:
    return map(lambda row: [x[row, ...] for x in tensors], reader.polling(range(count)))


def positive(tensor: Array, name: str, *, or_autotune: bool = False) -> int:
    value: int = scalar_of(tensor, name)
    if value <= 0 and not (or_autotune and value == AUTOTUNE):
        raise invalid(f"{name} must be positive, not {value}")
    return value


def check_dtypes(given: Sequence[DType], wanted: Sequence[DType], what: str) -> None:
    if tuple(given) != tuple(wanted):
        spelled = [", ".join(map(str, dtypes)) for dtypes in (wanted, given)]
        raise invalid("{} must have the dtypes ({}), not ({})".format(what, *spelled))


def closure(
    function: Function,
    captures: Sequence[Array],
    takes: Sequence[DType],
    gives: Sequence[DType] | None = None,
) -> Closure:
    """The function with its captures, once it is known to take and give these dtypes."""
    if not isinstance(function, Function):
        raise unimplemented("an op that calls a function runs only in a graph")
    own = function.takes[: max(len(function.takes) - len(captures), 0)]
    check_dtypes(takes, own, "the arguments of its function")
    if gives is not None:
        check_dtypes(function.gives, gives, "the results of its function")
    return function.closed_over(captures)
