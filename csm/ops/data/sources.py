"""Datasets made from tensors and ranges."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented
from csm.ops.data.dataset import (
    INFINITE,
    Dataset,
    Element,
    Elements,
    Reader,
    check_dtypes,
    dataset_op,
    each_row,
    of_elements,
    rows_of,
)
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.registry import op
from csm.ops.traits import Effect

_INT64 = np.iinfo(np.int64)


@dataset_op("TensorDataset(components: *Toutput_types)")
def from_tensors(components: list[Array], *, Toutput_types: tuple[DType, ...]) -> Dataset:
    return of_elements(Toutput_types, [components])


@dataset_op(
    "TensorSliceDataset(components: *Toutput_types)",
    ignores={"is_files": False, "replicate_on_split": False},
)
def from_slices(components: list[Array], *, Toutput_types: tuple[DType, ...]) -> Dataset:
    rows = rows_of(components, "the components")
    return Dataset(Toutput_types, lambda x: each_row(x, components, rows), rows, components)


@dataset_op("ListDataset(tensors: *Tinput_types)")
def from_list(
    tensors: list[Array], *, Tinput_types: tuple[DType, ...], output_types: tuple[DType, ...]
) -> Dataset:
    if not (width := len(output_types)):
        raise invalid("an element must have a component")
    check_dtypes(Tinput_types, output_types * (len(tensors) // width), "the tensors")
    elements = [tensors[start : start + width] for start in range(0, len(tensors), width)]
    return of_elements(output_types, elements)


@dataset_op(
    "RangeDataset(start: int64, stop: int64, step: int64)", ignores={"replicate_on_split": False}
)
def from_range(
    start: Array, stop: Array, step: Array, *, output_types: tuple[DType, ...]
) -> Dataset:
    first, end, stride = scalar_of(start, "start"), scalar_of(stop, "stop"), scalar_of(step, "step")
    if not stride:
        raise invalid("step must not be zero")
    if len(output_types) != 1 or output_types[0].numpy.kind == "O":
        raise invalid("a range gives one number at a time")
    numbers, dtype = range(first, end, stride), output_types[0].numpy

    def open_range(reader: Reader) -> Elements:
        return map(lambda n: [np.array(n).astype(dtype, copy=False)], reader.polling(numbers))

    # This is how `enumerate` and `Dataset.counter` ask for no end.
    is_endless = end == _INT64.max
    length = min(max(-((first - end) // stride), 0), _INT64.max)
    return Dataset(output_types, open_range, INFINITE if is_endless else length)


@op(
    "SparseTensorSliceDataset(indices: int64, values: Tvalues, dense_shape: int64)"
    " -> handle: variant",
    shape=scalar,
    effect=Effect.ACTS,
)
def from_sparse_slices(indices: Array, values: Array, shape: Array, *, Tvalues: DType) -> Dataset:
    entries, rank = sizes_of(indices, "indices", None, None)
    sizes_of(values, "values", entries)
    sizes_of(shape, "dense_shape", rank)
    if not rank or shape.min() < 0:
        raise invalid(f"a sparse tensor of shape {shape.tolist()} has no rows")
    if (np.diff(rows := indices[:, 0].copy()) < 0).any():
        raise unimplemented("the entries of the sparse tensor must be in the order of their rows")

    def row(number: int) -> Element:
        start, stop = rows.searchsorted([number, number + 1])
        return indices[start:stop, 1:], values[start:stop], shape[1:]

    dtypes, numbers = (DType.int64, Tvalues, DType.int64), range(shape[0])
    return Dataset(dtypes, lambda reader: map(row, reader.polling(numbers)), len(numbers))
