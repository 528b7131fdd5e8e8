import numpy as np
import pytest

from csm import Code, Error
from csm.dtypes import DType
from csm.ops.parsing.features import Request, parse_features
from csm.proto import messages
from tests.ops.array_kernels import Context, kernel

RECORD = messages.Example(
    features={
        "feature": {
            "ids": messages.Feature(int64_list={"value": [-1, 300]}),
            "words": messages.Feature(bytes_list={"value": [b"a", b""]}),
            "size": messages.Feature(float_list={"value": [0.5, 2]}),
        }
    }
).SerializeToString(deterministic=True)
REQUEST = Request([b"ids", b"words", b"size"], [DType.int64, DType.string], [DType.float32], [(2,)])


def parse(*records, default=(7, 8)):
    return parse_features(np.array(records, object), REQUEST, [np.float32(default)], Context())


def test_features_and_defaults():
    parsed = parse(b"", RECORD, b"")
    assert [values.tolist() for values in parsed.sparse_values] == [[-1, 300], [b"a", b""]]
    assert parsed.sparse_indices[0].tolist() == [[1, 0], [1, 1]]
    assert parsed.dense_values[0].tolist() == [[7, 8], [0.5, 2], [7, 8]]


def test_a_missing_feature_is_named():
    with pytest.raises(Error, match="'size' of record 1: it is required"):
        parse(RECORD, b"", default=())


def test_every_cut_of_a_record_is_refused():
    for size in range(1, len(RECORD)):
        with pytest.raises(Error, match="record 0"):
            parse(RECORD[:size])


def test_a_damaged_record_is_read_within_its_bounds_or_refused():
    for position in range(len(RECORD)):
        for byte in (0, 1, 0x0A, 0x0D, 0x7F, 0x80, 0xFF):
            record = RECORD[:position] + bytes([byte]) + RECORD[position + 1 :]
            try:
                words = parse(record).sparse_values[1]
            except Error as error:
                assert error.code == Code.INVALID_ARGUMENT
            else:
                assert all(word in record for word in words)


def test_csv_quotes_and_defaults():
    records = np.array([b'"a ""b"", c",', b"d,2"], object)
    names, counts = kernel("DecodeCSV")(records, [np.array([], object), np.array([9])])
    assert (names.tolist(), counts.tolist()) == ([b'a "b", c', b"d"], [9, 2])
