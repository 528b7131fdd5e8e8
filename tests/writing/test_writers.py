"""What every writer owes the file that it replaces, and the folder that it works in."""

import errno
import json
import os
import shutil
import signal
import stat
import struct
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest

import csm
from csm.checkpoint.single_file import write_file as write_single_file
from csm.checkpoint.writer import parts_of
from csm.cli import main
from csm.dtypes import box
from csm.graph.files import write_graph
from csm.ops.file_gate import FileGate
from csm.ops.text.files import write_file
from csm.proto import messages
from csm.saved_model.saving import publishing
from csm.writing import access, scratch
from csm.writing.replacing import replacing
from tests.saved_model.helpers import compute, count_in, files_of, refused

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
OWNER = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


@pytest.fixture(autouse=True)
def usual_umask(monkeypatch):
    monkeypatch.setattr(os, "fsync", os.fstat)
    before = os.umask(0o022)
    yield
    os.umask(before)


def command(*arguments):
    assert main(list(map(str, arguments))) == 0


def call(models):
    return models / "counter", "--signature", "add", "-i", "n=2"


def gated(file):
    return SimpleNamespace(files=FileGate((), [file.parent]))


FILE_WRITERS = {
    "out.json": lambda models, file: command("run", *call(models), "-o", file),
    "out.npz": lambda models, file: command("checkpoint", models / "counter", "-o", file),
    "trace": lambda models, file: command("profile", *call(models), "--calls", 1, "--trace", file),
    "graph.pb": lambda _, file: write_graph(messages.GraphDef(node=[{"name": "a"}]), file),
    "op": lambda _, file: write_file(box(bytes(file)), box(b"new"), context=gated(file)),
    "v1": lambda _, file: write_single_file(
        str(file), parts_of({"a": 1}, {}), gated(file).files.writable
    ),
}


def make_private(*paths):
    for path in paths:
        os.chown(path, *OWNER)
        path.chmod(0o750 if path.is_dir() else 0o640)


def is_private(path):
    status = path.stat()
    mode = 0o750 if path.is_dir() else 0o640
    return (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*OWNER, mode)


@pytest.mark.parametrize("name", FILE_WRITERS)
def test_a_file_keeps_its_owner_its_mode_and_its_links(models, tmp_path, name):
    real, link = tmp_path / "real", tmp_path / name
    real.write_bytes(b"stale")
    make_private(real)
    link.symlink_to("real")
    FILE_WRITERS[name](models, link)
    assert link.is_symlink()
    assert real.read_bytes() != b"stale"
    assert is_private(real)
    assert set(tmp_path.iterdir()) == {real, link}


@pytest.mark.parametrize("name", FILE_WRITERS)
def test_a_new_file_follows_the_umask_and_a_pipe_stays_one(models, tmp_path, name):
    FILE_WRITERS[name](models, file := tmp_path / name)
    assert stat.S_IMODE(file.stat().st_mode) == 0o644
    start = file.read_bytes()[:3]
    file.unlink()
    os.mkfifo(file)
    with os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        FILE_WRITERS[name](models, file)
        assert reader.read().startswith(start)
    assert file.is_fifo()


def test_standard_output_gets_the_file_and_nothing_else(models, tmp_path):
    arguments = [sys.executable, "-m", "csm", "run", *call(models), "-o", "/dev/stdout"]
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("ab") as stream:
        subprocess.run(arguments, stdout=stream, stderr=subprocess.DEVNULL, check=True)
    earlier, answer = log.read_text().splitlines()
    assert (earlier, list(json.loads(answer).values())) == ("earlier", [2])


