"""Datasets that apply a function to each element."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from csm.dtypes import Array, DType
from csm.errors import Code, Error, invalid
from csm.ops.data.dataset import (
    AUTOTUNE,
    UNKNOWN,
    Dataset,
    Element,
    Elements,
    Reader,
    chained,
    check_dtypes,
    closure,
    dataset_op,
    positive,
    pulled,
)
from csm.ops.functions import Closure, Function
from csm.ops.variants import unbox
from csm.system.resources import schedulable_cpus

_INPUTS = "input_dataset: variant, other_arguments: *Targuments"
_INTERLEAVE = f"{_INPUTS}, cycle_length: int64, block_length: int64"
_calling_f = partial(dataset_op, calls=("f",))


def _result(call: Closure, reader: Reader, must_go_on: bool, element: Element) -> list[Array]:
    """OUT_OF_RANGE is how a function ends its dataset, unless that `must_go_on`."""
    try:
        return call(reader.context, element)
    except Error as error:
        if error.code is not Code.OUT_OF_RANGE:
            raise
        raise invalid(error.message) if must_go_on else StopIteration from None


@_calling_f(
    f"MapDataset({_INPUTS})", ignores={"use_inter_op_parallelism": True, "force_synchronous": False}
)
def mapped(
    source: Dataset, captures: list[Array], *, f: Function, preserve_cardinality: bool = False
) -> Dataset:
    call = closure(f, captures, source.dtypes)

    def open_map(reader: Reader) -> Elements:
        return map(partial(_result, call, reader, preserve_cardinality), source.open(reader))

    return Dataset(f.gives, open_map, source.cardinality if preserve_cardinality else UNKNOWN)


@_calling_f(
    f"ParallelMapDataset({_INPUTS}, num_parallel_calls: int32)",
    ignores={"use_inter_op_parallelism": True, "sloppy": False},
)
@_calling_f(
    f"ParallelMapDatasetV2({_INPUTS}, num_parallel_calls: int64)",
    ignores={
        "use_inter_op_parallelism": True,
        "deterministic": "default",
        "use_unbounded_threadpool": False,
    },
)
def parallel_map(
    source: Dataset,
    captures: list[Array],
    calls: Array,
    *,
    f: Function,
    preserve_cardinality: bool = False,
) -> Dataset:
    positive(calls, "num_parallel_calls", or_autotune=True)
    return mapped(source, captures, f=f, preserve_cardinality=preserve_cardinality)


@_calling_f(
    "ScanDataset(input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments)",
    ignores={"use_default_device": True},
)
def scan(
    source: Dataset,
    initial: list[Array],
    captures: list[Array],
    *,
    f: Function,
    Tstate: tuple[DType, ...],
    output_types: tuple[DType, ...],
    preserve_cardinality: bool = False,
) -> Dataset:
    call = closure(f, captures, Tstate + source.dtypes, Tstate + output_types)

    def open_scan(reader: Reader) -> Elements:
        state = list(initial)

        def step(element: Element) -> Element:
            results = _result(call, reader, preserve_cardinality, [*state, *element])
            state[:] = results[: len(state)]
            return results[len(state) :]

        return map(step, source.open(reader))

    return Dataset(output_types, open_scan, source.cardinality if preserve_cardinality else UNKNOWN)


def open_nested(tensor: Array, dtypes: tuple[DType, ...], reader: Reader) -> Elements:
    """A pass over the dataset that a function has returned."""
    nested = unbox(tensor, Dataset)
    check_dtypes(nested.dtypes, dtypes, "the dataset that its function gives")
    return nested.open(reader)


def _nested_passes(
    source: Dataset, captures: list[Array], f: Function, dtypes: tuple[DType, ...]
) -> Callable[[Reader], Iterator[Elements]]:
    call = closure(f, captures, source.dtypes, [DType.variant])
    return lambda reader: map(
        lambda element: open_nested(call(reader.context, element)[0], dtypes, reader),
        source.open(reader),
    )


@_calling_f(f"FlatMapDataset({_INPUTS})")
def flat_map(
    source: Dataset, captures: list[Array], *, f: Function, output_types: tuple[DType, ...]
) -> Dataset:
    passes = _nested_passes(source, captures, f, output_types)
    return Dataset(output_types, lambda reader: chained(passes(reader)))


def _interleaved(passes: Iterator[Elements], cycle: int, block: int) -> Elements:
    # A place whose pass has ended is None, and gets the next pass when its turn comes again.
    places: deque[Elements | None] = deque()
    unused, given = cycle, 0

    def pull() -> Element | None:
        nonlocal unused, given
        while places or unused:
            if unused and not given:
                places.appendleft(None)
                unused -= 1
            if (current := places[0]) is None:
                if (current := next(passes, None)) is None:
                    places.popleft()
                    unused = 0
                    continue
                places[0] = current
            if (element := next(current, None)) is None:
                places[0] = None
            given += 1
            if element is None or given == block:
                places.rotate(-1)
                given = 0
            if element is not None:
                return element
        return None

    return pulled(pull)


@_calling_f(f"InterleaveDataset({_INTERLEAVE})")
def interleave(
    source: Dataset,
    captures: list[Array],
    cycle_length: Array,
    block_length: Array,
    automatic_cycle: int | None = None,
    *,
    f: Function,
    output_types: tuple[DType, ...],
) -> Dataset:
    if (cycle := positive(cycle_length, "cycle_length", or_autotune=True)) == AUTOTUNE:
        cycle = automatic_cycle or schedulable_cpus()
    block = positive(block_length, "block_length")
    passes = _nested_passes(source, captures, f, output_types)
    return Dataset(output_types, lambda reader: _interleaved(passes(reader), cycle, block))


@_calling_f(
    f"ParallelInterleaveDatasetV2({_INTERLEAVE}, num_parallel_calls: int64)",
    ignores={"sloppy": False},
)
@_calling_f(
    f"ParallelInterleaveDatasetV3({_INTERLEAVE}, num_parallel_calls: int64)",
    ignores={"deterministic": "default"},
)
@_calling_f(
    f"ParallelInterleaveDatasetV4({_INTERLEAVE}, buffer_output_elements: int64,"
    " prefetch_input_elements: int64, num_parallel_calls: int64)",
    ignores={"deterministic": "default"},
)
def parallel_interleave(
    source: Dataset,
    captures: list[Array],
    cycle: Array,
    block: Array,
    *tuning: Array,
    f: Function,
    output_types: tuple[DType, ...],
) -> Dataset:
    calls, cpus = positive(tuning[-1], "num_parallel_calls", or_autotune=True), schedulable_cpus()
    automatic = math.ceil(cpus / 3) if calls == AUTOTUNE else min(calls, cpus)
    return interleave(source, captures, cycle, block, automatic, f=f, output_types=output_types)
