"""A forest's files are untrusted, and a loaded model no longer needs them."""

import gzip
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import csm
from csm import Code, Error
from tests.ops.forests.growing import Forest, as_inputs, draw_rows, message
from tests.ops.forests.running import Loaded

NODES, LEAF = "nodes-00000-of-00001", {2: {1: 1.0}}
ROW = {"age": [61.0], "income": [30000.0], "town": ["lima"]}


def refusal(files, **limits):
    with pytest.raises(Error) as caught:
        Loaded(files, **limits)
    return caught.value


def split(column, condition):
    return [{3: {2: column, 3: condition}}, LEAF, LEAF]


@pytest.mark.parametrize(
    ("nodes", "complaint"),
    [
        ([], "0 nodes, for 1 trees"),
        (split(0, {2: {}})[:2], "end before the last tree"),
        (split(0, {2: {}})[:1] * 9, "end before the last tree"),
        ([{1: {1: 1}}], "lacks the kind of output"),
        (split(10, {2: {}}), "column 10, which is not an input"),
        (split(-1, {2: {}}), "column -1"),
        (split(0, {}), "kind 0 does not suit"),
        (split(1, {2: {}}), "kind 2 does not suit"),
        (split(0, {4: {}}), "kind 4 does not suit"),
        (split(3, {6: {1: 5}}), "bin 5 of 5"),
        (split(3, {6: {}}), "bin 0 of 5"),
        (split(1, {4: {1: [5]}}), "category 5 of 5"),
        (split(9, {4: {1: [-1]}}), "of 5000"),
        (split(9, {4: {1: [7, 6]}}), "out of order"),
        (split(7, {5: {1: bytes(11)}}), "too short for 95"),
        (split(0, {7: {1: [0, 6], 2: [1.0]}}), "differ in length"),
        (split(0, {7: {1: [0], 2: [1.0], 4: [1.0, 2.0]}}), "differ in length"),
        (split(0, {7: {1: [1], 2: [1.0]}}), "not a number"),
        (split(0, {7: {1: [0], 2: b"abc"}}), "malformed"),
    ],
)
def test_damaged_nodes(rng, nodes, complaint):
    forest = Forest(rng, trees=1)
    forest.records = list(map(message, nodes))
    error = refusal(forest.files())
    assert error.code is Code.DATA_LOSS
    assert complaint in error.message
    assert "assets/" in error.message


@pytest.mark.parametrize(
    ("part", "fields", "code", "complaint"),
    [
        ("header", {1: b"MULTITASKER"}, Code.UNIMPLEMENTED, "MULTITASKER"),
        ("header", {2: 99}, Code.UNIMPLEMENTED, "task 99"),
        ("header", {5: [0, 11]}, Code.DATA_LOSS, "no column 11"),
        ("header", {5: [0, 0]}, Code.DATA_LOSS, "named twice"),
        ("header", {2: 1}, Code.DATA_LOSS, "0 classes"),
        ("details", {7: b"TFE_RECORDIO"}, Code.UNIMPLEMENTED, "TFE_RECORDIO"),
        ("details", {3: 99}, Code.UNIMPLEMENTED, "loss 99"),
        ("details", {4: [1.0, 2.0]}, Code.DATA_LOSS, "2 scores"),
        ("details", {2: 1 << 60}, Code.DATA_LOSS, "trees"),
        ("details", {2: -1}, Code.DATA_LOSS, "-1 trees"),
        ("details", {1: (1 << 31) - 1}, Code.PERMISSION_DENIED, "nodes-00000-of-2147483647"),
    ],
)
def test_headers_that_cannot_be_honoured(rng, part, fields, code, complaint):
    forest = Forest(rng)
    getattr(forest, part).update(fields)
    error = refusal(forest.files())
    assert (error.code, complaint in error.message) == (code, True), error


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\0", "cut short"),
        (lambda data: data[:5], "not a file of nodes"),
        (lambda data: b"BS\2" + data[3:], "version 2"),
        (lambda data: data[:4] + b"\1" + data[5:], "GZIP data is damaged"),
    ],
)
def test_damaged_shards(rng, change, complaint):
    files = Forest(rng).files()
    assert complaint in refusal(files | {NODES: change(files[NODES])}).message


