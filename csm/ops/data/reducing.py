"""Ops that make tensors of a whole dataset."""

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid, unimplemented
from csm.ops.context import Context
from csm.ops.data.dataset import Dataset, Element, Reader, check_dtypes, closure
from csm.ops.facts import merge_shapes, scalar
from csm.ops.functions import Function
from csm.ops.registry import op
from csm.ops.traits import Effect
from csm.ops.variants import unbox
from csm.proto.attrs import Attrs


def declared_shapes(*_: object, output_shapes: tuple[Shape, ...]) -> list[Shape]:
    return list(output_shapes)


def as_declared(element: Element, shapes: tuple[Shape, ...]) -> Element:
    for tensor, shape in zip(element, shapes, strict=True):
        merge_shapes(tensor.shape, shape, "a result and output_shapes")
    return element


@op(
    "ReduceDataset(input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments)"
    " -> components: *output_types",
    shape=declared_shapes,
    effect=Effect.ITERATES,
    calls=("f",),
    ignores={"use_inter_op_parallelism": True, "metadata": ""},
)
def reduce(
    dataset: Array,
    state: list[Array],
    captures: list[Array],
    *,
    f: Function,
    Tstate: tuple[DType, ...],
    output_types: tuple[DType, ...],
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> Element:
    source = unbox(dataset, Dataset)
    check_dtypes(Tstate, output_types, "the state")
    step = closure(f, captures, Tstate + source.dtypes, Tstate)
    for element in source.open(Reader(context)):
        state = step(context, [*state, *element])
    return as_declared(state, output_shapes)


@op(
    "DatasetToSingleElement(dataset: variant) -> components: *output_types",
    shape=declared_shapes,
    effect=Effect.ITERATES,
    ignores={"metadata": ""},
)
def single_element(
    dataset: Array,
    *,
    output_types: tuple[DType, ...],
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> Element:
    source, reader = unbox(dataset, Dataset), Reader(context)
    check_dtypes(source.dtypes, output_types, "the dataset")
    elements = source.open(reader)
    if (element := next(elements, None)) is None:
        raise invalid("the dataset is empty")
    if next(elements, None) is not None:
        raise invalid("the dataset has more than one element")
    return as_declared(element, output_shapes)


def _check_options(attrs: Attrs) -> None:
    if attrs["cardinality_options"]:
        raise unimplemented("cardinality_options are not supported")


@op(
    "DatasetCardinality(input_dataset: variant) -> cardinality: int64",
    shape=scalar,
    ignores={"cardinality_options": ""},
    check=_check_options,
)
def cardinality(dataset: Array) -> Array:
    return np.array(unbox(dataset, Dataset).cardinality, np.int64)
