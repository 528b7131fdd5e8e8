"""Datasets that join several, or go through one again."""

from functools import partial

from csm.dtypes import Array, DType
from csm.errors import Error, invalid, unimplemented
from csm.ops.data.dataset import (
    INFINITE,
    UNKNOWN,
    Dataset,
    Element,
    Elements,
    Reader,
    chained,
    check_dtypes,
    dataset_op,
    footprint,
    pulled,
)
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.traits import Effect


@dataset_op("ZipDataset(input_datasets: N*variant)")
def zipped(sources: list[Dataset]) -> Dataset:
    def pull(passes: list[Elements]) -> Element | None:
        # Every input moves on though one has failed, so that they stay in step.
        joined, failure = list[Array](), None
        for elements in passes:
            try:
                if (element := next(elements, None)) is None:
                    return None
                joined += element
            except Error as error:
                failure = failure or error
        if failure:
            raise failure
        return joined

    if not sources:
        raise invalid("it needs a dataset")
    counts = [source.cardinality for source in sources if source.cardinality != INFINITE]
    return Dataset(
        tuple(dtype for source in sources for dtype in source.dtypes),
        lambda reader: pulled(partial(pull, [source.open(reader) for source in sources])),
        min(counts, default=INFINITE),
    )


@dataset_op("ConcatenateDataset(input_dataset: variant, another_dataset: variant)")
def concatenate(first: Dataset, second: Dataset) -> Dataset:
    check_dtypes(second.dtypes, first.dtypes, "the second dataset")
    counts = first.cardinality, second.cardinality
    known = INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)
    return Dataset(
        first.dtypes, lambda reader: chained(map(lambda x: x.open(reader), (first, second))), known
    )


@dataset_op(
    "DirectedInterleaveDataset(selector_input_dataset: variant, data_input_datasets: N*variant)",
    has_metadata=False,
)
def choose(
    selector: Dataset, sources: list[Dataset], *, stop_on_empty_dataset: bool = False
) -> Dataset:
    check_dtypes(selector.dtypes, [DType.int64], "the choices")
    for source in sources:
        check_dtypes(source.dtypes, sources[0].dtypes, "each dataset")

    def pull(choices: Elements, passes: dict[int, Elements]) -> Element | None:
        while passes and (choice := next(choices, None)):
            if not 0 <= (number := scalar_of(choice[0], "a choice")) < len(sources):
                raise invalid(f"the choice {number} is not in [0, {len(sources)})")
            if number in passes:
                if (element := next(passes[number], None)) is not None or stop_on_empty_dataset:
                    return element
                del passes[number]
        return None

    def open_choices(reader: Reader) -> Elements:
        passes = {number: source.open(reader) for number, source in enumerate(sources)}
        return pulled(partial(pull, selector.open(reader), passes))

    is_endless = any(source.cardinality == INFINITE for source in sources)
    return Dataset(sources[0].dtypes, open_choices, INFINITE if is_endless else UNKNOWN)


@dataset_op("RepeatDataset(input_dataset: variant, count: int64)")
def repeat(source: Dataset, repeats: Array) -> Dataset:
    times = scalar_of(repeats, "count")

    def open_repeats(reader: Reader) -> Elements:
        left, elements, is_fresh = times, source.open(reader), True

        def pull() -> Element | None:
            nonlocal left, elements, is_fresh
            while left:
                was_fresh, is_fresh = is_fresh, False
                if (element := next(elements, None)) is not None:
                    return element
                left = 0 if was_fresh and times < 0 else left - 1  # or it would never end
                if left:
                    reader.context.poll()
                    elements, is_fresh = source.open(reader), True
            return None

        return pulled(pull)

    if times < 0:
        return Dataset(source.dtypes, open_repeats, INFINITE if source.cardinality else 0)
    return Dataset(source.dtypes, open_repeats, times and source.counted(lambda n: n * times))


@op("DummyMemoryCache() -> handle: resource", shape=scalar, effect=Effect.ACTS)
@op("DummySeedGenerator() -> handle: resource", shape=scalar, effect=Effect.ACTS)
def no_resource() -> object:
    """The dataset that is given this keeps its own state."""
    return object()


@dataset_op("CacheDataset(input_dataset: variant, filename: string)")
@dataset_op("CacheDatasetV2(input_dataset: variant, filename: string, cache: resource)")
def cache(source: Dataset, filename: Array, _cache: object = None) -> Dataset:
    if scalar_of(filename, "filename"):
        raise unimplemented("a dataset can be cached in memory, but not in a file")
    complete: list[list[Element]] = []

    def open_cache(reader: Reader) -> Elements:
        if complete:
            return reader.polling(complete[0])
        elements, seen, held = source.open(reader), list[Element](), 0

        def pull() -> Element | None:
            nonlocal held
            if (element := next(elements, None)) is not None:
                reader.reserve(held := held + footprint(element))
                seen.append(element)
            if element is None or len(seen) == source.cardinality:
                complete[:] = complete[:1] or [seen]
            return element

        return pulled(pull)

    return Dataset(source.dtypes, open_cache, source.cardinality)
