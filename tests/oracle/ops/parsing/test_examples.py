import numpy as np
import pytest
import tensorflow as tf

from tests.oracle.lockstep import assert_same
from tests.oracle.samples import sample

TYPES = {object: tf.string, np.float32: tf.float32, np.int64: tf.int64}
NO_NAMES = np.array([], object)


def feature(rng, dtype, count):
    if dtype is object:
        return {"bytes_list": {"value": sample(rng, (count,), object).tolist()}}
    if dtype is np.int64:
        return {"int64_list": {"value": rng.integers(-(2**63), 2**63, count) >> rng.integers(64)}}
    return {"float_list": {"value": sample(rng, (count,))}}


class Schema:
    """Random features of each form, and records that now and then break their rules."""

    def __init__(self, rng, ragged=True, shapes=((), (2,), (1, 3), (None,), (None, 2))):
        def pick(prefix):
            return {f"{prefix}{i}": list(TYPES)[rng.integers(3)] for i in range(rng.integers(3))}

        self.rng = rng
        self.sparse, self.ragged = pick("s"), pick("r") if ragged else {}
        self.dense = pick("d") or {"d": np.int64}
        self.shapes = [shapes[rng.integers(len(shapes))] for _ in self.dense]
        self.split_types = [[tf.int32, tf.int64][rng.integers(2)] for _ in self.ragged]
        self.defaults = [
            sample(rng, () if None in shape else (0,) if rng.random() < 0.2 else shape, dtype)
            for dtype, shape in zip(self.dense.values(), self.shapes, strict=True)
        ]

    def feature(self, key):
        rng, dtype = self.rng, (self.sparse | self.dense | self.ragged).get(key, object)
        count = rng.integers(4)
        if key in self.dense and rng.random() < 0.98:
            shape = self.shapes[list(self.dense).index(key)]
            count = int(np.prod([count if size is None else size for size in shape]))
        if rng.random() < 0.03:
            return {} if rng.random() < 0.8 else feature(rng, np.float32, count)
        return feature(rng, dtype, count)

    def present_keys(self):
        keys = [*self.sparse, *self.dense, *self.ragged, "unwanted"]
        return [key for key in keys if self.rng.random() < 0.85]

    def features(self):
        return {"feature": {key: self.feature(key) for key in self.present_keys()}}

    def feature_lists(self):
        return {
            "feature_list": {
                key: {"feature": [self.feature(key) for _ in range(self.rng.integers(4))]}
                for key in self.present_keys()
            }
        }


def keys(features):
    return np.array([key.encode() for key in features], object)


def types(features):
    return [TYPES[dtype] for dtype in features.values()]


def batch_of(shape, make):
    return np.array([make().SerializeToString() for _ in np.ndindex(shape)], object).reshape(shape)


def parse_v2(ops, schema, serialized):
    return ops.ParseExampleV2(
        serialized=serialized,
        names=NO_NAMES,
        sparse_keys=keys(schema.sparse),
        dense_keys=keys(schema.dense),
        ragged_keys=keys(schema.ragged),
        dense_defaults=schema.defaults,
        num_sparse=len(schema.sparse),
        sparse_types=types(schema.sparse),
        ragged_value_types=types(schema.ragged),
        ragged_split_types=schema.split_types,
        dense_shapes=schema.shapes,
    )


@pytest.mark.parametrize("shape", [(), (0,), (1,), (5,), (1, 1)])
def test_examples(ops, rng, shape):
    for _ in range(50):
        schema = Schema(rng)
        serialized = batch_of(shape, lambda s=schema: tf.train.Example(features=s.features()))
        parse_v2(ops, schema, serialized)
        common = {
            "serialized": serialized,
            "sparse_keys": list(schema.sparse),
            "dense_keys": list(schema.dense),
            "dense_defaults": schema.defaults,
            "sparse_types": types(schema.sparse),
            "dense_shapes": schema.shapes,
        }
        ops.ParseExample(names=NO_NAMES, **common)
        ops.ParseSingleExample(num_sparse=len(schema.sparse), **common)


