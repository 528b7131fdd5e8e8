"""Datasets that give some of another's elements."""

from collections.abc import Callable
from functools import partial
from itertools import count, takewhile

from csm.dtypes import Array, DType
from csm.errors import Code, Error, failed_precondition, from_exception, invalid
from csm.ops.data.dataset import (
    INFINITE,
    UNKNOWN,
    Dataset,
    Element,
    Elements,
    Reader,
    closure,
    dataset_op,
    footprint,
    positive,
    pulled,
)
from csm.ops.functions import Function
from csm.ops.operands import scalar_of

_INPUTS = "input_dataset: variant, other_arguments: *Targuments"
# These are the call's failures, or csm's, and not an element's.
_NEVER_IGNORED = (
    *(Code.CANCELLED, Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED),
    *(Code.UNIMPLEMENTED, Code.INTERNAL, Code.PERMISSION_DENIED),
)


def _test(
    source: Dataset, captures: list[Array], predicate: Function
) -> Callable[[Reader, Element], bool]:
    call = closure(predicate, captures, source.dtypes, [DType.bool])

    def holds(reader: Reader, element: Element) -> bool:
        (verdict,) = call(reader.context, element)
        if verdict.size != 1:
            raise invalid(f"its predicate must give one boolean, not {verdict.size}")
        return bool(verdict)

    return holds


@dataset_op(f"FilterDataset({_INPUTS})", calls=("predicate",))
def filtered(source: Dataset, captures: list[Array], *, predicate: Function) -> Dataset:
    holds = _test(source, captures, predicate)
    return Dataset(source.dtypes, lambda x: filter(partial(holds, x), source.open(x)))


@dataset_op(f"TakeWhileDataset({_INPUTS})", calls=("predicate",))
def take_while(source: Dataset, captures: list[Array], *, predicate: Function) -> Dataset:
    holds = _test(source, captures, predicate)
    return Dataset(source.dtypes, lambda x: takewhile(partial(holds, x), source.open(x)))


@dataset_op("TakeDataset(input_dataset: variant, count: int64)")
def take(source: Dataset, limit: Array) -> Dataset:
    if (most := scalar_of(limit, "count")) < 0:
        return source

    def open_take(reader: Reader) -> Elements:
        elements, left = source.open(reader), most

        def pull() -> Element | None:
            nonlocal left
            element = next(elements, None) if left else None
            left -= 1
            return element

        return pulled(pull)

    known = most if source.cardinality == INFINITE else source.counted(partial(min, most))
    return Dataset(source.dtypes, open_take, known)


def _by_position(source: Dataset, keeps: Callable[[int], bool], reader: Reader) -> Elements:
    positions = count()
    return filter(lambda _: keeps(next(positions)), source.open(reader))


@dataset_op("SkipDataset(input_dataset: variant, count: int64)")
def skip(source: Dataset, skipped: Array) -> Dataset:
    if (first := scalar_of(skipped, "count")) < 0:
        return Dataset(source.dtypes, lambda _: iter(()), source.counted(lambda _: 0))
    known = source.counted(lambda n: max(n - first, 0))
    return Dataset(source.dtypes, partial(_by_position, source, lambda n: n >= first), known)


@dataset_op("ShardDataset(input_dataset: variant, num_shards: int64, index: int64)")
def shard(
    source: Dataset, num_shards: Array, index: Array, *, require_non_empty: bool = False
) -> Dataset:
    shards, own = positive(num_shards, "num_shards"), scalar_of(index, "index")
    if not 0 <= own < shards:
        raise invalid(f"index must be in [0, {shards}), not {own}")
    if require_non_empty and 0 <= source.cardinality < shards:
        raise invalid(f"{source.cardinality} elements are too few for {shards} shards")
    known = source.counted(lambda n: len(range(own, n, shards)))
    return Dataset(source.dtypes, partial(_by_position, source, lambda n: n % shards == own), known)


@dataset_op("UniqueDataset(input_dataset: variant)")
def unique(source: Dataset) -> Dataset:
    if source.dtypes not in [(DType.int32,), (DType.int64,), (DType.string,)]:
        raise invalid("each element must be one tensor of int32, int64 or strings")

    def open_unique(reader: Reader) -> Elements:
        seen, held = set[object](), 0

        def is_new(element: Element) -> bool:
            nonlocal held
            if (key := (element[0].shape, *element[0].flat)) in seen:
                return False
            reader.reserve(held := held + footprint(element))
            seen.add(key)
            return True

        return filter(is_new, source.open(reader))

    return Dataset(source.dtypes, open_unique)


@dataset_op(
    "IgnoreErrorsDataset(input_dataset: variant)",
    ignores={"log_warning": False},
    has_metadata=False,
)
def ignore_errors(source: Dataset) -> Dataset:
    def pull(reader: Reader, elements: Elements) -> Element | None:
        while True:
            try:
                return next(elements, None)
            except (Error, ValueError) as cause:
                if from_exception(cause).code in _NEVER_IGNORED:
                    raise
            reader.context.poll()

    return Dataset(source.dtypes, lambda x: pulled(partial(pull, x, source.open(x))), UNKNOWN)


@dataset_op(
    "AssertCardinalityDataset(input_dataset: variant, cardinality: int64)", has_metadata=False
)
def assert_cardinality(source: Dataset, cardinality: Array) -> Dataset:
    stated = scalar_of(cardinality, "cardinality")

    def open_counting(reader: Reader) -> Elements:
        elements, given = source.open(reader), 0

        def pull() -> Element | None:
            nonlocal given
            element = next(elements, None)
            given += element is not None
            if given != stated if element is None else given > stated != INFINITE:
                found = given if element is None else "more"
                raise failed_precondition(f"its cardinality is stated as {stated}, but is {found}")
            return element

        return pulled(pull)

    return Dataset(source.dtypes, open_counting, stated)
