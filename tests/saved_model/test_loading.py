"""Tags, damaged checkpoints, the file gate and the limits on loading."""

import os
import shutil
import signal
import threading
import time

import numpy as np
import pytest

import csm
from tests.saved_model.helpers import ROWS, compute, data_file, editing_graph, enlarge, refused


def test_tags(models, copy_model):
    assert csm.load(models / "v1_saver").tags == {"serve"}
    for tags in (["gpu", "train"], "train, gpu"):
        assert list(csm.load(models / "v1_saver", tags).signatures) == ["predict"]
    with refused("NOT_FOUND", "'serve', 'gpu,train'"):
        csm.load(models / "v1_saver", ["train"])
    for name in ("arithmetic", "v1_saver"):
        with editing_graph(folder := copy_model(name)) as meta_graph:
            meta_graph.meta_info_def.tags.append("tpu")
    assert compute(folder.with_name("arithmetic")) == 8
    with refused("NOT_FOUND", "'serve,tpu', 'gpu,train'"):
        csm.load(folder)


@pytest.mark.parametrize(
    "options",
    [{"threads": 0}, {"timeout": "1"}, {"memory_limit": -1}, {"tags": 3}, {"allow_read": 1}],
)
def test_bad_options(models, options):
    with refused("INVALID_ARGUMENT", *options):
        csm.load(models / "arithmetic", **options)


@pytest.mark.parametrize("name", ["arithmetic", "v1_saver"])
@pytest.mark.parametrize("mmap", [False, True])
def test_damaged_and_missing_weights(copy_model, name, mmap):
    folder = copy_model(name)
    data = data_file(folder).read_bytes()
    data_file(folder).write_bytes(bytes([data[0] ^ 1]) + data[1:])
    with refused("DATA_LOSS", "checksum"):
        csm.load(folder, mmap=mmap)
    for remove in (data_file(folder).unlink, lambda: shutil.rmtree(folder / "variables")):
        remove()
        with refused("NOT_FOUND", "variables"):
            csm.load(folder, mmap=mmap)


def test_a_model_without_state_needs_no_checkpoint(copy_model):
    shutil.rmtree((folder := copy_model("while_loop")) / "variables")
    assert csm.load(folder).function("compute")(10) == 55


@pytest.mark.parametrize(("name", "path"), [("trainable", "bias"), ("v1_saver", "weights")])
def test_mmap_shares_the_file_and_never_writes_to_it(copy_model, name, path):
    folder = copy_model(name)
    model, before = csm.load(folder, mmap=True), data_file(folder).read_bytes()
    assert not model.variable(path)._held.get().peek().flags.owndata
    if name == "trainable":
        model.signatures["train"](x=ROWS)
    else:
        model.run(feeds={"x": [[1, 2]]}, targets="train")
    assert not np.array_equal(model.variable(path).numpy(), csm.load(folder).variable(path).numpy())
    assert data_file(folder).read_bytes() == before


@pytest.mark.parametrize("spoil", [lambda file: file.write_bytes(b"x" * 99), os.unlink])
def test_changing_the_files_under_a_model_changes_nothing(copy_model, tmp_path, spoil):
    loaded = [csm.load(copy_model(name)) for name in ("asset", "arithmetic", "v1_saver")]
    for file in [path for path in tmp_path.rglob("*") if path.is_file()]:
        spoil(file)
    for number, model in enumerate(loaded):
        model.save(tmp_path / str(number))
    for asset, arithmetic, graph in (loaded, [csm.load(tmp_path / name) for name in "012"]):
        assert asset.function("read_file")() == b"TEST ASSET FILE CONTENTS\n"
        assert arithmetic.function("compute")(2, 1) == 8
        assert graph.signatures["lookup"](words=["bar"])["ids"] == 1
    assert (tmp_path / "2/assets.extra/notes.txt").read_text() == "for the host\n"


def test_ops_reach_only_the_folders_that_the_host_names(copy_model, tmp_path):
    folder, inside = copy_model("effects"), tmp_path / "allowed"
    (outside := tmp_path / "private.txt").write_text("private")
    model = csm.load(folder)
    for path in (outside, folder / "saved_model.pb"):
        with refused("PERMISSION_DENIED", "allow_read"):
            model.function("read")(str(path))
    with refused("PERMISSION_DENIED", "allow_write"):
        model.function("write")(str(folder / "new.txt"), "text")

    model = csm.load(folder, allow_read=inside, allow_write=[inside])
    model.function("write")(str(inside / "new.txt"), "text")
    assert model.function("read")(str(inside / "new.txt")) == b"text"
    (inside / "link").symlink_to(outside)
    for path in (inside / "link", inside / ".." / "private.txt"):
        with refused("PERMISSION_DENIED"):
            model.function("read")(str(path))


