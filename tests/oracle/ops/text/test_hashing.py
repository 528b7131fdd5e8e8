import numpy as np
import tensorflow as tf

from tests.oracle.samples import random_shape, sample


def test_buckets(ops, rng):
    x = np.array([rng.bytes(size) for size in range(150)], object).reshape(50, 3)
    for strings in (x, x[0, 1], x[:0]):
        for count in (1, 1000, 2**63 - 1):
            ops.StringToHashBucket(string_tensor=strings, num_buckets=count)
            ops.StringToHashBucketFast(input=strings, num_buckets=count)
            ops.StringToHashBucketStrong(input=strings, num_buckets=count, key=[-3, 2**62])
    ops.StringToHashBucketStrong(input=x, num_buckets=5, key=[1])


def test_fingerprint(ops, rng):
    for dtype in (object, np.float32, np.int8, bool, np.complex128):
        for shape in [(), (3,), (3, 1), (0, 2), random_shape(rng, 3, smallest=1)]:
            ops.Fingerprint(data=sample(rng, shape, dtype), method="farmhash64")
    ops.Fingerprint(data=[1], method="md5")


def features(rng, shape):
    if rng.integers(2):
        return sample(rng, shape, object)
    return rng.integers(-(2**40), 2**40, shape)


def sparse_inputs(rng, rows, count):
    indices = [np.argwhere(rng.random((rows, 3)) < 0.6) for _ in range(count)]
    return indices, [features(rng, (len(i),)) for i in indices], [np.array([rows, 3])] * count


def test_sparse_crosses(ops, rng):
    for _ in range(60):
        rows, count = rng.integers(4), rng.integers(3)
        inputs = dict(
            zip(("indices", "values", "shapes"), sparse_inputs(rng, rows, count), strict=True)
        )
        inputs["dense_inputs"] = [
            features(rng, (rows, rng.integers(1, 3))) for _ in range(rng.integers(count == 0, 3))
        ]
        buckets = int(rng.choice([0, 100]))
        only_strings = all(x.dtype == object for x in inputs["values"] + inputs["dense_inputs"])
        for dtype in (tf.string, tf.int64):
            ops.SparseCross(
                **inputs,
                hashed_output=dtype == tf.int64,
                num_buckets=buckets,
                hash_key=956888297470,
                out_type=dtype,
                internal_type=tf.string if only_strings else tf.int64,
            )
        ops.SparseCrossV2(**inputs, sep="|")
        # TensorFlow crashes on the strong hash of dense integers.
        has_dense_integers = any(x.dtype != object for x in inputs["dense_inputs"])
        for strong in [False] if has_dense_integers else [False, True]:
            ops.SparseCrossHashed(
                **inputs, num_buckets=np.int64(buckets), strong_hash=strong, salt=np.array([7, -9])
            )
    for dense in ([np.ones((2, 1), int), np.ones((3, 1), int)], [np.ones(2, int)]):
        ops.SparseCrossV2(indices=[], values=[], shapes=[], dense_inputs=dense, sep="")


def test_ragged_cross(ops, rng):
    for _ in range(60):
        rows, order = rng.integers(1, 4), "".join(rng.choice(list("RSD"), rng.integers(1, 4)))
        splits = [np.cumsum([0, *rng.integers(3, size=rows)]) for _ in range(order.count("R"))]
        indices, values, shapes = sparse_inputs(rng, rows, order.count("S"))
        hashed, index_type = bool(rng.integers(2)), [np.int32, np.int64][rng.integers(2)]
        ops.RaggedCross(
            ragged_values=[features(rng, (each[-1],)) for each in splits],
            ragged_row_splits=[each.astype(index_type) for each in splits],
            sparse_indices=indices,
            sparse_values=values,
            sparse_shape=shapes,
            dense_inputs=[features(rng, (rows, 2)) for _ in range(order.count("D"))],
            input_order=order,
            hashed_output=hashed,
            num_buckets=int(rng.choice([0, 100])),
            hash_key=-5,
            out_values_type=tf.int64 if hashed else tf.string,
            out_row_splits_type=index_type,
        )
