"""`csm run`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from csm.cli import output
from csm.cli.inputs import _examples
from csm.proto import messages
from tests.saved_model.helpers import editing_graph

INPUTS = {"name": ["Zoë", "Al"], "count": [1, 2], "point": [[1, 2], [3, 4]], "scale": 0.5}
ANSWER = {"greeting": ["hello Zoë", "hello Al"], "total": [2.5, 5.5]}


def options(**changed):
    texts = {name: json.dumps(value) for name, value in INPUTS.items()} | changed
    return [f"--input={name}={text}" for name, text in texts.items() if text is not None]


@pytest.fixture
def columns(command, models):
    return lambda *arguments: command("run", models / "columns", *arguments)


def test_literals(columns):
    assert columns(*options()).json == ANSWER


def test_each_kind_of_file(columns):
    np.savez_compressed("all.npz", **INPUTS)
    np.savez("one.npz", np.array(INPUTS["point"], ">f8", order="F"))
    np.save("my côunt.npy", np.array(INPUTS["count"], np.uint8))
    Path("name.JSON").write_text(json.dumps(INPUTS["name"]))
    assert columns("--input", "@all.npz").json == ANSWER
    files = {
        "name": "@name.JSON",
        "count": "@my côunt.npy",
        "point": "@one.npz",
        "scale": "@all.npz",
    }
    assert columns(*options(**files)).json == ANSWER


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_editors_save_it(columns, encoding):
    text = json.dumps(INPUTS, indent=1, ensure_ascii=False)
    Path("in.json").write_text(text, encoding, newline="\r\n")
    assert columns("-i", "@in.json").json == ANSWER


def test_saved_model_clis_options(command, models):
    np.savez("all.npz", xy=INPUTS["point"], other=1)
    np.save("count.npy", INPUTS["count"])
    arguments = [
        *("run", "--dir", models / "columns", "--tag_set", "serve"),
        *("--signature_def", "serving_default", "--outdir", "out"),
        *("--inputs", "point=all.npz[xy]; count=count.npy"),
        *("--input_exprs", "name=['a;b', 'c'];scale=0.5"),
    ]
    assert command(*arguments).status == 0
    assert np.load("out/total.npy").tolist() == ANSWER["total"]
    assert np.load("out/greeting.npy").tolist() == [b"hello a;b", b"hello c"]
    assert "--overwrite" in command(*arguments).err
    assert command(*arguments, "--overwrite").status == 0


def test_examples():
    (record,) = _examples([{"age": [22], "city": "Oslo", "height": [1.5, 2]}])
    features = messages.Example.FromString(record).features.feature
    assert features["age"].int64_list.value == [22]
    assert features["city"].bytes_list.value == [b"Oslo"]
    assert features["height"].float_list.value == [1.5, 2]


def test_text_bytes_and_special_floats_survive(columns):
    row = {"count": "[0]", "point": '[["NaN", 0]]'}
    assert columns(*options(name="12 a=b", **row)).json == {
        "greeting": ["hello 12 a=b"],
        "total": ["NaN"],
    }
    Path("photo.jpg").write_bytes(b"\xff\0")
    for name in ("@photo.jpg", '[{"b64": "/wA="}]'):
        assert columns(*options(name=name, **row)).json["greeting"] == [{"b64": "aGVsbG8g/wA="}]
    columns(*options(name="@photo.jpg", **row), "-o", "out.npz")
    again = columns(*options(name="@out.npz[greeting]", **row)).json
    assert again["greeting"] == [{"b64": "aGVsbG8gaGVsbG8g/wA="}]


def test_trailing_nuls_survive_npy_files(columns):
    row = {"count": "[0]", "point": "[[0, 0]]"}
    columns(*options(name='["a\\u0000"]', **row), "--outdir", "out")
    again = options(name="@out/greeting.npy", **row)
    assert columns(*again).json["greeting"] == ["hello hello a\0"]
    columns(*options(name="b", **row), "--outdir", "out", "--overwrite")
    assert columns(*again).json["greeting"] == ["hello hello b"]


def test_functions(command, models):
    run = ("run", models / "traces", "--function")
    assert command(*run, "scale", "-i", "x=[1]", "-i", "training=true").json == [102]
    sparse = 'x={"indices": [[0, 1]], "values": [4], "dense_shape": [2, 3]}'
    assert command(*run, "sparse", "-i", sparse).json["values"] == [8]
    command(*run, "nested", "-i", 'batch={"a": [2, 1], "b": [5]}', "-o", "out.npz")
    assert dict(np.load("out.npz")) == {"more.0.low": 5, "more.0.high": 5, "sum": [6]}
    assert "--function from 'concrete'" in command("run", models / "traces").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (options(count=None), "'count' is missing; the inputs are 'count': int64[?]"),
        (options(size="1"), "no input 'size'"),
        (options(count="[1.5]"), "input 'count': expected int64, but got float64"),
        (options(point="[1, 2]"), "expected shape [?, 2], but got [2]"),
        (options(count="[1,"), "input 'count': '[1,' is not valid JSON"),
        (options(count="@absent.npy"), "absent.npy: No such file"),
        (options(count="@objects.npy"), "pickled objects"),
        (options(count="@short.npy"), "short.npy is damaged or cut short"),
        (options(count="@two.npz"), "has no 'count', but has 'a', 'b'"),
        (options(count="@table.txt"), "not in one of the formats"),
        (["-i", "@twice.json"], "the key 'count' is given twice"),
        ([*options(), "-i", "scale=1"], "'scale' is given twice"),
        (options(count="@one.npy[absent]"), "one.npy has no 'absent'"),
        (options(name="@table.csv[absent]"), "table.csv has no 'absent'"),
        (options(name="@lengths.npz"), "does not fit its strings"),
        (options(scale="1e39"), "input 'scale': expected float32, which cannot hold 1e+39"),
        (options(scale="-1e400"), "no float can hold -1e400"),
        (["--input_exprs", "scale=1e400"], "no float can hold 1e400"),
        (["--input_examples", "name=[{'a': [1e39]}]"], "feature 'a': expected float32"),
        (["-i", "count"], "not NAME=VALUE"),
        (["--input_exprs", "count=np.ones(2)"], "evaluates no code"),
        ([*options(), "-o", "out.txt"], "must end in .npz or .json"),
        ([*options(count="[1]"), "--batch-size", "1"], "as many rows each"),
        (["--signature", "mean", "-i", "x=[1, 2]", "--batch-size", "1"], "cannot be joined"),
    ],
)
def test_mistakes_are_explained(columns, arguments, message):
    np.save("objects.npy", np.array([1, None]))
    np.save("short.npy", np.arange(9))
    Path("short.npy").write_bytes(Path("short.npy").read_bytes()[:-9])
    np.savez("two.npz", a=1, b=2)
    np.save("one.npy", [1, 2])
    np.savez("lengths.npz", **{"name": [b"a", b"b"], "name:lengths": [1, 1 << 40]})
    Path("table.csv").write_text("1\n")
    Path("table.txt").write_text("1\n")
    Path("twice.json").write_text('{"count": [1], "count": [2]}')
    outcome = columns(*arguments)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_batches_give_the_whole_answer(command, columns, digits):
    assert columns(*options(), "--batch-size", "1").json == ANSWER
    run = ("run", digits / "model", "-i", f"@{digits / 'images.npy'}")
    assert command(*run, "--batch-size", "50", "-o", "out.json").err == ""
    assert json.loads(Path("out.json").read_text())["digit"] == command(*run).json["digit"]


def test_progress_shows_on_a_terminal(columns, monkeypatch):
    monkeypatch.setattr(output, "_SECONDS_BETWEEN_REPORTS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    outcome = columns(*options(), "--batch-size", "1")
    assert "\r1 of 2 batches" in outcome.err
    assert outcome.json == ANSWER


def test_an_outputs_name_cannot_leave_the_folder(command, copy_model, tmp_path):
    with editing_graph(folder := copy_model("v1_frozen")) as meta_graph:
        outputs = meta_graph.signature_def["serving_default"].outputs
        outputs["../y"].CopyFrom(outputs["y"])
    command("run", folder, "-i", "x=[1]", "--outdir", "out")
    assert {str(x.relative_to(tmp_path)) for x in tmp_path.rglob("*.npy")} == {
        "out/y.npy",
        "out/..%2Fy.npy",
    }


def test_loading_options(command, models, tmp_path):
    Path("note.txt").write_text("seen")
    read = ("run", models / "effects", "--signature", "read", "-i", "path=note.txt")
    assert "PERMISSION_DENIED" in command(*read).err
    assert command(*read, "--allow-read", tmp_path, "--threads", 1).json == {"output_0": "seen"}
    assert "RESOURCE_EXHAUSTED" in command(*read, "--memory-limit", "1K").err
    spin = ("run", models / "while_loop", "--function", "spin", "--timeout", 0.2)
    assert "DEADLINE_EXCEEDED" in command(*spin).err
