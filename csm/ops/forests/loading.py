"""Build a forest from the files in which YDF saves a model."""

import os
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import Error, data_loss, unimplemented
from csm.ops.context import Context
from csm.ops.forests import scoring
from csm.ops.forests._reader import read_trees
from csm.ops.forests._walker import Walker
from csm.ops.forests.parts import Feature, Kind, Output
from csm.ops.forests.sweeping import sweeper_for
from csm.ops.text.encoding import inflate
from csm.ops.text.files import read_whole
from csm.proto.views import view_of

MOST_CLASSES = 1 << 20
_DETAILS = {
    "RANDOM_FOREST": "RandomForestHeader",
    "GRADIENT_BOOSTED_TREES": "BoostedTreesHeader",
    "ISOLATION_FOREST": "IsolationForestHeader",
}
# A shard starts with "BS", a version in two bytes, its compression, and three unused bytes.
_PREAMBLE_SIZE = 8


class Forest(NamedTuple):
    walker: Walker
    counts: tuple[int, ...]  # of the features of each kind
    labels: Array  # one for each column of predictions
    trees: int


def load_forest(stem: bytes, context: Context, *, for_leaves: bool) -> Forest:
    """`stem` is what the names of its files start with.

    YDF has fast engines, which put stand-ins for missing values and take any boolean but 0 as true,
    and a slow one, which does as each condition says and rounds booleans. This chooses as it does.
    """
    header = _read(stem + b"header.pb", "ForestHeader", context)
    columns = _read(stem + b"data_spec.pb", "ForestColumns", context).columns
    try:
        if header.algorithm not in _DETAILS:
            raise unimplemented(f"models of the kind {header.algorithm!r} are not supported")
        features = _features(header, columns)
        labels = _labels(header, columns)
        name = b"%s%s_header.pb" % (stem, header.algorithm.lower().encode())
        details = _read(name, _DETAILS[header.algorithm], context)
        output = scoring.output_of(header, details)
        span = len(labels) if output is Output.SHARES else 1
        shards = _shards(stem, details, context)
        read = partial(read_trees, shards, details.trees, features, output, span)
        trees = read(not for_leaves, context)
        if trees.disputed and not for_leaves:
            trees = read(False, context)
        if output is Output.EXAMPLES:
            scores = scoring.isolating(trees, details)
        elif header.algorithm == "GRADIENT_BOOSTED_TREES":
            scores = scoring.boosted(trees, details, len(labels))
        else:
            scores = scoring.averaged(trees, output, len(labels))
        if len(scores.biases) != len(labels):
            widths = f"{len(scores.biases)} scores, but the task needs {len(labels)}"
            raise data_loss(f"the trees give {widths}")
    except Error as error:
        raise error.within(f"the forest in {os.fsdecode(stem)}*") from None
    counts = Counter(feature.kind for feature in features)
    is_slow = for_leaves or bool(trees.disputed if trees.terms else trees.disputed - {Kind.NUMBER})
    walker = Walker(features, trees, scores, sweeper_for(features, trees, scores), is_slow)
    return Forest(walker, tuple(counts[kind] for kind in Kind), labels, len(trees.roots))


def _read(name: bytes, type_name: str, context: Context) -> Any:
    return view_of(type_name, read_whole(name, context), os.fsdecode(name))


def _column(columns: list[Any], number: int) -> Any:
    if not 0 <= number < len(columns):
        raise data_loss(f"there is no column {number} among the {len(columns)}")
    return columns[number]


def _features(header: Any, columns: list[Any]) -> list[Feature]:
    features, counts = [], Counter[Kind]()
    if len(set(header.input_columns)) < len(header.input_columns):
        raise data_loss("a column is named twice among the inputs")
    for number in header.input_columns:
        column = _column(columns, number)
        kind, size = _kind(column), column.vocabulary.size
        if not 0 <= size < 1 << 31:
            raise data_loss(f"the feature {column.name!r} has {size} categories")
        size = max(size, 1)  # there is always one for those that the model does not know
        stand_in = _stand_in(column, kind, size)
        features.append(Feature(number, kind, counts[kind], size, column.bins.boundaries, stand_in))
        counts[kind] += 1
    return features


def _kind(column: Any) -> Kind:
    kinds = {
        column.NUMERICAL: Kind.NUMBER,
        column.DISCRETIZED: Kind.NUMBER,
        column.BOOLEAN: Kind.BOOLEAN,
        column.CATEGORICAL: Kind.CATEGORY,
        column.CATEGORICAL_SET: Kind.SET,
    }
    if column.type not in kinds:  # TensorFlow's ops have no input for it either
        raise unimplemented(f"the feature {column.name!r} is of the unsupported type {column.type}")
    return kinds[column.type]


def _stand_in(column: Any, kind: Kind, size: int) -> float:
    if kind is Kind.NUMBER:
        return float(column.statistics.mean)
    if kind is Kind.BOOLEAN:
        return float(column.truths.trues >= column.truths.falses)
    return column.vocabulary.commonest if 0 <= column.vocabulary.commonest < size else 0


def _labels(header: Any, columns: list[Any]) -> Array:
    if not header.CLASSIFICATION <= header.task <= header.SURVIVAL_ANALYSIS:
        raise unimplemented(f"task {header.task} is not supported")
    if header.task != header.CLASSIFICATION:
        return np.array([b""], object)
    vocabulary = _column(columns, header.label_column).vocabulary
    classes = range(1, vocabulary.size)  # class 0 is for labels outside the vocabulary
    if not 0 < len(classes) <= MOST_CLASSES:
        raise data_loss(f"the label has {len(classes)} classes; the most is {MOST_CLASSES}")
    gives_logits = header.HasField("gives_probabilities") and not header.gives_probabilities
    if gives_logits and len(classes) == 2:
        return np.array([b"logit"], object)
    if vocabulary.is_of_integers:
        return np.array([b"%d" % index for index in classes], object)
    words = {word.rank.index: word.text for word in vocabulary.words}
    return np.array([words.get(index, b"NA(%d)" % index) for index in classes], object)


def _shards(stem: bytes, details: Any, context: Context) -> list[memoryview]:
    """The records of each file of nodes. A tree may start in one and end in another."""
    if details.node_format not in ("BLOB_SEQUENCE", "BLOB_SEQUENCE_GZIP"):
        node_format = details.node_format or "TFE_RECORDIO"
        raise unimplemented(f"nodes in the format {node_format!r} are not supported")
    shards, size = [], 0
    for number in range(details.shards):
        name = b"%snodes-%05d-of-%05d" % (stem, number, details.shards)
        shards.append(_records(read_whole(name, context), os.fsdecode(name), context))
        size += len(shards[-1])
        context.reserve((size,), np.dtype(np.uint8))
    return shards


def _records(data: bytes, name: str, context: Context) -> memoryview:
    if len(data) < _PREAMBLE_SIZE or not data.startswith(b"BS"):
        raise data_loss(f"{name} is not a file of nodes")
    version = int.from_bytes(data[2:4], "little")
    compression = data[4] if version else 0
    if version > 1 or compression > 1:
        raise unimplemented(f"{name} has version {version} and compression {compression}")
    records = memoryview(data)[_PREAMBLE_SIZE:]
    return memoryview(inflate("GZIP", context, records)) if compression else records
