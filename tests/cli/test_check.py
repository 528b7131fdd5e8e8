"""`csm check` lists all that csm lacks, and agrees with what running says."""

import sys

import pytest

import csm
from csm import DType
from csm.proto import messages
from tests.graph.building import FLOAT, const, function, graph, node

BOOL, STRING = DType.bool, DType.string


def saved(folder, fetches, *parts):
    outputs = {f"y{n}": {"name": name, "dtype": FLOAT} for n, name in enumerate(fetches)}
    meta_graph = {
        "meta_info_def": {"tags": ["serve"]},
        "graph_def": graph(const("x", 1.0), *parts),
        "signature_def": {"serving_default": {"outputs": outputs}},
    }
    (folder / "saved_model.pb").write_bytes(
        messages.SavedModel(meta_graphs=[meta_graph]).SerializeToString()
    )
    return folder


def verdict(command, folder):
    return command("check", folder, "--json").json["signatures"]["serving_default"]


def branch(name, op, **attrs):
    inner = node("y", op, "a", T=FLOAT, **attrs)
    return function(name, {"flag": BOOL, "a": FLOAT}, {"y:y:0": FLOAT}, inner)


def choice(name, selector, flag, x, then, otherwise):
    types = {"Tcond": BOOL, "Tin": (BOOL, FLOAT), "Tout": (FLOAT,)}
    return node(name, "If", selector, flag, x, then_branch=then, else_branch=otherwise, **types)


def coin():
    return [
        const("none", [], DType.int32),
        node("draw", "RandomUniform", "none", T=DType.int32, dtype=FLOAT),
        node("coin", "Less", "draw", "x", T=FLOAT),
    ]


def test_every_op_dtype_and_attribute_is_listed(command, tmp_path):
    window = {"T": FLOAT, "ksize": (2, 1, 1, 1), "strides": (1, 1, 1, 1), "padding": "SAME"}
    folder = saved(
        tmp_path,
        ["first:0", "if:0", "pool:0", "invert:0"],
        *coin(),
        node("first", "First", "x"),
        choice("if", "coin", "coin", "x", "then", "else"),
        branch("then", "Second"),
        branch("else", "Neg", novel=True, odd=1),
        node("pool", "AvgPool", "x", **window),
        node("invert", "Invert", "x", T=FLOAT),
        node("unneeded", "Third", "x"),
    )
    found = verdict(command, folder)
    assert found["missing_ops"] == ["First", "Second"]
    assert found["unsupported"] == [
        "AvgPool: ksize [2, 1, 1, 1] must be 1 along the batch and the channels",
        "attribute 'novel' of Neg is not supported",
        "attribute 'odd' of Neg is not supported",
        "dtype float32 is not supported as T of Invert",
    ]
    assert "missing: First, Second; unsupported: AvgPool: ksize" in command("check", folder).out


def test_what_constants_rule_out_is_not_listed(command, tmp_path):
    inner = choice("inner", "flag", "flag", "a", "good", "bad")
    parts = [
        *coin(),
        const("yes", True, BOOL),
        choice("if", "coin", "yes", "x", "outer", "outer"),
        function("outer", {"flag": BOOL, "a": FLOAT}, {"inner:output:0": FLOAT}, inner),
        branch("good", "Neg"),
        branch("bad", "Invert"),
        node("first", "First", "x"),
    ]
    assert verdict(command, saved(tmp_path, ["if:0"], *parts))["ok"]
    assert csm.load(tmp_path).signatures["serving_default"]()["y0"] == -1
    found = verdict(command, saved(tmp_path, ["if:0", "first:0"], *parts))
    assert (found["missing_ops"], found["unsupported"]) == (["First"], [])


def test_a_dtype_is_refused_before_anything_runs(capfd):
    parts = [
        const("x", 1.0),
        node("print", "Print", "x", "x", T=FLOAT, U=(FLOAT,)),
        node("invert", "Invert", "print", T=FLOAT),
    ]
    with pytest.raises(csm.Error, match=r"UNIMPLEMENTED.*'invert'.*dtype float32"):
        csm.load_graph(graph(*parts)).run(["invert:0"])
    assert capfd.readouterr().err == ""


def test_a_missing_extra_is_named(command, tmp_path, monkeypatch):
    folder = saved(
        tmp_path,
        ["y:0"],
        const("file", b"", STRING),
        node("image", "DecodePng", "file"),
        node("y", "Cast", "image", SrcT=DType.uint8, DstT=FLOAT),
    )
    assert verdict(command, folder)["ok"]
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    found = verdict(command, folder)
    assert (found["ok"], found["missing_extras"]) == (False, ["image"])
    assert "install: csm[image]" in command("check", folder).out
    with pytest.raises(csm.Error, match=r"UNIMPLEMENTED.*pip install 'csm\[image\]'"):
        csm.load(folder).signatures["serving_default"]()
