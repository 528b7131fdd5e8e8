"""TF1 models with no Saver or init op, with input pipelines, and saved again by TF2."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import load_v1_in_v2

import csm
from csm.cli import main
from tests.oracle.lockstep import assert_same

v1 = tf.compat.v1
WORDS = np.array([b"b", b"other", b"a"], object)


def export_embedding(folder, use_resource=True):
    """With a vocabulary, a partitioned variable and a local one, which no init op sets up."""
    (vocabulary := folder.with_name("words.txt")).write_text("a\nb\nc\n")
    with tf.Graph().as_default(), v1.Session() as session:
        words = v1.placeholder(tf.string, [None])
        lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        ids = v1.lookup.StaticHashTable(lines, 4).lookup(words)
        with v1.variable_scope("", use_resource=use_resource):
            table = v1.get_variable("table", [5, 2], partitioner=v1.fixed_size_partitioner(2))
            bias, scale = v1.get_variable("bias", [2]), v1.get_local_variable("s", initializer=3.0)
        y = tf.gather(tf.convert_to_tensor(table), ids) * scale + bias
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        signatures = {"default": v1.saved_model.predict_signature_def({"words": words}, {"y": y})}
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, [], signatures, assets)
        builder.add_meta_graph(["train"], signatures, assets)
        builder.save()
    vocabulary.unlink()
    return folder


def as_hub_module(folder):
    file = folder / "saved_model.pb"
    saved_model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    for meta_graph in saved_model.meta_graphs:
        meta_graph.ClearField("saver_def")
    file.write_bytes(saved_model.SerializeToString())
    (folder / "tfhub_module.pb").write_bytes(b"\x08\x03")
    return folder


def their_answer(folder, tags):
    if tags is not None:
        with tf.Graph().as_default(), v1.Session() as session:
            signature = v1.saved_model.load(session, tags, str(folder)).signature_def["default"]
            paths = [x.name for x in v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)]
            feeds = dict.fromkeys(paths, str(folder / "assets/words.txt"))
            session.run([v1.local_variables_initializer(), v1.tables_initializer()], feeds)
            return session.run(signature.outputs["y"].name, {signature.inputs["words"].name: WORDS})
    model = tf.saved_model.load(str(folder))
    return model.signatures["default"](words=tf.constant(WORDS))["y"].numpy()


def our_answer(model):
    return model.signatures["default"](words=WORDS)["y"]


@pytest.mark.parametrize("use_resource", [True, False])
def test_hub_module(tmp_path, use_resource):
    folder = as_hub_module(export_embedding(tmp_path / "module", use_resource))
    expected, model = their_answer(folder, []), csm.load(folder)
    assert model.tags == set()
    for each in model, pickle.loads(pickle.dumps(model)), csm.load(folder, "train"):
        assert_same(our_answer(each), expected)
    assert main(["check", str(folder)]) == 0
    model.variable("table/part_1").assign(np.ones((2, 2)))
    model.save(tmp_path / "saved")
    assert (tmp_path / "saved/tfhub_module.pb").exists()
    assert not np.allclose(our_answer(model), expected)
    assert_same(our_answer(model), their_answer(tmp_path / "saved", []))
    assert_same(our_answer(model), our_answer(csm.load(tmp_path / "saved")))


def test_saved_again_as_tensorflow_2_8_did(tmp_path, monkeypatch):
    def unused_resource(_):
        return v1.placeholder(tf.resource, [], "unused_resource")

    monkeypatch.setattr(load_v1_in_v2._Initializer, "_create_resource", unused_resource)
    loaded = tf.saved_model.load(str(export_embedding(tmp_path / "first")), tags=[])
    tf.saved_model.save(loaded, str(again := tmp_path / "again"), loaded.signatures)
    assert b"unused_resource" in (again / "saved_model.pb").read_bytes()
    assert_same(our_answer(csm.load(again)), their_answer(again, None))
    assert main(["check", str(again)]) == 0


def from_iterator():
    rows = v1.data.TFRecordDataset("rows").map(lambda _: (np.int64(1), np.float32([1, 2])))
    iterator = v1.data.make_initializable_iterator(rows)
    v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
    return iterator.get_next()[1]


SOURCES = {
    "iterator": from_iterator,
    "queue": lambda: tf.queue.FIFOQueue(3, [tf.int64, tf.float32]).dequeue()[1],
    "batch": lambda: v1.train.batch([np.float32(1), b"label"], 2)[0],
    "python": lambda: v1.py_func(np.ones, [2], tf.float32),
    "sobol": lambda: tf.math.sobol_sample(1, 2),
}


@pytest.mark.parametrize("has_op_list", [True, False])
@pytest.mark.parametrize("source", SOURCES)
def test_feeding_past_an_op_that_csm_lacks(tmp_path, source, has_op_list):
    with tf.Graph().as_default(), v1.Session() as session:
        x = SOURCES[source]()
        y = (
            x
            * v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [3.0]), 0)[
                tf.constant(1)
            ]
        )
        v1.saved_model.simple_save(
            session, str(tmp_path), {"x": x}, {"y": y}, v1.tables_initializer()
        )
        session.run(v1.tables_initializer())
        value = np.float32([4, 5]).reshape([size or -1 for size in x.shape] if x.shape else -1)
        expected = session.run(y, {x: value})
    if not has_op_list:
        file = tmp_path / "saved_model.pb"
        saved_model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
        saved_model.meta_graphs[0].meta_info_def.ClearField("stripped_op_list")
        file.write_bytes(saved_model.SerializeToString())
    model = csm.load(tmp_path)
    assert_same(model.signatures["serving_default"](x=value)["y"], expected)
    assert_same(*model.run(y.name, {x.name: value.tolist()}), expected)
    assert main(["check", str(tmp_path)]) == 0
    with pytest.raises(csm.Error, match="UNIMPLEMENTED"):
        model.run(y.name)


def test_set_up_starts_an_iterator_unless_that_needs_a_feed(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.int32, [None])
        fixed, fed = (
            v1.data.make_initializable_iterator(v1.data.Dataset.from_tensor_slices(rows))
            for rows in ([7, 8], x)
        )
        set_up, y = tf.group(fixed.initializer, fed.initializer), fixed.get_next() + fed.get_next()
        v1.saved_model.simple_save(session, str(tmp_path), {"x": x}, {"y": y}, set_up)
    model = csm.load(tmp_path)
    model.run(feeds={x.name: [10, 20]}, targets=fed.initializer.name)
    assert [model.run(y.name) for _ in range(2)] == [[17], [28]]


def test_a_local_variable_that_no_signature_reads_is_left_to_the_caller(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x, local = v1.placeholder(tf.float32), v1.get_local_variable("local", initializer=3.0)
        v1.saved_model.simple_save(session, str(tmp_path), {"x": x}, {"y": -x})
    model = csm.load(tmp_path)
    with pytest.raises(csm.Error, match="FAILED_PRECONDITION"):
        model.variable("local").numpy()
    model.run(targets=local.initializer.name)
    assert model.variable("local").numpy() == 3