def test_concatenated_and_cut_examples(ops, rng):
    for _ in range(30):
        schema = Schema(rng)
        first, second = batch_of((2,), lambda s=schema: tf.train.Example(features=s.features()))
        for record in (first + second, b"not an example", first + b"\x18\x01"):
            parse_v2(ops, schema, [record])
    # Only ASCII, since TensorFlow quotes the record in its message.
    record = tf.train.Example(features={"feature": {"s0": {"int64_list": {"value": [1, 2]}}}})
    for size in range(record.ByteSize()):
        parse_v2(ops, schema, [record.SerializeToString()[:size]])


def test_unpacked_values(ops):
    document = """{"features": {"feature": {
        "i": {"int64List": {"value": ["-1", 2]}}, "f": {"float_list": {"value": [1.5, "NaN"]}},
        "b": {"bytesList": {"value": ["YQ=="]}}, "none": {}}}}"""

    def same_examples(ours, theirs):
        assert ours.shape == theirs.shape
        for pair in zip(ours.flat, theirs.flat, strict=True):
            assert len({str(tf.train.Example.FromString(record)) for record in pair}) == 1

    for documents in ([[document, "{}"]], '{"x": 1}', "", "{"):
        ops.DecodeJSONExample(json_examples=documents, compare=same_examples)
    ops.ParseSingleExample(
        serialized=tf.io.decode_json_example(document).numpy(),
        dense_defaults=[],
        num_sparse=3,
        sparse_keys=["i", "f", "b"],
        dense_keys=[],
        sparse_types=[tf.int64, tf.float32, tf.string],
        dense_shapes=[],
    )


@pytest.mark.parametrize("shape", [(), (1,), (4,)])
def test_sequence_examples(ops, rng, shape):
    def same_but_for_unset_splits(ours, theirs):
        """For one record, TensorFlow leaves the outer splits as scalars that it never writes."""
        if shape or (ours.ndim, theirs.ndim) != (1, 0):
            assert_same(ours, theirs)

    for _ in range(60):
        context, lists = (Schema(rng, shapes=((), (2,), (1, 3))) for _ in range(2))
        serialized = batch_of(
            shape,
            lambda context=context, lists=lists: tf.train.SequenceExample(
                context=context.features(), feature_lists=lists.feature_lists()
            ),
        )
        optional = rng.random(len(lists.dense)) < 0.8
        common = {
            "serialized": serialized,
            "context_dense_defaults": context.defaults,
            "context_sparse_types": types(context.sparse),
            "context_dense_shapes": context.shapes,
            "feature_list_sparse_types": types(lists.sparse),
            "feature_list_dense_types": types(lists.dense),
            "feature_list_dense_shapes": lists.shapes,
        }
        groups = {
            "context_sparse": context.sparse,
            "context_dense": context.dense,
            "feature_list_sparse": lists.sparse,
            "feature_list_dense": lists.dense,
        }
        counts = {f"N{name}": len(group) for name, group in groups.items()}
        ops.ParseSequenceExampleV2(
            **common,
            **{name: count for name, count in counts.items() if name != "Ncontext_dense"},
            **{f"{name}_keys": keys(group) for name, group in groups.items()},
            debug_name=NO_NAMES,
            context_ragged_keys=keys(context.ragged),
            context_ragged_value_types=types(context.ragged),
            context_ragged_split_types=context.split_types,
            feature_list_ragged_keys=keys(lists.ragged),
            feature_list_ragged_value_types=types(lists.ragged),
            feature_list_ragged_split_types=lists.split_types,
            feature_list_dense_missing_assumed_empty=optional,
            compare=same_but_for_unset_splits,
        )
        common |= {f"{name}_keys": list(group) for name, group in groups.items()}
        missing = "feature_list_dense_missing_assumed_empty"
        if shape:
            common[missing] = keys(lists.dense)[optional].tolist()
            ops.ParseSequenceExample(**common, **counts, debug_name=NO_NAMES)
        else:
            common[missing] = keys(lists.dense)[optional]
            ops.ParseSingleSequenceExample(**common, debug_name="")
