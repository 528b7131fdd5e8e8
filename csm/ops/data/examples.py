"""A dataset that parses batches of tf.Example records."""

from functools import partial

import numpy as np

from csm.dtypes import Array, DType, Shape, box
from csm.ops.data.dataset import Dataset, Element, Reader, check_dtypes, dataset_op
from csm.ops.parsing.features import Request, parse_features
from csm.ops.ragged.variants import RaggedVariant
from csm.proto.attrs import attr_bytes


@dataset_op(
    "ParseExampleDatasetV2(input_dataset: variant, num_parallel_calls: int64,"
    " dense_defaults: *Tdense)",
    ignores={"deterministic": "default"},
    has_metadata=False,
)
def parse_examples(
    source: Dataset,
    _calls: Array,
    defaults: list[Array],
    *,
    sparse_keys: tuple[str, ...],
    dense_keys: tuple[str, ...],
    ragged_keys: tuple[str, ...] = (),
    sparse_types: tuple[DType, ...],
    Tdense: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
    ragged_value_types: tuple[DType, ...] = (),
    ragged_split_types: tuple[DType, ...] = (),
) -> Dataset:
    """An element has the features in the order of their keys."""
    check_dtypes(source.dtypes, [DType.string], "the dataset")
    keys = list(map(attr_bytes, sparse_keys + dense_keys + ragged_keys))
    request = Request(
        keys, sparse_types, Tdense, dense_shapes, ragged_value_types, ragged_split_types
    )
    order = sorted(range(len(keys)), key=keys.__getitem__)

    def parse(reader: Reader, element: Element) -> Element:
        *sparse, dense, values, splits = parse_features(
            element[0].ravel(), request, defaults, reader.context
        )
        features = [
            *[np.fromiter(parts, object) for parts in zip(*sparse, strict=True)],
            *dense,
            *[box(RaggedVariant((rows,), x)) for rows, x in zip(splits, values, strict=True)],
        ]
        return [features[n] for n in order]

    dtypes = [*[DType.variant] * len(sparse_keys), *Tdense, *[DType.variant] * len(ragged_keys)]
    return Dataset(
        tuple(dtypes[n] for n in order),
        lambda reader: map(partial(parse, reader), source.open(reader)),
        source.cardinality,
    )
