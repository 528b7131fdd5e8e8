import numpy as np
import pytest
import tensorflow as tf

from csm import Code, Error
from csm.checkpoint import read
from csm.dtypes import DType
from csm.ops.context import Site
from csm.ops.registry import find_op
from tests.checkpoint.samples import assert_identical, sample
from tests.oracle import samples
from tests.oracle.lockstep import COMPARED, from_their_attr, split_arguments, to_tensorflow

MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)


def strings(value):
    return np.array(np.char.encode(np.array(value, str)), object)


@pytest.fixture
def apart(ops, tmp_path, monkeypatch):
    """Run an op that writes, each side in a folder of its own. Both leave the same files."""

    def run(name, **arguments):
        op = find_op(name)
        for side in ("ours", "theirs"):
            (tmp_path / side).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / "ours")
        ours = ops._ours(op, *split_arguments(op, arguments))
        monkeypatch.chdir(tmp_path / "theirs")
        COMPARED.add(name)
        try:
            getattr(tf.raw_ops, name)(**{k: to_tensorflow(v) for k, v in arguments.items()})
        except tf.errors.OpError as error:
            assert isinstance(ours, Error), error.message
            assert ours.code == error.error_code, (ours, error.message)
            return ours.code
        assert ours == []
        assert files_in(tmp_path / "ours") == files_in(tmp_path / "theirs")
        return Code.OK

    return run


def files_in(folder):
    """TensorFlow leaves scratch files behind when a save fails."""
    paths = [path for path in folder.rglob("*") if "tempstate" not in path.name]
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in paths}


def save(apart, prefix, *items):
    names, slices, tensors = zip(*items, strict=True)
    return apart(
        "SaveV2",
        prefix=strings(prefix),
        tensor_names=strings(names),
        shape_and_slices=strings(slices),
        tensors=list(tensors),
    )


def merge(apart, sources, target, **attrs):
    arguments = {"checkpoint_prefixes": strings(sources), "destination_prefix": strings(target)}
    return apart("MergeV2Checkpoints", **arguments, **attrs)


def restore(ops, prefix, names, slices, dtypes):
    return ops.RestoreV2(
        prefix=strings(prefix),
        tensor_names=strings(names),
        shape_and_slices=strings(slices),
        dtypes=dtypes,
    )


def test_save_writes_the_same_bytes(apart, ops, rng):
    widest_first = ["complex128", "int64", "float32", "bfloat16", "bool", "uint8", "string"]
    items = [(name, "", sample(DType[name], (2, 3), rng)) for name in widest_first]
    assert save(apart, "ckpt", *items) is Code.OK
    restore(ops, "ckpt", widest_first, [""] * 7, widest_first)
    slices = [("a", "9000 4 8192,3:-", MATRIX), ("a", "9000 4 63,3:0,4", MATRIX)]
    assert save(apart, "ckpt", *slices, ("b", "3 4 -:0,4", MATRIX)) is Code.OK


@pytest.mark.parametrize(
    "items",
    [
        [("a", "", MATRIX)] * 2,
        [("a", "6 4 0,3:-", MATRIX)] * 2,
        [("a", "3 4 0,2:-", MATRIX)],
        [("a", "3 4 1,3:-", MATRIX)],
        [("a", "nonsense", MATRIX)],
    ],
)
def test_bad_saves(apart, items):
    assert save(apart, "ckpt", *items) is not Code.OK


def test_restore(apart, ops):
    save(apart, "ckpt", ("a", "", MATRIX), ("p", "5 4 0,3:-", MATRIX), ("s", "", np.float32(1)))
    for text in [
        *["", "3 4 -:-", "3 4 1,1:2,2", "3 4 -::-", "3 4 0,,1:-", "3 4 +1,1:-", "3 4 1,0:-"],
        *["3 4 2,2:-", "3 5 -:-", "3 4 -", "3 4", "3", "-", "3 4 -1,2:-", "3 x -:-", "3  4 -:-"],
        *["3 4 0,1,2:-", "3 4 ", " "],
    ]:
        restore(ops, "ckpt", ["a"], [text], [tf.float32])
    for text in ["", "5 4 1,2:1,1", "5 4 2,2:-"]:
        restore(ops, "ckpt", ["p"], [text], [tf.float32])
    for dtype in (tf.float64, tf.bfloat16, tf.int32, tf.string):
        assert restore(ops, "ckpt", ["a"], [""], [dtype]) is Code.INVALID_ARGUMENT
    restore(ops, ["ckpt"], ["s", "a", "a"], ["", "", "3 4 1,1:-"], [tf.float32] * 3)
    assert restore(ops, "ckpt", ["a", "z"], ["", ""], [tf.int32] * 2) is Code.NOT_FOUND
    assert restore(ops, "absent", ["a"], [""], [tf.float32]) is Code.NOT_FOUND
    assert restore(ops, ["ckpt"] * 2, ["a"], [""], [tf.float32]) is Code.INVALID_ARGUMENT
    assert restore(ops, "ckpt", "a", "", [tf.float32]) is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("delete_old_dirs", [False, True])
