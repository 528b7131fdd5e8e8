import numpy as np
import pytest
import tensorflow as tf

from tests.oracle.ops.text.test_strings import strings, words
from tests.oracle.samples import COMPLEXES, FLOATS, SIGNED, random_shape, sample


def test_csv_syntax(ops, rng):
    pieces = [b"a", b"b", b",", b",", b",", b'"', b'""', b'"x,"', b"\n", b"\r", b" "]
    for record in words(rng, (500,), pieces, longest=6):
        count = int(rng.integers(1, 4))
        ops.DecodeCSV(
            records=record,
            record_defaults=[strings([b"?"])] * count,
            use_quote_delim=bool(rng.random() < 0.8),
            select_cols=[0, 2, 3][:count] if rng.random() < 0.3 else [],
        )


def test_csv_values(ops):
    dtypes = (np.int32, np.int64, np.float32, np.float64)
    optional = [*(np.array([7], dtype) for dtype in dtypes), strings(b"none")]
    required = [default.ravel()[:0] for default in optional]
    for records in (
        [[b'1; 2;"3.5";1e9;x'], [b"-1;+2;inf;.5; y "]],
        [b";NA;;NA;NA", b"1;2;3;4;5"],
        [b"1.5;2;3;4;5"],
        [b"1;2;3;4"],
        [],
    ):
        for defaults in (optional, required, [np.array([1, 2])] * 5):
            ops.DecodeCSV(
                records=strings(records), record_defaults=defaults, field_delim=";", na_value="NA"
            )
    for fault in ({"field_delim": ",,"}, {"select_cols": [1, 0]}, {"select_cols": [0]}):
        ops.DecodeCSV(records=b"1,2", record_defaults=optional[:2], **fault)


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEXES, *SIGNED, np.uint8, np.uint16, bool])
def test_raw_bytes(ops, rng, dtype):
    def same_bits(ours, theirs):
        assert (ours.shape, ours.tobytes()) == (theirs.shape, theirs.tobytes())

    for little_endian in (True, False):
        options = {"out_type": dtype, "little_endian": little_endian, "compare": same_bits}
        rows = strings([row.tobytes() for row in sample(rng, (4, 3), dtype)])
        for x in (rows.reshape(2, 2), rows[0], rows[:0], [b"", b""], b"\1\0\1", [b"\1" * 16, b""]):
            ops.DecodeRaw(bytes=x, **options)
        if dtype not in (*COMPLEXES, bool, np.float16):
            for length in (0, 3, 8, 16):
                ops.DecodePaddedRaw(input_bytes=words(rng, (3, 2)), fixed_length=length, **options)


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEXES, *SIGNED, np.uint64, bool, object])
def test_serialized_tensors(ops, rng, dtype):
    out_type = tf.string if dtype is object else dtype
    for _ in range(6):
        x = sample(rng, random_shape(rng), dtype)
        ops.ParseTensor(serialized=ops.SerializeTensor(tensor=x), out_type=out_type)
    listed = tf.make_tensor_proto(sample(rng, (), dtype), shape=(2, 2)).SerializeToString()
    for serialized in (listed, listed[:-1], b"", [listed]):
        ops.ParseTensor(serialized=serialized, out_type=out_type)
    ops.ParseTensor(serialized=listed, out_type=tf.uint8)
