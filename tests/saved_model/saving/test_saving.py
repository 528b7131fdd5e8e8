"""`model.save`: what it writes, what it keeps, and what a fault leaves behind."""

import errno
import itertools
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import csm
from csm.model_files import source
from csm.saved_model.saving import publishing
from tests.saved_model.helpers import ROWS, compute, count_in, files_of, refused

SYSTEM_CALLS = {"write", "fstat", "chmod", "link", "rename", "replace", "unlink", "mkdir", "rmdir"}


@pytest.fixture(autouse=True)
def quick_disk(monkeypatch):
    """A real fsync changes nothing that these tests can see."""
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(params=["folders trade places", "files move in"])
def can_exchange(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EINVAL, "not on this file system")

    if request.param == "files move in":
        monkeypatch.setattr(publishing, "exchange", refuse)
    return request.param == "folders trade places"


def test_training_carries_on_after_saving(models, tmp_path):
    model = csm.load(models / "trainable")
    model.signatures["train"](x=ROWS)
    model.signatures["serving_default"](x=ROWS)
    model.save(tmp_path / "deep" / "saved")
    again = csm.load(tmp_path / "deep" / "saved")
    for _ in range(2):
        assert again.signatures["train"](x=ROWS) == model.signatures["train"](x=ROWS)
    assert csm.fingerprint.verify(tmp_path / "deep" / "saved").ok


def test_a_save_beside_a_training_thread_stores_a_whole_step(models, tmp_path):
    def state(model):
        return b"".join(model.variable(path).numpy().tobytes() for path in model.variable_paths())

    model = csm.load(models / "trainable")
    states, stop = {state(model)}, threading.Event()

    def train():
        while not stop.is_set():
            model.signatures["train"](x=ROWS)
            states.add(state(model))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(train)
        try:
            for version in range(10):
                model.save(tmp_path / str(version))
        finally:
            stop.set()
    saved = {state(csm.load(folder)) for folder in tmp_path.iterdir()}
    assert len(saved) > 1
    assert saved <= states


def test_an_untouched_model_is_saved_as_it_was(models, tmp_path):
    for folder in sorted(models.iterdir()):
        csm.load(folder).save(tmp_path / folder.name)
        assert not csm.fingerprint.diff(folder, tmp_path / folder.name)
        assert files_of(tmp_path / folder.name).keys() == {*files_of(folder), "fingerprint.pb"}


def test_tf1_state_and_other_meta_graphs(models, tmp_path):
    model = csm.load(models / "v1_saver")
    model.run(feeds={"x": [[1, 2]], "words": ["bar"]}, targets=["train", "remember"])
    model.variable("embedding/part_1").assign([[1, 2], [3, 4]])
    model.save(tmp_path)
    found = csm.load(tmp_path).signatures["lookup"](words=["bar", "baz", "foo"])
    assert found["seen"].tolist() == [1, 2, -1]
    assert found["vectors"].tolist() == [[1, 2], [3, 4], [1.5, 1.5]]
    predict = csm.load(tmp_path, "train,gpu").signatures["predict"]
    assert predict(x=[[1, 2]])["y"] == pytest.approx(-1.1)


@pytest.mark.parametrize("spare", [0, 1 << 20])
def test_what_the_model_does_not_use_is_kept(copy_model, tmp_path, monkeypatch, spare):
    monkeypatch.setattr(source, "_SPARE_BYTES", spare)
    folder = copy_model("v1_saver")
    tensors = {**csm.checkpoint.read(folder), "a_slot": np.arange(3)}
    csm.checkpoint.write(folder / "variables/variables", tensors)
    model = csm.load(folder)
    for target in (folder, folder, tmp_path / "other"):
        model.save(target)
        assert csm.checkpoint.read(target)["a_slot"].tolist() == [0, 1, 2]
        assert (target / "assets.extra/notes.txt").read_text() == "for the host\n"


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_over_its_own_folder(copy_model, can_exchange, mmap):
    folder = copy_model("v1_saver")
    model = csm.load(folder, mmap=mmap)
    (folder / "assets.extra/notes.txt").write_text("edited")
    folder.chmod(0o750)
    for value in (1, 2):
        model.variable("bias").assign(value)
        model.save(folder)
        assert csm.load(folder).variable("bias").numpy() == value
    assert model.variable("weights").numpy().tolist() == [[1], [2]]
    assert (folder / "assets.extra/notes.txt").read_text() == "edited"
    assert folder.stat().st_mode & 0o777 == 0o750
    assert csm.fingerprint.verify(folder).ok
    assert not list(folder.parent.rglob(".csm-*"))