def test_merge(apart, ops, delete_old_dirs):
    parts = ["temp/0", "temp/1"]
    for _overwriting in range(2):
        save(apart, parts[0], ("a", "", MATRIX), ("p", "6 4 0,3:-", MATRIX))
        save(apart, parts[1], ("b", "", MATRIX), ("p", "6 4 3,3:-", -MATRIX))
        assert merge(apart, parts, "ckpt", delete_old_dirs=delete_old_dirs) is Code.OK
        restore(ops, "ckpt", ["p", "p"], ["", "6 4 2,2:1,2"], [tf.float32] * 2)


def test_bad_merges(apart):
    for part in "01":
        save(apart, f"temp/{part}", ("a", "", MATRIX))
    for sources, target in [(["temp/0", "temp/1"], "c"), (["temp/0", "x"], "c"), ("temp/0", "c")]:
        assert merge(apart, sources, target) is Code.INVALID_ARGUMENT
    assert merge(apart, ["x"], "c", allow_missing_files=True) is Code.INVALID_ARGUMENT
    assert merge(apart, ["temp/0", "x"], "c", allow_missing_files=True) is Code.OK


def test_sharded_names(ops):
    for base, number in [("a", 3), ("", -3), ("é", 1234567), (["a"], 1), ("a", [1])]:
        number = np.array(number, np.int32)
        ops.ShardedFilename(basename=strings(base), shard=number, num_shards=np.int32(7))
        ops.ShardedFilespec(basename=strings(base), num_shards=number)


def run_saver_op(node, ops, session, filename, results):
    """A node of a Saver's graph by csm's kernels, with the variables' values from `session`."""
    if node not in results:
        if node.name == "save/filename":
            results[node] = [strings(filename)]
        elif node.type in ("VariableV2", "ReadVariableOp"):
            results[node] = [np.asarray(session.run(node.outputs[0]))]
        else:
            for earlier in (*node.control_inputs, *(tensor.op for tensor in node.inputs)):
                run_saver_op(earlier, ops, session, filename, results)
            op, attrs = find_op(node.type), node.node_def.attr
            attrs = op.complete({k: from_their_attr(attrs[k]) for k in attrs if k[0] != "_"})
            inputs = [results[tensor.op][tensor.value_index] for tensor in node.inputs]
            results[node] = op.bind(attrs, Site(node.name))(ops.context, inputs)
    return results[node]


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("use_resource", [False, True])
def test_graph_of_a_real_saver(ops, tmp_path, sharded, use_resource):
    v1, prefix = tf.compat.v1, str(tmp_path / "ckpt")

    def device(node):
        return "/cpu:1" if "part_1" in node.name else "/cpu:0"

    with tf.Graph().as_default() as graph:
        with graph.device(device), v1.variable_scope("", use_resource=use_resource):
            weights = v1.get_variable("w", [4, 100], partitioner=v1.fixed_size_partitioner(3, 1))
            v1.get_variable("bias", [3])
        saver = v1.train.Saver(sharded=sharded)
        session = v1.Session(config=v1.ConfigProto(device_count={"CPU": 2}))
        session.run(v1.global_variables_initializer())
        expected = session.run(tf.convert_to_tensor(weights))

        save_op = graph.get_tensor_by_name(saver.saver_def.save_tensor_name).op
        run_saver_op(save_op, ops, session, prefix, {})
        assert sorted(tmp_path.iterdir()) == sorted(read(prefix).files)
        session.run(v1.global_variables_initializer())
        saver.restore(session, prefix)
        assert_identical(session.run(tf.convert_to_tensor(weights)), expected)

        saver.save(session, prefix, write_meta_graph=False)
        assert_identical(read(tmp_path)["w"], expected)
        restores = [node for node in graph.get_operations() if node.type == "RestoreV2"]
        assert len(restores) == 1 + sharded
        for node in restores:
            theirs = session.run(node.outputs, {saver.saver_def.filename_tensor_name: prefix})
            ours = run_saver_op(node, ops, session, prefix, {})
            for pair in zip(ours, theirs, strict=True):
                assert_identical(*pair)


def test_single_files(apart, ops, rng):
    kinds = ("float32", "float64", "float16", "int8", "uint8", "int64", "bool", "complex64", "O")
    tensors = [samples.sample(rng, samples.random_shape(rng), kind) for kind in kinds]
    names = {"filename": strings("old"), "tensor_names": strings(kinds)}
    assert apart("Save", **names, data=tensors) == Code.OK
    for kind, tensor in zip(kinds, tensors, strict=True):
        dtype = to_tensorflow(tensor).dtype
        ops.Restore(file_pattern=strings("old"), tensor_name=strings(kind), dt=dtype)
    for file, name in (("old", "absent"), ("old", "int64"), ("absent", "float32")):
        ops.Restore(file_pattern=strings(file), tensor_name=strings(name), dt=tf.float32)


def test_slices_in_single_files(apart, ops):
    for file, text, part in (("a-0", "0,1:-", MATRIX[:1]), ("a-1", "1,2:-", MATRIX[1:])):
        names = {"tensor_names": strings(["m"]), "shapes_and_slices": strings([f"3 4 {text}"])}
        assert apart("SaveSlices", filename=strings(file), **names, data=[part]) == Code.OK
    wanted = {"file_pattern": strings("a-?"), "tensor_name": strings("m"), "dt": tf.float32}
    assert_identical(ops.Restore(**wanted), MATRIX)
    for text in ("", "3 4 0,2:1,2", "3 5 -:-"):
        ops.RestoreSlice(**wanted, shape_and_slice=strings(text))
