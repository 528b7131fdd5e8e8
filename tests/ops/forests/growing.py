"""Random forests of every shape, the files that YDF would save for them, and a plain evaluator."""

import gzip
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

NUMERICAL, CATEGORICAL, SET, BOOLEAN, DISCRETIZED = 1, 4, 5, 7, 9
BOUNDARIES = [-1.0, 0.0, 0.5, 2.0]
NUMBERS = np.float32([-np.inf, -2, -1, -0.0, 0, 0.25, 0.5, 1, 2, 3, np.inf, np.nan])
# The type of each column, and how many categories it has. The label comes after them.
COLUMNS = [
    (NUMERICAL, 0),
    (CATEGORICAL, 5),
    (BOOLEAN, 0),
    (DISCRETIZED, 0),
    (SET, 40),
    (CATEGORICAL, 32),
    (NUMERICAL, 0),
    (CATEGORICAL, 95),
    (SET, 5000),
    (CATEGORICAL, 5000),
]
PLAIN = (0, 1, 2, 3, 5, 6, 7)  # the columns whose conditions all take one step of a walk
DETAILS = {
    "RANDOM_FOREST": "random_forest_header.pb",
    "GRADIENT_BOOSTED_TREES": "gradient_boosted_trees_header.pb",
}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(fields):
    """From numbers to values. A list repeats its field, and a float is a float32."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict | bytes):
                data = message(value) if isinstance(value, dict) else value
                parts += [varint(number << 3 | 2), varint(len(data)), data]
            elif isinstance(value, np.float64):
                parts += [varint(number << 3 | 1), struct.pack("<d", value)]
            elif isinstance(value, float | np.float32):
                parts += [varint(number << 3 | 5), struct.pack("<f", value)]
            else:
                parts += [varint(number << 3), varint(int(value))]
    return b"".join(parts)


def shard(records, compressed=False):
    data = b"".join(struct.pack("<I", len(record)) + record for record in records)
    return b"BS\1\0" + bytes([compressed, 0, 0, 0]) + (gzip.compress(data) if compressed else data)


class Split(NamedTuple):
    fields: dict
    holds: Callable  # of a row, which has a value for each column
    no: object
    yes: object


def is_missing(value):
    return value[:1] == [-1] if isinstance(value, list) else value == -1 or np.isnan(value)


def grow_split(rng, column, obliques):
    """The fields of a condition, and what it means."""
    kind, size = COLUMNS[column]
    if_missing = bool(rng.integers(2))
    lacks = is_missing if size else np.isnan

    def on_column(condition, holds):
        fields = {1: if_missing, 2: column, 3: condition}
        return fields, lambda row: if_missing if lacks(row[column]) else holds(row[column])

    if rng.random() < 0.1:
        return {1: True, 2: column, 3: {1: {}}}, lambda row: lacks(row[column])
    if kind == BOOLEAN:
        return on_column({3: {}}, bool)
    if kind == DISCRETIZED:
        rank = rng.integers(len(BOUNDARIES))
        return on_column({6: {1: rank + 1}}, lambda x: x >= BOUNDARIES[rank])
    if kind == NUMERICAL and obliques and rng.random() < 0.5:
        weights, stand_ins = np.float32(rng.integers(1, 5, (2, 2)) * [[1, -1]])
        oblique = {1: [0, 6], 2: weights.tobytes(), 3: 0.5, 4: stand_ins.tobytes()}

        def is_above(row):
            numbers = np.float32([row[0], row[6]])
            with np.errstate(invalid="ignore"):
                return (np.where(np.isnan(numbers), stand_ins, numbers) * weights).sum() >= 0.5

        return {1: if_missing, 2: 0, 3: {7: oblique}}, is_above
    if kind == NUMERICAL:
        threshold = rng.choice(NUMBERS[1:-2]) if rng.random() < 0.5 else np.float32(rng.normal())
        return on_column({2: {1: threshold}}, lambda x: x >= threshold)
    chosen = (rng.random(size) < 0.4) & _likely(size)
    if rng.random() < 0.5:
        condition = {5: {1: np.packbits(chosen, bitorder="little").tobytes()}}
    else:
        condition = {4: {1: b"".join(map(varint, np.flatnonzero(chosen).tolist()))}}
    return on_column(
        condition, lambda x: any(chosen[i if 0 <= i < size else 0] for i in np.ravel(x))
    )


def _likely(size):
    """Rows and conditions keep to the ends of a large vocabulary, so that they meet."""
    return (np.arange(size) < 50) | (np.arange(size) >= size - 50)


def grow_tree(rng, depth, columns, obliques, leaf):
    if depth == 0 or rng.random() < 0.1:
        return leaf()
    split = grow_split(rng, int(rng.choice(columns)), obliques)
    return Split(*split, *(grow_tree(rng, depth - 1, columns, obliques, leaf) for _ in "ny"))


class Forest:
    """Boosted trees for regression. With `classes`, a random forest whose leaves hold shares."""

    def __init__(self, rng, trees=11, depth=5, columns=PLAIN, obliques=False, classes=0):
        def leaf():
            return rng.integers(1, 9, classes) if classes else np.float32(rng.normal())

        self.classes = classes
        self.trees = [grow_tree(rng, depth, columns, obliques, leaf) for _ in range(trees)]
        algorithm = "RANDOM_FOREST" if classes else "GRADIENT_BOOSTED_TREES"
        self.header = {1: algorithm.encode(), 2: 1 if classes else 2, 3: len(COLUMNS)}
        self.header[5] = list(range(len(COLUMNS)))
        self.details_name = DETAILS[algorithm]
        self.details = {2: trees, 7: b"BLOB_SEQUENCE"} | ({3: False} if classes else {3: 2, 4: 0.5})
        label = (CATEGORICAL, classes + 1) if classes else (NUMERICAL, 0)
        self.columns = [
            {1: kind, 2: b"c%d" % number, 6: {2: size, 5: True}, 8: {1: BOUNDARIES}}
            for number, (kind, size) in enumerate([*COLUMNS, label])
        ]
        self.records = [message(node) for tree in self.trees for node in self._nodes(tree)]

    def _nodes(self, tree):
        if isinstance(tree, Split):
            return [{3: tree.fields}, *self._nodes(tree.no), *self._nodes(tree.yes)]
        if not self.classes:
            return [{2: {1: tree}}]
        counts = np.float64([0, *tree])
        return [{1: {1: counts.argmax(), 2: {1: counts.tobytes(), 2: counts.sum()}}}]

    def files(self, shards=1, compressed=False):
        bounds = np.linspace(0, len(self.records), shards + 1).astype(int)
        return {
            "header.pb": message(self.header),
            "data_spec.pb": message({1: self.columns}),
            self.details_name: message({1: shards} | self.details),
            **{
                f"nodes-{n:05}-of-{shards:05}": shard(self.records[start:end], compressed)
                for n, (start, end) in enumerate(zip(bounds, bounds[1:]))  # noqa: B905, RUF007
            },
        }

    def save(self, folder, prefix="", **layout):
        for name, data in self.files(**layout).items():
            (folder / (prefix + name)).write_bytes(data)

    def leaves(self, rows):
        found = [[_descend(tree, row)[0] for tree in self.trees] for row in rows]
        return np.int32(found).reshape(len(rows), len(self.trees))

    def predictions(self, rows):
        sums = np.full((len(rows), self.classes or 1), 0 if self.classes else 0.5, np.float32)
        for total, row in zip(sums, rows, strict=True):
            for _, leaf in (_descend(tree, row) for tree in self.trees):
                total += np.float32(leaf / leaf.sum() / len(self.trees)) if self.classes else leaf
        return sums


def _descend(tree, row):
    """The number of the leaf that the row reaches, and its value."""
    if not isinstance(tree, Split):
        return 0, tree
    if not tree.holds(row):
        return _descend(tree.no, row)
    number, leaf = _descend(tree.yes, row)
    return _count_leaves(tree.no) + number, leaf


def _count_leaves(tree):
    return _count_leaves(tree.no) + _count_leaves(tree.yes) if isinstance(tree, Split) else 1


def draw_rows(rng, count):
    def categories(size, count):
        return rng.choice([-7, size, *np.flatnonzero(_likely(size))], count).tolist()

    def draw(kind, size):
        if size and rng.random() < 0.15:
            return [-1] if kind == SET else -1
        if kind == SET:  # in order, once those out of range have become 0
            return sorted(categories(size, rng.integers(4)), key=lambda x: x * (0 <= x < size))
        if kind == CATEGORICAL:
            return categories(size, 1)[0]
        return rng.choice(np.float32([0, 1, np.nan]) if kind == BOOLEAN else NUMBERS)

    return [[draw(*column) for column in COLUMNS] for _ in range(count)]


def as_inputs(rows):
    """The six inputs of the ops, by name."""

    def matrix(kinds, dtype):
        columns = [number for number, (kind, _) in enumerate(COLUMNS) if kind in kinds]
        values = [row[number] for row in rows for number in columns]
        return np.array(values, dtype).reshape(len(rows), len(columns))

    sets = [x for row in rows for x in row if isinstance(x, list)]
    return {
        "numerical_features": matrix((NUMERICAL, DISCRETIZED), np.float32),
        "boolean_features": matrix((BOOLEAN,), np.float32),
        "categorical_int_features": matrix((CATEGORICAL,), np.int32),
        "categorical_set_int_features_values": np.int32([item for x in sets for item in x]),
        "categorical_set_int_features_row_splits_dim_1": np.cumsum([0, *map(len, sets)]),
        "categorical_set_int_features_row_splits_dim_2": 2 * np.arange(len(rows) + 1),
    }
