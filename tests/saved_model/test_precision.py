"""Choosing a precision, through each way of loading a model."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import csm
from csm import c_api as tf
from csm.model_files.reading import read_saved_model
from csm.native.kernels.narrowing import pays
from csm.proto import messages
from tests.graph.building import node
from tests.saved_model.helpers import refused

ROWS, WEIGHTS = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32) / 8
FLOAT = csm.DType.float32


@pytest.fixture
def folder(tmp_path):
    """A model of two dense layers, of which the second may be narrowed."""
    saved = messages.SavedModel()
    meta = saved.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    meta.graph_def.node.append(node("x", "Placeholder", dtype=FLOAT))
    meta.graph_def.node.append(node("w", "Const", dtype=FLOAT, value=WEIGHTS))
    for name, source in ("hidden", "x"), ("y", "hidden"):
        meta.graph_def.node.append(node(name, "MatMul", source, "w", T=FLOAT))
    signature = meta.signature_def["serving_default"]
    for name, info in ("x", signature.inputs["x"]), ("y", signature.outputs["y"]):
        info.name, info.dtype = f"{name}:0", tf.TF_FLOAT
        info.tensor_shape.unknown_rank = True
    (folder := tmp_path / "model").mkdir()
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    return folder


def answer(model):
    return model.signatures["serving_default"](x=ROWS)["y"]


@pytest.mark.parametrize(("precision", "tolerance"), [("int16", 2e-4), ("int8", 1e-2)])
def test_a_narrow_model_is_close_and_is_pickled_and_saved_whole(folder, precision, tolerance):
    exact, model = answer(csm.load(folder)), csm.load(folder, precision=precision)
    narrow = answer(model)
    np.testing.assert_allclose(narrow, exact, atol=tolerance)
    assert np.array_equal(narrow, exact) != pays(precision)
    np.testing.assert_array_equal(answer(pickle.loads(pickle.dumps(model))), narrow)
    model.save(folder.parent / "copy")
    np.testing.assert_array_equal(answer(csm.load(folder.parent / "copy")), exact)
    graph_def = read_saved_model(folder).meta_graphs[0].graph_def
    graph = csm.load_graph(graph_def, precision=precision)
    np.testing.assert_array_equal(graph.run(["y"], {"x": ROWS})[0], narrow)


def test_an_unknown_precision_is_refused(folder):
    with refused("INVALID_ARGUMENT", "precision", "int16", "int4"):
        csm.load(folder, precision="int4")


def test_bench_compares_precisions(folder):
    np.save(rows := folder.parent / "rows.npy", ROWS)
    command = ["-m", "csm", "bench", folder, "--input", f"x=@{rows}", "--precision", "all"]
    command += ["--calls", "1", "--json"]
    reports = json.loads(subprocess.check_output([sys.executable, *command]))["precisions"]
    errors = {each["precision"]: each["error"] for each in reports}
    assert errors["float32"] == 0 <= errors["int16"] <= errors["int8"] < 0.05
    assert (errors["int8"] > 0) == pays("int8")


def answer_in_c(folder, setting, status):
    options, graph = tf.TF_NewSessionOptions(), tf.TF_NewGraph()
    if setting:
        tf.CSM_SetPrecision(tf.CSM_SessionSettings(options), setting, status)
    session = tf.TF_LoadSessionFromSavedModel(options, None, folder, ["serve"], graph, None, status)
    if session is None:
        return None
    x = tf.CSM_SignatureInput(session, "serving_default", "x", status)
    y = tf.CSM_SignatureOutput(session, "serving_default", "y", status)
    rows = tf.tensor_from_numpy(ROWS, tf.TF_FLOAT)
    (result,) = tf.TF_SessionRun(session, None, [x], [rows], [y], [], None, status)
    return tf.tensor_to_numpy(result)


@pytest.mark.parametrize(
    ("variable", "setting", "used"),
    [("", None, "float32"), ("int8", None, "int8"), ("int8", "float32", "float32")],
)
def test_a_c_host_s_setting_overrides_its_environment(folder, monkeypatch, variable, setting, used):
    monkeypatch.setenv("CSM_PRECISION", variable)
    got = answer_in_c(folder, setting, tf.TF_NewStatus())
    np.testing.assert_array_equal(got, answer(csm.load(folder, precision=used)))


def test_an_unknown_precision_in_the_environment_is_named(folder, monkeypatch):
    monkeypatch.setenv("CSM_PRECISION", "half")
    assert answer_in_c(folder, None, status := tf.TF_NewStatus()) is None
    assert "CSM_PRECISION" in tf.TF_Message(status)
