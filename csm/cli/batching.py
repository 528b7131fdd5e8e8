"""Call a model on a few rows at a time, and give its results in parts of a bounded size."""

import mmap
from collections.abc import Iterable, Iterator, Mapping
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from csm.cli.array_files import named_arrays
from csm.cli.loading import Callee
from csm.cli.output import progress
from csm.cli.spooling import map_tensors
from csm.dtypes import Array, format_shape
from csm.errors import Error, invalid
from csm.saved_model.specs import RaggedTensor, SparseTensor, TensorSpec

# Writers are given about this much at a time, however small the batches.
_PART_BYTES = 1 << 21
# What Python takes to keep an array, and a writer to spell out a row.
_BYTES_PER_ARRAY, _BYTES_PER_ROW = 200, 50


class Answer(NamedTuple):
    """The `result` of a call on so many `rows`."""

    result: Any
    rows: int


def split_inputs(callee: Callee, values: Mapping[str, Any], size: int) -> dict[str, Any]:
    """An input is split if it has a batch axis, and is otherwise given whole to every call."""
    return {name: x for name, x in values.items() if _has_rows(x, callee.inputs.get(name), size)}


def _has_rows(value: Any, spec: Any, size: int) -> bool:
    is_sequence = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if not isinstance(spec, TensorSpec) or not is_sequence:
        return False
    # A model that was exported for one batch size takes only that.
    return (
        spec.shape is None
        or spec.shape[:1] == (None,)
        or (spec.shape[:1] == (size,) and len(value) > size)
    )


def count_rows(columns: Mapping[str, Any]) -> int:
    counts = {name: len(column) for name, column in columns.items()}
    if not counts:
        raise invalid("no input has a first axis that can be split into batches of that size")
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{name!r} has {count}" for name, count in counts.items())
        raise invalid(f"to be split into batches, inputs need as many rows each, but {found}")
    return max(counts.values())


def call_in_batches(callee: Callee, values: Mapping[str, Any], size: int) -> Iterator[Answer]:
    total, touched = count_rows(columns := split_inputs(callee, values, size)), 0
    for start in progress(range(0, total, size), "batches"):
        batch = {name: column[start : start + size] for name, column in columns.items()}
        rows = min(size, total - start)
        try:
            result = callee({**values, **batch})
        except Error as error:
            raise error.within(f"rows {start} to {start + rows - 1}") from None
        yield Answer(result, rows)
        if (
            touched := touched + sum(getattr(x, "nbytes", 0) for x in batch.values())
        ) > _PART_BYTES:
            touched = 0
            for column in columns.values():
                _release_pages(column)


def _release_pages(array: object) -> None:
    """Those of a mapped file count as this process's memory, once they have been read."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap):
        array.madvise(mmap.MADV_DONTNEED)


def in_parts(answers: Iterable[Answer]) -> Iterator[Any]:
    """Each output of each part has a row for each input row. The first answer comes at once."""
    waiting, room, first = [], 0, None
    for result, rows in answers:
        arrays = dict(named_arrays(result))
        if first is None:
            _refuse_composites(result, "the result")
            first = arrays
        for name, array in arrays.items():
            if array.shape != (rows, *first[name].shape[1:]):
                problem = f"output {name!r} has shape {format_shape(array.shape)} for {rows} rows"
                raise invalid(f"{problem}, so its batches cannot be joined, nor written as rows")
            room -= _weight(array)
        waiting.append(result)
        if room < 0:
            yield map_tensors(_concatenate, *waiting)
            waiting, room = [], _PART_BYTES
    if waiting:
        yield map_tensors(_concatenate, *waiting)


def _concatenate(*arrays: Array) -> Array:
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def _weight(array: Array) -> int:
    size = array.nbytes + _BYTES_PER_ARRAY + _BYTES_PER_ROW * len(array)
    if array.dtype.kind == "O":
        size += sum(map(length_hint, array.ravel().tolist()))
    return size


def _refuse_composites(result: Any, name: str) -> None:
    if isinstance(result, SparseTensor | RaggedTensor):
        raise invalid(
            f"{name} is sparse or ragged, so its batches cannot be joined, nor its rows written"
        )
    if isinstance(result, dict):
        for key, item in result.items():
            _refuse_composites(item, f"output {key!r}")
    elif isinstance(result, list | tuple):
        for item in result:
            _refuse_composites(item, name)