def test_stated_sizes_take_no_memory(rng):
    limits, forest = {"memory_limit": 4 << 20}, Forest(rng, trees=1)
    forest.columns[9][6] = {2: (1 << 31) - 1}
    forest.records = list(map(message, split(9, {4: {1: [(1 << 31) - 2]}})))
    inputs = as_inputs(draw_rows(rng, 2))
    inputs["categorical_int_features"][:, -1] = [(1 << 31) - 2, 3]
    assert Loaded(forest.files(), **limits).leaves(inputs).tolist() == [[1], [0]]

    bomb = b"BS\1\0\1\0\0\0" + gzip.compress(bytes(16 << 20), 1)
    assert refusal(forest.files() | {NODES: bomb}, **limits).code is Code.RESOURCE_EXHAUSTED

    forest = Forest(rng, classes=3)
    forest.columns[-1][6][2] = 100_000
    assert "too short to hold 99999 classes" in refusal(forest.files()).message
    forest.columns[-1][6][2] = 1 << 62
    assert "the most is" in refusal(forest.files()).message


def test_an_isolation_forest_cannot_classify(rng):
    forest = Forest(rng, trees=1, classes=3)
    forest.header[1], forest.details_name = b"ISOLATION_FOREST", "isolation_forest_header.pb"
    forest.details, forest.records = {2: 1, 3: b"BLOB_SEQUENCE"}, [message({6: {1: 5}})]
    assert "1 scores, but the task needs 3" in refusal(forest.files()).message


def test_a_vote_must_be_for_a_class(rng):
    forest = Forest(rng, trees=1, classes=3)
    forest.details[3] = True
    for vote in (0, 4):
        forest.records = [message({1: {1: vote}})]
        assert "votes for a class" in refusal(forest.files()).message


def test_a_loaded_forest_needs_no_files(copy_model, tmp_path):
    model = csm.load(folder := copy_model("forest"))
    expected = model.signatures["serving_default"](ROW)["output"]
    unpickled = pickle.loads(pickle.dumps(model))
    shutil.rmtree(folder)
    model.save(tmp_path / "saved")
    for each in (model, csm.load(tmp_path / "saved"), unpickled):
        assert each.signatures["serving_default"](ROW)["output"] == expected


def test_nodes_come_through_the_gate(copy_model, tmp_path):
    (nodes,) = (folder := copy_model("forest")).glob("assets/*nodes*")
    (tmp_path / "outside").mkdir()
    nodes.symlink_to(nodes.rename(tmp_path / "outside" / "nodes"))
    with pytest.raises(Error, match="may not read") as caught:
        csm.load(folder).signatures["serving_default"](ROW)
    assert caught.value.code is Code.PERMISSION_DENIED
    allowed = csm.load(folder, allow_read=[tmp_path / "outside"])
    assert allowed.signatures["serving_default"](ROW)["output"] > 0.5


def test_threads_share_one_forest(models, rng):
    signature = csm.load(models / "forest", threads=2).signatures["serving_default"]
    batches = [
        {
            "age": np.float32(rng.uniform(18, 80, rows)),
            "income": np.float32(rng.lognormal(10, 0.5, rows)),
            "town": rng.choice(np.array([b"oslo", b"lima", b""], object), rows),
        }
        for rows in [1, 9, 300, 2000] * 8
    ]
    expected = [signature(batch)["output"] for batch in batches]
    with ThreadPoolExecutor(4) as threads:
        for answer, alone in zip(threads.map(signature, batches), expected, strict=True):
            np.testing.assert_array_equal(answer["output"], alone)


def test_strings_are_checked_on_every_call(models):
    signature = csm.load(models / "forest").signatures["serving_default"]
    numbers = {name: np.float32(ROW[name]) for name in ("age", "income")}
    expected = signature(**numbers, town=np.array([b"lima"], object))["output"]
    for town in (b"lima", "lima", bytearray(b"lima")):
        towns = np.empty(1, object)
        towns[0] = town
        assert signature(**numbers, town=towns)["output"] == expected
    with pytest.raises(Error, match="expected string, but got NoneType"):
        signature(**numbers, town=np.array([None]))