def test_a_draft_is_never_more_readable_than_its_file(tmp_path):
    (file := tmp_path / "file").touch(0o600)
    with replacing(file):
        assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_an_access_list_is_kept(tmp_path):
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    granted = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    (file := tmp_path / "file").touch()
    try:
        os.setxattr(file, "system.posix_acl_access", granted)
    except (AttributeError, OSError):
        pytest.skip("this file system has no access lists")
    with replacing(file) as new:
        new.write(b"new")
    assert os.getxattr(file, "system.posix_acl_access") == granted


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_where_files_cannot_be_given_away(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "not yours")

    (file := tmp_path / "file").write_bytes(b"old and long")
    make_private(file)
    monkeypatch.setattr(os, "chown", refuse)
    with replacing(file) as new:
        new.write(b"new")
    assert (file.read_bytes(), is_private(file)) == (b"new", True)
    with access.creating(other := tmp_path / "other", file):
        assert stat.S_IMODE(other.stat().st_mode) == 0o600


def test_a_linked_checkpoint_is_whole_under_both_names_at_every_step(tmp_path):
    csm.checkpoint.write(real := tmp_path / "store/ckpt-7", {"a": 1})
    make_private(*real.parent.iterdir())
    for file in real.parent.iterdir():
        (tmp_path / file.name.replace("ckpt-7", "best")).symlink_to(file)
    seen = set()

    def watch(_, kind, function):
        if kind == "c_return" and function.__name__ in ("replace", "unlink"):
            seen.add(tuple(csm.checkpoint.read(x)["a"].item() for x in (real, tmp_path / "best")))

    sys.setprofile(watch)
    try:
        csm.checkpoint.write(tmp_path / "best", {"a": 2})
    finally:
        sys.setprofile(None)
    assert seen == {(1, 1), (2, 2)}
    assert [file.is_symlink() for file in tmp_path.glob("best*")] == [True, True]
    assert [is_private(file) for file in real.parent.iterdir()] == [True, True]


def test_data_on_loan_from_another_checkpoint_is_spared(tmp_path):
    csm.checkpoint.write(tmp_path / "a", {"x": 1})
    shutil.copy(tmp_path / "a.index", tmp_path / "b.index")
    (tmp_path / "b.data-00000-of-00001").symlink_to("a.data-00000-of-00001")
    csm.checkpoint.write(tmp_path / "b", {"x": 2})
    assert [csm.checkpoint.read(tmp_path / name)["x"] for name in "ab"] == [1, 2]


@pytest.mark.parametrize("way", ["trade places", "move in", "another model", "next version"])
def test_a_model_keeps_its_owner_and_modes(models, tmp_path, monkeypatch, way):
    folder = shutil.copytree(models / "counter", tmp_path / "1")
    (folder / "fingerprint.pb").unlink(missing_ok=True)
    make_private(folder, *folder.rglob("*"))
    if way == "move in":
        monkeypatch.setattr(publishing, "_is_movable", lambda _: False)
    model = csm.load(models / "v1_saver" if way == "another model" else folder)
    model.save(tmp_path if way == "next version" else folder)
    assert [x for x in tmp_path.rglob("*") if x.is_file() and not is_private(x)] == []
    assert all(map(is_private, [*tmp_path.iterdir(), *tmp_path.glob("*/variables")]))


@pytest.mark.parametrize("linked", ["variables", "variables/variables.data-00000-of-00001"])
def test_weights_go_back_through_the_link_that_they_came_by(copy_model, tmp_path, linked):
    link = (folder := copy_model("counter")) / linked
    (disk := tmp_path / "disk").mkdir()
    link.symlink_to(link.rename(disk / link.name))
    model = csm.load(folder, allow_read=disk)
    model.signatures["add"](n=3)
    model.save(folder)
    assert link.is_symlink()
    assert csm.load(folder, allow_read=disk).variable("count").numpy() == 3


@pytest.mark.parametrize("linked", ["fingerprint.pb", "variables/variables.data-00000-of-00001"])
def test_a_models_link_cannot_have_another_file_overwritten(models, copy_model, tmp_path, linked):
    link = (folder := copy_model("counter")) / linked
    (notes := tmp_path / "notes").write_text("mine")
    link.unlink(missing_ok=True)
    link.symlink_to(notes)
    before = files_of(tmp_path)
    with refused("PERMISSION_DENIED"):
        csm.load(models / "counter").save(folder)
    if linked == "fingerprint.pb":
        with refused("PERMISSION_DENIED"):
            csm.fingerprint.write(folder)
    assert files_of(tmp_path) == before