def test_saving_into_the_working_folder(copy_model, monkeypatch):
    monkeypatch.chdir(copy_model("counter"))
    model = csm.load(".")
    model.signatures["add"](n=4)
    model.save(".")
    assert count_in(".") == 4


def test_replacing_another_model_spares_all_other_files(models, copy_model, can_exchange):
    folder = copy_model("v1_saver")
    others = {"README.md": b"1", "logs/a/b.txt": b"2", "variables/mine": b"3", "assets/mine": b"4"}
    for name, data in others.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "tfhub_module.pb").write_bytes(b"\x08\x03")
    before, model = files_of(folder), csm.load(models / "arithmetic")
    if can_exchange:
        model.save(folder)
        assert compute(folder) == 8
        assert not (folder / "tfhub_module.pb").exists()
        assert others.items() <= files_of(folder).items()
        assert not (folder / "assets/words.txt").exists()
    else:
        with refused("FAILED_PRECONDITION", "another model"):
            model.save(folder)
        assert files_of(folder) == before


@pytest.mark.parametrize("name", ["assets/words.txt", "variables/variables.index"])
def test_a_file_that_is_no_models_is_never_overwritten(models, tmp_path, name):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text("mine")
    for target in (tmp_path, tmp_path / name):
        with refused("ALREADY_EXISTS"):
            csm.load(models / "v1_saver").save(target)
    assert files_of(tmp_path) == {name: b"mine"}


def test_a_value_that_the_checkpoint_has_no_place_for(models, tmp_path):
    model = csm.load(models / "uninitialized")
    model.variable("uninitialized_variable").assign(1)
    with refused("FAILED_PRECONDITION", "no place"):
        model.save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def save_while(observe, model, folder):
    """Calls `observe` before each system call that saving makes."""

    def watch(_, kind, function):
        if kind == "c_call" and function.__name__ in SYSTEM_CALLS:
            observe()

    sys.setprofile(watch)
    try:
        model.save(folder)
    finally:
        sys.setprofile(None)


def whole_model_in(folder):
    """Which of the old models, or the new one, the folder holds."""
    assert (folder / "mine").read_text() == "mine"
    assert not (folder / "fingerprint.pb").exists() or csm.fingerprint.verify(folder).ok
    model = csm.load(folder, threads=1)
    return model.variable("count" if "add" in model.signatures else "y").numpy().item()


@pytest.fixture
def counted_to_five(models):
    model = csm.load(models / "counter")
    model.signatures["add"](n=5)
    return model


@pytest.fixture(params=["same graph", "same graph, files move in", "another model"])
def old_model(request, copy_model, monkeypatch):
    if "move in" in request.param:
        monkeypatch.setattr(publishing, "_is_movable", lambda _: False)
    folder = copy_model("counter" if "same" in request.param else "arithmetic")
    (folder / "mine").write_text("mine")
    return folder


def test_a_kill_at_any_moment_leaves_one_whole_model(counted_to_five, old_model):
    seen = [old := whole_model_in(old_model)]
    save_while(lambda: seen.append(whole_model_in(old_model)), counted_to_five, old_model)
    assert [value for value, _ in itertools.groupby(seen)] == [old, 5]


def test_a_full_disk_at_any_moment_leaves_one_whole_model(counted_to_five, old_model):
    before, backup = files_of(old_model), shutil.copytree(old_model, old_model.with_name("backup"))

    def fill_disk():
        if next(calls) == step:
            raise OSError(errno.ENOSPC, "No space left on device")

    for step in itertools.count():
        calls = itertools.count()
        try:
            save_while(fill_disk, counted_to_five, old_model)
        except csm.Error as error:
            assert error.code.name == "RESOURCE_EXHAUSTED"
        if files_of(old_model) != before:
            assert whole_model_in(old_model) == 5
            shutil.rmtree(old_model)
            shutil.copytree(backup, old_model)
        if next(calls) <= step:
            break
    assert step > 10
