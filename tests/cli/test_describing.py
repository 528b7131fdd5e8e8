"""`csm show` and `csm check`, and models given to the other commands."""

import shutil

import pytest

from csm.runtime.toolchain import Toolchain
from tests.saved_model.helpers import editing_graph


def test_show(command, digits):
    lines = [" ".join(line.split()) for line in command("show", digits / "model").out.splitlines()]
    assert lines[0].startswith("tags: serve")
    assert {
        "signature serving_default",
        "input images float32[?, 8, 8] serving_default_images:0",
        "embed(images: float32[?, 8, 8]) -> float32[?, 32]",
        "layers.3.kernel float32[32, 10]",
    } <= set(lines)


def test_show_takes_saved_model_clis_options(command, models):
    show = ("show", "--dir", models / "v1_saver")
    assert "another MetaGraph has the tags gpu,train" in command(*show).out
    assert len(command(*show, "--all", "--json").json["meta_graphs"]) == 2
    chosen = (*show, "--tag_set", "train,gpu", "--signature_def")
    (described,) = command(*chosen, "predict", "--json").json["meta_graphs"]
    assert described["signatures"]["predict"]["inputs"] == {
        "x": {"kind": "dense", "dtype": "float32", "shape": [None, 2], "tensor": "x:0"}
    }
    assert "the signatures are 'predict'" in command(*chosen, "other").err


@pytest.mark.parametrize("name", ["show", "check"])
def test_nothing_is_read_or_run(command, models, copy_model, monkeypatch, name):
    monkeypatch.delattr(Toolchain, "executable")
    for model in sorted(models.iterdir()):
        folder = copy_model(model.name)
        for part in ("variables", "assets"):
            shutil.rmtree(folder / part, ignore_errors=True)
        outcome = command(name, folder)
        assert (outcome.status, outcome.err) == (
            name == "check" and model.name == "unsupported",
            "",
        )


@pytest.mark.parametrize("name", ["show", "check"])
def test_names_are_escaped(command, copy_model, name):
    with editing_graph(folder := copy_model("v1_frozen")) as meta_graph:
        meta_graph.signature_def["\x1b[2J\n"].CopyFrom(meta_graph.signature_def["serving_default"])
    assert "signature \\x1b[2J\\n" in command(name, folder).out


def test_check_names_missing_ops(command, models):
    outcome = command("check", models / "unsupported", "--json")
    assert (outcome.status, outcome.json["ok"]) == (1, False)
    assert outcome.json["signatures"]["python"]["missing_ops"] == ["PyFunc"]
    assert outcome.json["functions"]["calls_python"]["missing_ops"] == ["PyFunc"]
    assert outcome.json["signatures"]["serving_default"]["ok"]


def test_check_names_ops_that_touch_files(command, models):
    functions = command("check", models / "effects", "--json").json["functions"]
    touched = {name: (x["reads_files"], x["writes_files"]) for name, x in functions.items()}
    assert {name: ops for name, ops in touched.items() if any(ops)} == {
        "read": (["ReadFile"], []),
        "write": ([], ["WriteFile"]),
        "log": ([], ["PrintV2"]),
    }


@pytest.mark.parametrize("name", ["static_table", "v1_saver"])
def test_check_follows_a_signature_to_its_set_up(command, copy_model, name):
    with editing_graph(folder := copy_model(name)) as meta_graph:
        graph = meta_graph.graph_def
        for node in [*graph.node, *[n for each in graph.library.function for n in each.node_def]]:
            if node.op == "InitializeTableFromTextFileV2":
                node.op = "Homemade"
    outcome = command("check", folder, "--json")
    assert outcome.status == 1
    assert outcome.json["signatures"]["serving_default"]["missing_ops"] == ["Homemade"]
    assert command("show", folder).status == 0


def test_check_reports_an_attribute_that_is_not_honoured(command, copy_model):
    with editing_graph(folder := copy_model("v1_frozen")) as meta_graph:
        meta_graph.graph_def.node[-1].attr["novel"].b = True
    outcome = command("check", folder)
    assert outcome.status == 1
    assert "attribute 'novel' of Mul is not supported" in outcome.out


@pytest.mark.parametrize("name", ["show", "check", "fingerprint", "verify", "checkpoint"])
def test_commands_take_archives_and_versions(command, models, copy_model, name):
    versions = copy_model("counter", "served/3").parent
    archive = shutil.make_archive("model", "gztar", versions)
    expected = command(name, models / "counter")
    assert expected.status == 0
    assert command(name, archive) == command(name, versions) == expected
