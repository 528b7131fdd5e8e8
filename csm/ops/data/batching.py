"""Datasets that join elements into batches, and split them again."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from csm.dtypes import Array, DType, format_shape
from csm.errors import Error, data_loss, invalid, unimplemented
from csm.ops.context import Context
from csm.ops.data.dataset import (
    UNKNOWN,
    Dataset,
    Element,
    Elements,
    Reader,
    chained,
    check_dtypes,
    dataset_op,
    each_row,
    positive,
    pulled,
    rows_of,
)
from csm.ops.data.mapping import parallel_map
from csm.ops.functions import Function
from csm.ops.operands import scalar_of, sizes_of

_BATCH = "input_dataset: variant, batch_size: int64"
# From the elements of a batch to the batch.
Join = Callable[[Context, list[Element]], Element]


def stacked(tensors: Sequence[Array], what: str) -> Array:
    first = tensors[0]
    if other := next(([x] for x in tensors if x.shape != first.shape), None):
        shapes = " and ".join(format_shape(x.shape) for x in (first, *other))
        raise invalid(f"{what} differ in shape: {shapes}")
    return np.stack(tensors) if first.dtype.kind == "O" else np.array(tensors)


def _stack_each(_: Context, elements: list[Element]) -> Element:
    return [stacked(x, "the elements of a batch") for x in zip(*elements, strict=True)]


def _batched(source: Dataset, batch_size: Array, drop_remainder: Array, join: Join) -> Dataset:
    size = positive(batch_size, "batch_size")
    fewest = size if scalar_of(drop_remainder, "drop_remainder") else 1

    def pull(reader: Reader, elements: Elements) -> Element | None:
        gathered = reader.gather(elements, size)
        return join(reader.context, gathered) if len(gathered) >= fewest else None

    def starts(count: int) -> range:
        return range(0, count - fewest + 1, size)

    def open_batches(reader: Reader) -> Elements:
        if source.whole and join is _stack_each:
            places = reader.polling(starts(source.cardinality))
            return map(lambda start: [x[start : start + size] for x in source.whole], places)
        return pulled(partial(pull, reader, source.open(reader)))

    return Dataset(source.dtypes, open_batches, source.counted(lambda n: len(starts(n))))


@dataset_op(f"BatchDatasetV2({_BATCH}, drop_remainder: bool)", ignores={"parallel_copy": False})
def batch(source: Dataset, size: Array, drop_remainder: Array) -> Dataset:
    return _batched(source, size, drop_remainder, _stack_each)


@dataset_op(
    f"ParallelBatchDataset({_BATCH}, num_parallel_calls: int64, drop_remainder: bool)",
    ignores={"parallel_copy": False, "deterministic": "default"},
)
def parallel_batch(source: Dataset, size: Array, _calls: Array, drop_remainder: Array) -> Dataset:
    return batch(source, size, drop_remainder)


@dataset_op(
    "MapAndBatchDataset(input_dataset: variant, other_arguments: *Targuments, batch_size: int64,"
    " num_parallel_calls: int64, drop_remainder: bool)",
    calls=("f",),
)
def map_and_batch(
    source: Dataset,
    captures: list[Array],
    size: Array,
    calls: Array,
    drop_remainder: Array,
    *,
    f: Function,
    preserve_cardinality: bool = False,
) -> Dataset:
    results = parallel_map(source, captures, calls, f=f, preserve_cardinality=preserve_cardinality)
    return batch(results, size, drop_remainder)


def _covering(tensors: Sequence[Array], sizes: list[int]) -> list[int]:
    """`sizes`, with the largest of the tensors' own in place of each -1."""
    for tensor in tensors:
        pairs = zip(sizes, tensor.shape, strict=False)
        if tensor.ndim != len(sizes) or any(0 <= most < size for most, size in pairs):
            raise invalid(f"an element of shape {format_shape(tensor.shape)} is not within {sizes}")
    found = zip(*[tensor.shape for tensor in tensors], strict=True)
    return [max(own) if size < 0 else size for size, own in zip(sizes, found, strict=True)]


