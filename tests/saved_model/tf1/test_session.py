"""`model.run`, on the top-level graph of either kind of model."""

import pytest

import csm
from tests.saved_model.helpers import refused


def test_run_feeds_fetches_and_targets(models):
    model = csm.load(models / "v1_saver")
    feeds = {"x:0": [[1, 2]]}
    assert model.run(["y:0", "x"], feeds)[0] == 5.5
    assert model.run(feeds=feeds, targets=["train"]) == []
    assert model.signatures["serving_default"](x=[[1, 2]])["y"] == pytest.approx(-1.1)
    with refused("NOT_FOUND", "no node 'z'"):
        model.run("z:0")
    with refused("INVALID_ARGUMENT", "must be fed"):
        model.run("y:0")


def test_run_shares_a_tf2_models_state(models):
    model = csm.load(models / "counter")
    add = model.loaded.meta_graph.signature_def["add"]
    model.signatures["add"](n=2)
    assert model.run(add.outputs["count"].name, {add.inputs["n"].name: 3}) == [5]
    assert model.variable("count").numpy() == 5


def test_run_finds_a_tf2_models_assets(models):
    model = csm.load(models / "asset")
    (output,) = model.loaded.meta_graph.signature_def["serving_default"].outputs.values()
    assert model.run(output.name) == [b"TEST ASSET FILE CONTENTS\n"]
