import uuid

import numpy as np
import pytest
import tensorflow as tf

from csm.ops.context import Site
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.attrs import decode_attrs
from tests.oracle.lockstep import COMPARED, assert_same
from tests.oracle.samples import sample

PAIRS = [(object, np.int64), (np.int64, object), (np.int32, np.float32), (np.int64, np.float64)]


def tf_type(dtype):
    return tf.string if dtype is object else tf.as_dtype(dtype)


def create(ops, name, key, value, **options):
    if not name.startswith("Anonymous"):
        options["shared_name"] = uuid.uuid4().hex
    if "Dense" not in name:
        options["key_dtype"] = tf_type(key)
    return getattr(ops, name)(value_dtype=tf_type(value), **options)


def as_keys(numbers, dtype):
    numbers = np.asarray(numbers)
    if dtype is object:
        return np.array([b"key %d" % n for n in numbers.flat], object).reshape(numbers.shape)
    return numbers.astype(dtype)


def same_in_any_order(ours, theirs):
    assert ours.shape == theirs.shape
    assert sorted(ours.tolist()) == sorted(theirs.tolist())


def export(ops, table, key, value, compare=same_in_any_order):
    return ops.LookupTableExportV2(
        table_handle=table, Tkeys=tf_type(key), Tvalues=tf_type(value), compare=compare
    )


@pytest.mark.parametrize("name", ["HashTableV2", "AnonymousHashTable"])
@pytest.mark.parametrize(("key", "value"), PAIRS)
def test_static_tables(ops, rng, name, key, value):
    keys, values = as_keys(rng.permutation(90)[:50] - 9, key), sample(rng, (50,), value)
    default = sample(rng, (), value)
    for fill in (ops.InitializeTableV2, ops.LookupTableImportV2):
        table = create(ops, name, key, value)
        ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)
        ops.LookupTableSizeV2(table_handle=table)
        export(ops, table, key, value)
        for key_count, value_count in [(0, 0), (3, 4), (50, 50), (50, 50), (3, 3)]:
            fill(table_handle=table, keys=keys[:key_count], values=values[:value_count])
        for shape in [(), (0,), (20, 3)]:
            wanted = as_keys(rng.integers(-9, 90, shape), key)
            for fallback in (default, sample(rng, shape, value), sample(rng, (7,), value)):
                ops.LookupTableFindV2(table_handle=table, keys=wanted, default_value=fallback)
        ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=True)
        ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values)
        ops.LookupTableRemoveV2(table_handle=table, keys=keys)
        ops.LookupTableSizeV2(table_handle=table)
        export(ops, table, key, value)


def test_repeated_keys(ops):
    for values in ([1, 2, 1], [1, 2, 3]):
        table = create(ops, "HashTableV2", object, np.int32)
        ops.InitializeTableV2(table_handle=table, keys=[b"a", b"b", b"a"], values=values)
        ops.LookupTableSizeV2(table_handle=table)


def churn(ops, rng, table, key, value, key_shape, value_shape, compare):
    def some_keys():
        return as_keys(
            rng.integers(-3, 6 if key_shape else 40, (rng.integers(12), *key_shape)), key
        )

    for _ in range(25):
        keys = some_keys()
        values = sample(rng, (len(keys), *value_shape), value)
        ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values)
        ops.LookupTableRemoveV2(table_handle=table, keys=some_keys())
        ops.LookupTableSizeV2(table_handle=table)
        for default in (sample(rng, value_shape, value), values):
            ops.LookupTableFindV2(table_handle=table, keys=keys[::-1], default_value=default)
        keys, values = export(ops, table, key, value, compare)
        if rng.random() < 0.2:
            ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
    ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values[1:])


@pytest.mark.parametrize(("key", "value"), PAIRS)
@pytest.mark.parametrize(
    "name",
    [
        "MutableHashTableV2",
        "AnonymousMutableHashTable",
        "MutableHashTableOfTensorsV2",
        "AnonymousMutableHashTableOfTensors",
    ],
)
def test_mutable_tables(ops, rng, name, key, value):
    shape = (2,) if "OfTensors" in name else ()
    table = create(ops, name, key, value, **({"value_shape": shape} if shape else {}))
    churn(ops, rng, table, key, value, (), shape, same_in_any_order)
    for keys in (as_keys(3, key), as_keys([[1, 2], [3, 4]], key)):
        default = sample(rng, shape, value)
        ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)