def _padded(context: Context, tensors: Sequence[Array], sizes: list[int], padding: Array) -> Array:
    try:
        shape = len(tensors), *_covering(tensors, sizes)
    except Error as error:
        has_rank = all(tensor.ndim == len(sizes) for tensor in tensors)
        raise data_loss(error.message) if has_rank else error from None
    context.reserve(shape, padding.dtype)
    result = np.full(shape, padding, padding.dtype)
    for row, tensor in enumerate(tensors):
        np.copyto(result[(slice(row, row + 1), *map(slice, tensor.shape))], tensor)
    return result


@dataset_op(
    f"PaddedBatchDatasetV2({_BATCH}, padded_shapes: N*int64, padding_values: *Toutput_types,"
    " drop_remainder: bool)",
    ignores={"parallel_copy": False},
)
def padded_batch(
    source: Dataset,
    size: Array,
    shapes: list[Array],
    paddings: list[Array],
    drop_remainder: Array,
    *,
    Toutput_types: tuple[DType, ...],
) -> Dataset:
    check_dtypes(Toutput_types, source.dtypes, "padding_values")
    if len(shapes) != len(paddings):
        raise invalid(f"there are {len(shapes)} padded shapes for {len(paddings)} components")
    for shape, padding in zip(shapes, paddings, strict=True):
        sizes_of(shape, "a padded shape", None)
        scalar_of(padding, "a padding value")

    def join(context: Context, elements: list[Element]) -> Element:
        parts = zip(zip(*elements, strict=True), shapes, paddings, strict=True)
        return [_padded(context, x, shape.tolist(), padding) for x, shape, padding in parts]

    return _batched(source, size, drop_remainder, join)


@dataset_op(f"DenseToSparseBatchDataset({_BATCH}, row_shape: int64)", has_metadata=False)
def sparse_batch(source: Dataset, size: Array, row_shape: Array) -> Dataset:
    sizes_of(row_shape, "row_shape", None)
    if len(source.dtypes) != 1:
        raise invalid("each element must be one tensor")

    def join(_: Context, elements: list[Element]) -> Element:
        tensors = [tensor for (tensor,) in elements]
        shape = np.array([len(tensors), *_covering(tensors, row_shape.tolist())], np.int64)
        places = [np.argwhere(np.ones((1, *x.shape), bool)) for x in tensors]
        indices = np.concatenate(places)
        indices[:, 0] = np.repeat(np.arange(len(tensors)), [x.size for x in tensors])
        return [np.fromiter((indices, np.concatenate(tensors, None), shape), object)]

    batches = _batched(source, size, np.array(False), join)
    return Dataset((DType.variant,), batches.open, batches.cardinality)


def _rows(source: Dataset, reader: Reader) -> Elements:
    passes = map(lambda x: each_row(reader, x, rows_of(x, "the components")), source.open(reader))
    return chained(passes)


@dataset_op("UnbatchDataset(input_dataset: variant)")
def unbatch(source: Dataset) -> Dataset:
    size = next((shape[0] for shape in source.shapes if shape and shape[0]), None)
    known = source.counted(lambda n: n * size if size else UNKNOWN)
    return Dataset(source.dtypes, partial(_rows, source), known)


@dataset_op(
    "RebatchDatasetV2(input_dataset: variant, batch_sizes: int64, drop_remainder: bool)",
    has_metadata=False,
)
def rebatch(source: Dataset, batch_sizes: Array, drop_remainder: Array) -> Dataset:
    sizes, drops = batch_sizes.ravel().tolist(), scalar_of(drop_remainder, "drop_remainder")
    if batch_sizes.ndim > 1 or not sizes or min(sizes) < 0:
        raise invalid(f"batch_sizes must be one size or a list of them, not {batch_sizes.tolist()}")
    if 0 in sizes:
        raise unimplemented("a batch size of 0 is not supported")

    def open_batches(reader: Reader) -> Elements:
        rows, turns = _rows(source, reader), cycle(sizes)

        def pull() -> Element | None:
            gathered = reader.gather(rows, size := next(turns))
            is_enough = len(gathered) >= (size if drops else 1)
            return _stack_each(reader.context, gathered) if is_enough else None

        return pulled(pull)

    return Dataset(source.dtypes, open_batches)
