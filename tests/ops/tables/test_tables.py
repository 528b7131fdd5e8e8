import numpy as np
import pytest

from csm import Error
from csm.dtypes import DType
from csm.ops.file_gate import FileGate
from csm.ops.tables.dense import DenseTable
from csm.ops.tables.table import MutableTable, StaticTable
from tests.ops.array_kernels import Context, kernel

MISSING = np.array(-1)


def load_vocabulary(folder, content):
    (path := folder / "words.txt").write_bytes(content)
    table, context = StaticTable(DType.string, DType.int64), Context()
    context.files = FileGate([folder])
    kernel("InitializeTableFromTextFileV2")(
        table, np.array(bytes(path), object), context=context, key_index=-2, value_index=-1
    )
    return table


@pytest.mark.parametrize("content", [b"a\nb\n", b"a\nb", b"a\r\nb\r\n", b"a\r\nb\r"])
def test_line_ends_of_a_vocabulary(tmp_path, content):
    found = load_vocabulary(tmp_path, content).find(np.array([b"b", b"a", b""], object), MISSING)
    assert found.tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"a\n\nb\n", "line 2 is empty"), (b"a\nb\na", "two values, 0 and 2")]
)
def test_a_faulty_vocabulary_is_named(tmp_path, content, cause):
    with pytest.raises(Error, match=rf"words\.txt: .*{cause}"):
        load_vocabulary(tmp_path, content)


def test_a_mutable_table_agrees_with_a_dict():
    rng, table, expected = np.random.default_rng(0), MutableTable(DType.int64, DType.int64), {}
    every_key = np.arange(300) << 40
    for step in range(200):
        keys, values = rng.choice(every_key, 40), rng.integers(99, size=40)
        if step % 40 < 15:
            table.insert(keys, values)
            expected |= zip(keys, values, strict=True)
        else:
            table.remove(keys)
            expected = {key: value for key, value in expected.items() if key not in keys}
        assert table.size == len(expected)
        assert table.find(every_key, MISSING).tolist() == [expected.get(k, -1) for k in every_key]


def test_a_dense_table_exports_its_buckets():
    table = DenseTable(np.array(-1), np.array(-2), DType.int64, (), 8, 0.8)
    table.insert(np.array([1, 9, 17]), np.array([10, 20, 30]))
    table.remove(np.array([9]))
    keys, values = table.export()
    assert keys.ravel().tolist() == [-1, 1, -2, -1, 17, -1, -1, -1]
    table.insert(np.array([17]), np.array([0]))
    table.load(keys, values)
    assert (table.size, table.find(np.array([17, 9]), MISSING).tolist()) == (2, [30, -1])