@pytest.mark.parametrize("key", [object, np.int32, np.int64])
@pytest.mark.parametrize(
    ("name", "shape"), [("MutableDenseHashTableV2", ()), ("AnonymousMutableDenseHashTable", (2,))]
)
def test_dense_tables_have_the_same_buckets(ops, rng, name, key, shape):
    empty, deleted = (as_keys(np.full(shape, marker), key) for marker in (-100, -200))
    options = {"empty_key": empty, "deleted_key": deleted, "value_shape": shape}
    table = create(ops, name, key, np.float32, **options, initial_num_buckets=4)
    churn(ops, rng, table, key, np.float32, shape, shape, assert_same)
    for keys in (empty[None], deleted[None]):
        ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=sample(rng, shape))
    for fault in ({"initial_num_buckets": 6}, {"max_load_factor": 1.0}, {"deleted_key": empty}):
        create(ops, name, key, np.float32, **options | fault)


VOCABULARIES = [
    *(b"a\nb\nc\n", b"a\r\nb\r\nc", b"a\rb\nc\r\r\n\r", b"\xef\xbb\xbfa\n b \n", b"a\n\nb\n"),
    *(
        b"a\nb\n\n",
        b"",
        b"a\nb\na\n",
        b"5\n 6\n7\n",
        b"a\t1\t.5\nb\t2\t1e3\n\t3\t4\n",
        b"a\t1\nb\n",
    ),
]
LAYOUTS = [
    (object, np.int64, -2, -1),
    (np.int64, object, -1, -2),
    (np.int64, np.int64, -2, -1),
    (object, np.int64, 0, 1),
    (object, np.int32, 0, 1),
    (object, np.float32, 0, 2),
    (object, np.int32, -2, -1),
    (object, np.float32, 0, -2),
]


@pytest.mark.parametrize("content", VOCABULARIES)
def test_vocabulary_files(ops, tmp_path, content):
    (path := tmp_path / "vocabulary.txt").write_bytes(content)
    for key, value, key_index, value_index in LAYOUTS:
        for size, offset in [(-1, 0), (2, 3), (3, 0), (9, 0)]:
            if size == 9 and content == b"a\nb\na\n":
                continue  # two faults, of which either may be reported
            table = create(ops, "HashTableV2", key, value)
            for _ in range(2):
                refusal = ops.InitializeTableFromTextFileV2(
                    table_handle=table,
                    filename=str(path),
                    key_index=key_index,
                    value_index=value_index,
                    vocab_size=size,
                    offset=offset,
                )
                if refusal:
                    break
                export(ops, table, key, value)


def test_missing_vocabulary(ops, tmp_path):
    table = create(ops, "HashTableV2", object, np.int64)
    for name in (str(tmp_path / "missing"), ""):
        ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=name, key_index=-2, value_index=-1
        )


@pytest.mark.parametrize("kind", ["text", "static", "scalars", "vectors"])
def test_reference_tables(ops, tmp_path, kind):
    """These do not run eagerly, so both sides run the nodes of a graph in order."""
    (path := tmp_path / "vocabulary.txt").write_bytes(b"a\nb\n")
    raw, types = tf.raw_ops, {"key_dtype": tf.string, "value_dtype": tf.int64}
    with tf.Graph().as_default() as graph:
        values = np.array([[4, 5], [6, 7]] if kind == "vectors" else [4, 5])
        if kind == "text":
            table = raw.HashTable(**types)
            raw.InitializeTableFromTextFile(
                table_handle=table, filename=str(path), key_index=-2, value_index=-1
            )
        elif kind == "static":
            table = raw.HashTable(**types)
            raw.InitializeTable(table_handle=table, keys=["a", "b"], values=values)
        else:
            if kind == "vectors":
                table = raw.MutableHashTableOfTensors(**types, value_shape=[2])
            else:
                table = raw.MutableHashTable(**types)
            raw.LookupTableImport(table_handle=table, keys=["a", "b"], values=values)
            raw.LookupTableInsert(table_handle=table, keys=["b", "c"], values=values)
        raw.LookupTableFind(table_handle=table, keys=["b", "z"], default_value=-values[0])
        raw.LookupTableSize(table_handle=table)
        raw.LookupTableExport(table_handle=table, Tkeys=tf.string, Tvalues=tf.int64)
    tensors = {}
    with tf.compat.v1.Session(graph=graph) as session:
        for node in graph.get_operations():
            op, proto = find_op(node.type), node.node_def.SerializeToString()
            attrs = op.complete(decode_attrs(messages.NodeDef.FromString(proto).attr))
            inputs = [tensors[tensor.name] for tensor in node.inputs]
            outputs = op.bind(attrs, Site(node.name))(ops.context, inputs)
            tensors |= {x.name: ours for x, ours in zip(node.outputs, outputs, strict=True)}
            if node.inputs:
                compare = same_in_any_order if "Export" in node.type else assert_same
                for ours, theirs in zip(outputs, session.run([node.outputs, node])[0], strict=True):
                    compare(ours, np.asarray(theirs))
            COMPARED.add(node.type)
