"""Iterators, through which a loop takes one element at a time."""

from functools import partial

from csm.dtypes import Array, DType, Shape
from csm.errors import Code, Error, failed_precondition
from csm.ops.containers.optionals import OptionalValue
from csm.ops.context import Context, Site
from csm.ops.data.dataset import Dataset, Element, Elements, Reader, check_dtypes, closure
from csm.ops.data.reducing import as_declared, declared_shapes
from csm.ops.facts import scalar
from csm.ops.functions import Function
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.traits import Effect
from csm.ops.variants import unbox
from csm.process.forking import new_lock

_WAIT_SECONDS = 0.01
_handle_op = partial(op, shape=scalar, effect=Effect.ACTS, ignores={"output_shapes": ...})
_NEXT = "(iterator: resource) -> components: *output_types"


class DatasetIterator:
    """A named one is shared by all calls, which take turns."""

    def __init__(self, dtypes: tuple[DType, ...]) -> None:
        self.dtypes = dtypes
        self.reading: tuple[Reader, Elements] | None = None
        self._lock = new_lock()

    def start(self, dataset: Dataset, context: Context) -> None:
        check_dtypes(dataset.dtypes, self.dtypes, "the dataset")
        self.reading = (reader := Reader(context)), dataset.open(reader)

    def next(self, dtypes: tuple[DType, ...], context: Context) -> Element | None:
        check_dtypes(self.dtypes, dtypes, "the iterator")
        if self.reading is None:
            raise failed_precondition("the iterator has no dataset: run its initializer first")
        while not self._lock.acquire(timeout=_WAIT_SECONDS):
            context.poll()
        try:
            reader, elements = self.reading
            reader.context = context
            return next(elements, None)
        finally:
            self._lock.release()


@_handle_op("AnonymousIterator() -> handle: resource")
@_handle_op("AnonymousIteratorV3() -> handle: resource")
def anonymous(*, output_types: tuple[DType, ...]) -> DatasetIterator:
    return DatasetIterator(output_types)


@_handle_op("AnonymousIteratorV2() -> handle: resource, deleter: variant", shape=None)
def anonymous_with_deleter(*, output_types: tuple[DType, ...]) -> tuple[DatasetIterator, None]:
    return DatasetIterator(output_types), None


@op("DeleteIterator(handle: resource, deleter: variant)", effect=Effect.ACTS)
def delete(iterator: object, _deleter: Array) -> None:
    """It goes with its last handle."""
    expect(iterator, DatasetIterator)


@_handle_op("Iterator() -> handle: resource")
@_handle_op("IteratorV2() -> handle: resource")
def named(
    *,
    container: str,
    shared_name: str,
    output_types: tuple[DType, ...],
    context: Context,
    site: Site,
) -> DatasetIterator:
    create = partial(DatasetIterator, output_types)
    return context.resources.shared(DatasetIterator, container, shared_name or site.name, create)


@_handle_op("OneShotIterator() -> handle: resource", calls=("dataset_factory",))
def one_shot(
    *,
    dataset_factory: Function,
    container: str = "",
    shared_name: str = "",
    output_types: tuple[DType, ...],
    context: Context,
    site: Site,
) -> DatasetIterator:
    def create() -> DatasetIterator:
        (dataset,) = closure(dataset_factory, (), (), [DType.variant])(context, ())
        make(dataset, iterator := DatasetIterator(output_types), context=context)
        return iterator

    return context.resources.shared(DatasetIterator, container, shared_name or site.name, create)


@op("MakeIterator(dataset: variant, iterator: resource)", effect=Effect.ACTS)
def make(dataset: Array, iterator: object, *, context: Context) -> None:
    expect(iterator, DatasetIterator).start(unbox(dataset, Dataset), context)


@op(f"IteratorGetNext{_NEXT}", shape=declared_shapes, effect=Effect.ITERATES)
@op(f"IteratorGetNextSync{_NEXT}", shape=declared_shapes, effect=Effect.ITERATES)
def get_next(
    iterator: object,
    *,
    output_types: tuple[DType, ...],
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> Element:
    if (element := expect(iterator, DatasetIterator).next(output_types, context)) is None:
        raise Error(Code.OUT_OF_RANGE, "the iterator has no more elements")
    return as_declared(element, output_shapes)


@_handle_op(
    "IteratorGetNextAsOptional(iterator: resource) -> optional: variant", effect=Effect.ITERATES
)
def get_next_as_optional(
    iterator: object, *, output_types: tuple[DType, ...], context: Context
) -> OptionalValue:
    element = expect(iterator, DatasetIterator).next(output_types, context)
    return OptionalValue() if element is None else OptionalValue(output_types, tuple(element))