@pytest.mark.parametrize("route", ["dots", "absolute", "link"])
def test_an_asset_that_leads_out_is_neither_read_nor_saved(copy_model, tmp_path, route):
    folder = copy_model("asset")
    (outside := tmp_path / "private.txt").write_text("private")
    names = {"dots": "../../private.txt", "absolute": str(outside), "link": "link"}
    (folder / "assets" / "link").symlink_to(outside)
    with editing_graph(folder) as meta_graph:
        meta_graph.asset_file_def[0].filename = names[route]
    with refused("PERMISSION_DENIED"):
        csm.load(folder).function("read_file")()
    csm.load(folder).save(tmp_path / "saved")
    assert [file.name for file in (tmp_path / "saved/assets").iterdir()] == ["contents.txt"]
    assert csm.load(folder, allow_read=tmp_path).function("read_file")() == b"private"


def test_an_asset_that_is_a_folder(copy_model):
    folder = copy_model("effects")
    for name in ("declared/part/a.txt", "other/a.txt"):
        (folder / "assets" / name).parent.mkdir(parents=True)
        (folder / "assets" / name).write_text(name)
    with editing_graph(folder) as meta_graph:
        meta_graph.asset_file_def.add(filename="declared")
    read = csm.load(folder).function("read")
    assert read(f"{folder}/assets/declared/part/a.txt") == b"declared/part/a.txt"
    with refused("PERMISSION_DENIED"):
        read(f"{folder}/assets/other/a.txt")


def test_weights_that_lead_out(copy_model, tmp_path):
    folder = copy_model("arithmetic")
    data_file(folder).symlink_to(data_file(folder).rename(tmp_path / "elsewhere"))
    with refused("PERMISSION_DENIED"):
        csm.load(folder)
    assert compute(folder, allow_read=tmp_path) == 8


def test_limits_on_a_call_leave_the_model_usable(models):
    model = csm.load(models / "while_loop", timeout=0.3)
    with refused("DEADLINE_EXCEEDED"):
        model.function("spin")()
    assert model.function("compute")(10) == 55
    ones = csm.load(models / "effects", memory_limit=1 << 20).function("ones")
    with refused("RESOURCE_EXHAUSTED"):
        ones(1 << 20)
    assert ones(3).sum() == 3


def test_ctrl_c_stops_a_loop(models):
    model = csm.load(models / "while_loop", timeout=30)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        model.function("spin")()
    signal.signal(signal.SIGINT, before)
    assert model.function("compute")(10) == 55


def test_memory_limit_covers_graph_assets_and_weights(copy_model):
    folder = enlarge(copy_model("containers"), 1 << 18)
    with refused("RESOURCE_EXHAUSTED", "saved_model.pb"):
        csm.load(folder, memory_limit=1000)
    with refused("RESOURCE_EXHAUSTED", "its weights"):
        csm.load(folder, memory_limit=1 << 20)
    assert csm.load(folder, memory_limit=1 << 20, mmap=True).variable("free").numpy().all()
    ((folder := copy_model("asset")) / "assets/contents.txt").write_bytes(bytes(1 << 20))
    with refused("RESOURCE_EXHAUSTED", "contents.txt"):
        csm.load(folder, memory_limit=1 << 20)


def test_timeout_covers_an_endless_initializer(copy_model):
    folder = copy_model("while_loop")
    spin = csm.load(folder).function("spin").traces[0].name
    with editing_graph(folder) as meta_graph:
        node = meta_graph.graph_def.node.add(name="init", op="StatefulPartitionedCall")
        node.attr["f"].func.name = spin
        node.attr["Tin"].list.SetInParent()
        node.attr["Tout"].list.type.append(1)
        check = meta_graph.graph_def.node.add(name="check", op="CheckNumerics", input=["init"])
        check.attr["T"].type, check.attr["message"].s = 1, b""
        meta_graph.signature_def["__saved_model_init_op"].outputs[
            "__saved_model_init_op"
        ].name = "check"
        meta_graph.ClearField("object_graph_def")
        meta_graph.ClearField("saver_def")
    with refused("DEADLINE_EXCEEDED"):
        csm.load(folder, timeout=0.2)


def test_timeout_covers_parsing(copy_model):
    graph = copy_model("v1_text") / "saved_model.pbtxt"
    graph.write_text(graph.read_text() * 1000)
    start = time.monotonic()
    with refused("DEADLINE_EXCEEDED", "loading"):
        csm.load(graph, timeout=0.05)
    assert time.monotonic() - start < 2


def test_loading_touches_no_function_that_is_not_called(copy_model):
    folder = copy_model("counter")
    with editing_graph(folder) as meta_graph:
        for function in meta_graph.graph_def.library.function:
            function.node_def.add(name="broken", op="Identity", input=["nowhere"])
    model = csm.load(folder)
    with refused("INVALID_ARGUMENT", "nowhere"):
        model.signatures["read"]()