def test_a_hub_caches_blobs_are_never_written(copy_model, tmp_path):
    folder, blobs = copy_model("counter"), tmp_path / "blobs"
    csm.fingerprint.write(folder)
    blobs.mkdir()
    for number, file in enumerate([x for x in folder.rglob("*") if x.is_file()]):
        file.symlink_to(file.rename(blobs / str(number)))
    before, model = files_of(blobs), csm.load(folder)
    csm.fingerprint.write(folder)
    model.signatures["add"](n=3)
    model.save(folder)
    assert (count_in(folder), files_of(blobs)) == (3, before)


def test_a_fingerprint_keeps_its_mode_and_its_link(copy_model):
    stored = (folder := copy_model("counter")) / "fingerprint.pb"
    stored.unlink(missing_ok=True)
    (real := folder / "real.pb").touch()
    make_private(real)
    stored.symlink_to(real)
    assert csm.fingerprint.write(folder) == csm.fingerprint.read(folder)
    assert stored.is_symlink()
    assert is_private(real)


def scratch_in(folder):
    return [path for path in folder.rglob("*") if scratch.is_scratch(path.name)]


@pytest.fixture(params=["model", "new model", "checkpoint", "output", "fingerprint", "archive"])
def write(request, models, copy_model, tmp_path, monkeypatch):
    folder, names = copy_model("counter"), iter(lambda: os.urandom(4).hex(), None)
    model = csm.load(folder, threads=1)
    archive = shutil.make_archive(tmp_path / "model", "tar", folder)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return {
        "model": lambda: model.save(folder),
        "new model": lambda: model.save(tmp_path / next(names)),
        "checkpoint": lambda: csm.checkpoint.write(tmp_path / next(names), {"a": np.ones(9)}),
        "output": lambda: FILE_WRITERS["out.json"](models, tmp_path / "out.json"),
        "fingerprint": lambda: csm.fingerprint.write(folder),
        "archive": lambda: csm.load(archive, threads=1),
    }[request.param]


def stopped_midway(write, tmp_path):
    """A process that has written into its scratch folder, and stopped there."""
    earlier = set(scratch_in(tmp_path))

    def watch(_, kind, function):
        if kind == "c_return" and function.__name__ in ("write", "writelines"):
            sys.setprofile(None)
            os.kill(os.getpid(), signal.SIGSTOP)

    if not (child := os.fork()):
        try:
            sys.setprofile(watch)
            write()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
    return child, set(scratch_in(tmp_path)) - earlier


def test_a_dead_writers_scratch_is_reclaimed_and_a_live_ones_is_not(write, tmp_path):
    living, in_use = stopped_midway(write, tmp_path)
    try:
        dead, left = stopped_midway(write, tmp_path)
        os.kill(dead, signal.SIGKILL)
        os.waitpid(dead, 0)
        assert left
        assert set(scratch_in(tmp_path)) == in_use | left
        write()
        assert set(scratch_in(tmp_path)) == in_use
    finally:
        os.kill(living, signal.SIGCONT)
        assert os.waitpid(living, 0)[1] == 0
    assert not scratch_in(tmp_path)


def test_another_machines_scratch_is_given_a_day(tmp_path):
    names = [".csm-00000000-0123456789ab", ".csm-00000000-0123456789ac", ".csm-notes"]
    for name in names:
        (tmp_path / name / "inner").mkdir(parents=True)
        (tmp_path / name / "inner/file").touch()
        (tmp_path / name / "inner").chmod(0o500)
    for name in names[1:]:
        os.utime(tmp_path / name, (0, 0))
    scratch.reclaim(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [names[0], names[2]]


def test_saving_spares_a_writer_at_work_in_the_folder(copy_model):
    (logs := (folder := copy_model("arithmetic")) / "logs").mkdir()
    with replacing(logs / "log") as file:
        csm.load(folder).save(folder)
        file.write(b"whole")
    assert ((logs / "log").read_bytes(), compute(folder)) == (b"whole", 8)
