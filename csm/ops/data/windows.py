"""Datasets that put elements into windows and groups."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from csm.dtypes import Array, DType, box
from csm.ops.data.dataset import (
    Dataset,
    Element,
    Elements,
    Reader,
    chained,
    closure,
    dataset_op,
    footprint,
    of_elements,
    positive,
    pulled,
)
from csm.ops.data.mapping import open_nested
from csm.ops.functions import Function
from csm.ops.operands import scalar_of

_KEY = (DType.int64,)
_GROUPER = "key_func", "reduce_func", "window_size_func"
_REDUCER = "key_func", "init_func", "reduce_func", "finalize_func"


@dataset_op(
    "WindowDataset(input_dataset: variant, size: int64, shift: int64, stride: int64,"
    " drop_remainder: bool)"
)
def window(
    source: Dataset, size: Array, shift: Array, stride: Array, drop_remainder: Array
) -> Dataset:
    step, gap = positive(shift, "shift"), positive(stride, "stride")
    span = (positive(size, "size") - 1) * gap + 1
    fewest = span if scalar_of(drop_remainder, "drop_remainder") else 1

    def open_windows(reader: Reader) -> Elements:
        elements, buffer, owed = source.open(reader), deque[Element](), 0

        def pull() -> Element | None:
            nonlocal owed
            while owed and (buffer.popleft() if buffer else next(elements, None)) is not None:
                owed -= 1
            buffer.extend(reader.gather(elements, span - len(buffer)))
            if len(buffer) < fewest:
                return None
            owed, members = step, list(islice(buffer, 0, None, gap))
            return [
                box(
                    replace(of_elements((dtype,), [[x[n]] for x in members]), shapes=shapes[n:][:1])
                )
                for n, dtype in enumerate(source.dtypes)
            ]

        return pulled(pull)

    shapes, known = source.shapes, source.counted(lambda n: len(range(0, n - fewest + 1, step)))
    return Dataset((DType.variant,) * len(source.dtypes), open_windows, known)


def _key_function(
    source: Dataset, captures: list[Array], key_func: Function
) -> Callable[[Reader, Element], int]:
    call = closure(key_func, captures, source.dtypes, _KEY)
    return lambda reader, x: int(scalar_of(call(reader.context, x)[0], "the result of key_func"))


def _captures(functions: tuple[str, ...]) -> str:
    return ", ".join(f"{name}_other_arguments: *T{name}_other_arguments" for name in functions)


@dataset_op(f"GroupByWindowDataset(input_dataset: variant, {_captures(_GROUPER)})", calls=_GROUPER)
def group_by_window(
    source: Dataset,
    key_captures: list[Array],
    reduce_captures: list[Array],
    size_captures: list[Array],
    *,
    key_func: Function,
    reduce_func: Function,
    window_size_func: Function,
    output_types: tuple[DType, ...],
) -> Dataset:
    key_of = _key_function(source, key_captures, key_func)
    reduce = closure(reduce_func, reduce_captures, (*_KEY, DType.variant), [DType.variant])
    size_of = closure(window_size_func, size_captures, _KEY, _KEY)

    def open_groups(reader: Reader) -> Elements:
        elements, held = source.open(reader), 0
        groups: dict[int, list[Element]] = {}
        sizes: dict[int, int] = {}
        last_keys: list[int] = []

        def next_key() -> int | None:
            """That of the next group to fill, or at the end the smallest of those left."""
            nonlocal held
            for element in elements:
                if (key := key_of(reader, element)) not in sizes:
                    (size,) = size_of(reader.context, [np.array(key, np.int64)])
                    sizes[key] = positive(size, "the size of a window")
                    held += footprint([size])
                reader.reserve(held := held + footprint(element))
                groups.setdefault(key, []).append(element)
                if len(groups[key]) == sizes[key]:
                    return key
            if not last_keys:
                last_keys.extend(sorted(groups, reverse=True))
            return last_keys.pop() if last_keys else None

        def reduced(key: int) -> Elements:
            nonlocal held
            group = replace(of_elements(source.dtypes, groups.pop(key)), shapes=source.shapes)
            held -= group.nbytes
            (result,) = reduce(reader.context, [np.array(key, np.int64), box(group)])
            return open_nested(result, output_types, reader)

        return chained(map(reduced, iter(next_key, None)))

    return Dataset(output_types, open_groups)


@dataset_op(
    f"ExperimentalGroupByReducerDataset(input_dataset: variant, {_captures(_REDUCER)})",
    calls=_REDUCER,
    has_metadata=False,
)
def group_by_reducer(
    source: Dataset,
    key_captures: list[Array],
    init_captures: list[Array],
    reduce_captures: list[Array],
    finalize_captures: list[Array],
    *,
    key_func: Function,
    init_func: Function,
    reduce_func: Function,
    finalize_func: Function,
) -> Dataset:
    key_of = _key_function(source, key_captures, key_func)
    start = closure(init_func, init_captures, _KEY)
    reduce = closure(reduce_func, reduce_captures, init_func.gives + source.dtypes, init_func.gives)
    finish = closure(finalize_func, finalize_captures, init_func.gives)

    def reduced(reader: Reader, elements: Elements) -> Elements:
        states, held = dict[int, Element](), 0
        for element in elements:
            if (key := key_of(reader, element)) not in states:
                states[key] = start(reader.context, [np.array(key, np.int64)])
                reader.reserve(held := held + footprint(states[key]))
            states[key] = reduce(reader.context, [*states[key], *element])
        return map(lambda key: finish(reader.context, states[key]), reader.polling(sorted(states)))

    return Dataset(
        finalize_func.gives, lambda x: chained(map(partial(reduced, x), [source.open(x)]))
    )
