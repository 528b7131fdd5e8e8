"""Strings, and the many small steps of a tabular model."""

import numpy as np

from csm import DType
from csm.proto import messages

from .graphs import floats, ids

FEATURES = [b"feature %d" % n for n in range(20)]


def words(count, length=1):
    return np.array(
        [b" ".join(b"Word%d" % n for n in row) for row in ids(30000, count, length)], object
    )


def texts(numbers):
    return numbers.astype(bytes).astype(object)


def records(count):
    def record(row):
        example = messages.Example()
        for name, word in zip(FEATURES, row, strict=True):
            example.features.feature[name.decode()].bytes_list.value.append(word)
        return example.SerializeToString()

    return np.array([record(row) for row in words(20 * count).reshape(count, 20)], object)


def cross(g, *columns):
    attrs = {"hashed_output": True, "out_type": DType.int64, "internal_type": DType.string}
    return g.SparseCross(
        [], [], [], columns, num_buckets=1000, hash_key=1, sparse_types=(), **attrs
    )[1]


def tabular(g, x):
    none, shapes = np.array([], object), ((1,),) * len(FEATURES)
    attrs = dict.fromkeys(("sparse_types", "ragged_value_types", "ragged_split_types"), ())
    keys, defaults = np.array(FEATURES, object), [none] * len(FEATURES)
    columns = g.ParseExampleV2(
        x, none, none, keys, none, defaults, num_sparse=0, dense_shapes=shapes, **attrs
    )
    found = [g.Reshape(g.StringToHashBucketFast(c, num_buckets=1000), [-1]) for c in columns]
    found += [cross(g, *columns[n : n + 2]) for n in range(10)]
    joined = g.ConcatV2([g.GatherV2(floats(1000, 8), rows, 0) for rows in found], 1)
    return g.MatMul(g.Relu(g.MatMul(joined, floats(240, 64))), floats(64, 1))


WORKLOADS = {
    "split": lambda n: (lambda g, x: g.StringSplitV2(g.StringLower(x), b"")[1], words(n, 20)),
    "join": lambda n: (lambda g, x: g.StringJoin([x, x], separator="_"), words(20 * n)),
    "hash": lambda n: (lambda g, x: g.StringToHashBucketFast(x, num_buckets=1000), words(50 * n)),
    "regex match": lambda n: (
        lambda g, x: g.StaticRegexFullMatch(x, pattern=r"Word[12]\d*"),
        words(20 * n),
    ),
    "regex replace": lambda n: (
        lambda g, x: g.StaticRegexReplace(x, pattern=r"(W\w)rd(1+)", rewrite=r"\2\1"),
        words(n, 20),
    ),
    "read numbers": lambda n: (lambda g, x: g.StringToNumber(x), texts(floats(20 * n))),
    "print numbers": lambda n: (lambda g, x: g.AsString(x), floats(20 * n)),
    "unicode": lambda n: (lambda g, x: g.UnicodeDecode(x, input_encoding="UTF-8")[1], words(n, 20)),
    "cross": lambda n: (lambda g, x: cross(g, x, x), words(3 * n).reshape(n, 3)),
    "tabular": lambda n: (tabular, records(n)),
}
