"""Datasets in a random order, or of random numbers. A seed gives TensorFlow's sequence."""

from collections.abc import Callable, Iterator
from itertools import chain, count

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.data.dataset import (
    INFINITE,
    UNKNOWN,
    Dataset,
    Element,
    Elements,
    Reader,
    dataset_op,
    footprint,
    pulled,
)
from csm.ops.operands import scalar_of
from csm.ops.random.philox import words
from csm.ops.random.streams import Philox

_SEEDS = "seed: int64, seed2: int64"
_BLOCKS_AT_ONCE = 16


def _words(philox: Philox) -> Iterator[int]:
    starts = count(0, _BLOCKS_AT_ONCE)
    return chain.from_iterable(
        words(philox.skipped(start), 4 * _BLOCKS_AT_ONCE).tolist() for start in starts
    )


def _streams(seed: Array, seed2: Array, varies: bool) -> Callable[[], Iterator[int]]:
    """Gives the random words of each pass. If that `varies`, the seeds only yield its own."""
    philox = Philox.from_seeds(scalar_of(seed, "seed"), scalar_of(seed2, "seed2"))
    passes = count()

    def next_stream() -> Iterator[int]:
        if not varies:
            return _words(philox)
        block, half = divmod(next(passes), 2)
        return _words(
            Philox.from_seeds(*words(philox.skipped(block), 4).reshape(2, 2)[half].tolist())
        )

    return next_stream


@dataset_op(f"ShuffleDataset(input_dataset: variant, buffer_size: int64, {_SEEDS})")
@dataset_op(
    f"ShuffleDatasetV3(input_dataset: variant, buffer_size: int64, {_SEEDS},"
    " seed_generator: resource)"
)
def shuffle(
    source: Dataset,
    buffer_size: Array,
    seed: Array,
    seed2: Array,
    _generator: object = None,
    *,
    reshuffle_each_iteration: bool = True,
) -> Dataset:
    if (size := scalar_of(buffer_size, "buffer_size")) <= 0 and size != UNKNOWN:
        raise invalid(f"buffer_size must be positive, not {size}")
    next_stream = _streams(seed, seed2, reshuffle_each_iteration)

    def open_shuffled(reader: Reader) -> Elements:
        elements, randoms = source.open(reader), next_stream()
        buffer, first, held = list[Element](), 0, 0

        def pull() -> Element | None:
            nonlocal first, held
            while len(buffer) - first != size and (element := next(elements, None)) is not None:
                reader.reserve(held := held + footprint(element))
                buffer.append(element)
            if first == len(buffer):
                return None
            place = first + next(randoms) % (len(buffer) - first)
            chosen, buffer[place] = buffer[place], buffer[first]
            buffer[first], first, held = (), first + 1, held - footprint(chosen)
            if 2 * first > len(buffer):
                del buffer[:first]
                first = 0
            return chosen

        return pulled(pull)

    return Dataset(source.dtypes, open_shuffled, source.cardinality)


@dataset_op(f"RandomDataset({_SEEDS})")
def random_numbers(seed: Array, seed2: Array) -> Dataset:
    return rerandomized(seed, seed2, None)


@dataset_op(f"RandomDatasetV2({_SEEDS}, seed_generator: resource)")
def rerandomized(
    seed: Array, seed2: Array, _generator: object, *, rerandomize_each_iteration: bool = False
) -> Dataset:
    next_stream = _streams(seed, seed2, rerandomize_each_iteration)

    def open_numbers(reader: Reader) -> Elements:
        return map(lambda word: [np.array(word, np.int64)], reader.polling(next_stream()))

    return Dataset((DType.int64,), open_numbers, INFINITE)
