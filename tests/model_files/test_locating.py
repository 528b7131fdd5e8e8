"""Models as people really have them."""

import os
import shutil
import tarfile
import tempfile
import zipfile

import pytest

import csm
from tests.saved_model.helpers import compute, count_in, data_file, refused

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1000\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_spellings_of_a_path(copy_model, tmp_path, monkeypatch):
    folder = copy_model("arithmetic", "mon modèle [1]")
    monkeypatch.chdir(tmp_path)
    for path in (folder / "saved_model.pb", f"{folder}/", os.fsencode(folder), folder.name):
        assert compute(path) == 8


def test_the_highest_version_that_holds_a_model(models, tmp_path):
    model = csm.load(models / "counter")
    for version in (9, 10, 2):
        model.variable("count").assign(version)
        model.save(tmp_path / "served" / str(version))
    for name in ("11", "latest"):
        (tmp_path / "served" / name).mkdir()
    archive = shutil.make_archive(tmp_path / "served", "zip", tmp_path, "served")
    assert count_in(tmp_path / "served") == count_in(archive) == 10
    assert csm.fingerprint.read(tmp_path / "served") == csm.fingerprint.read(tmp_path / "served/10")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_archives(models, tmp_path, scratch, kind, is_wrapped):
    places = (models, "v1_saver") if is_wrapped else (models / "v1_saver", ".")
    archive = shutil.make_archive(tmp_path / "model", kind, *places)
    model = csm.load(shutil.move(archive, tmp_path / "download"), mmap=is_wrapped)
    assert not list(scratch.iterdir())
    assert model.signatures["lookup"](words=["bar"])["ids"] == 1
    model.save(tmp_path / "saved")
    assert (tmp_path / "saved/assets.extra/notes.txt").exists()


def test_tools_read_archives(models, tmp_path):
    archive = shutil.make_archive(tmp_path / "model", "gztar", models / "asset")
    assert csm.load(archive).function("read_file")() == b"TEST ASSET FILE CONTENTS\n"
    assert csm.fingerprint.verify(archive).ok
    assert csm.fingerprint.content_hash(archive) == csm.fingerprint.content_hash(models / "asset")
    with refused("INVALID_ARGUMENT", "unpack it"):
        csm.fingerprint.write(archive)


@pytest.mark.parametrize(
    "name", ["../escaped", "a/../../escaped", "..\\escaped", "ABSOLUTE", "link"]
)
def test_an_archive_member_that_leads_out(tmp_path, scratch, name):
    member = tarfile.TarInfo(name.replace("ABSOLUTE", str(scratch / "escaped")))
    if name == "link":
        member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.addfile(member)
    with refused("PERMISSION_DENIED", "leads out"):
        csm.load(tmp_path / "model.tar.gz")
    assert not list(scratch.iterdir())


def test_an_archive_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(1 << 22))
    with refused("RESOURCE_EXHAUSTED", "unpacks to more"):
        csm.load(tmp_path / "model.zip", memory_limit=1 << 20)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_damaged_archives(models, tmp_path, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "model", kind, models / "v1_frozen")
    data, middle = archive.read_bytes(), archive.stat().st_size // 2
    for damaged in (data[:middle], data[:middle] + bytes(8) + data[middle + 8 :]):
        archive.write_bytes(damaged)
        with refused("DATA_LOSS", archive.name):
            csm.load(archive)


def test_an_archive_of_several_models_or_of_none(models, tmp_path):
    with refused("INVALID_ARGUMENT", "all.zip holds several models.*'arithmetic'"):
        csm.load(shutil.make_archive(tmp_path / "all", "zip", models))
    with refused("NOT_FOUND", "none.zip is not a SavedModel"):
        csm.load(shutil.make_archive(tmp_path / "none", "zip", models / "asset/assets"))


def test_a_read_only_hub_cache_of_symlinks(copy_model, tmp_path):
    folder, blobs = copy_model("static_table", "cache/snapshot"), tmp_path / "cache/blobs"
    blobs.mkdir()
    for number, file in enumerate([path for path in folder.rglob("*") if path.is_file()]):
        file.rename(blobs / str(number)).chmod(0o444)
        file.symlink_to(os.path.relpath(blobs / str(number), file.parent))
    folder.chmod(0o555)
    archive = shutil.make_archive(tmp_path / "cache", "tar", tmp_path / "cache")
    for path in (folder, archive):
        assert csm.load(path).function("lookup")("baz") == 2


def test_text_as_windows_saves_it(copy_model):
    graph = copy_model("v1_text") / "saved_model.pbtxt"
    graph.write_text(graph.read_text(), "utf-8-sig", newline="\r\n")
    assert csm.load(graph).signatures["serving_default"](x=[4])["y"] == 4


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("m.keras", b"PK\3\4", "Keras model.*model.export"),
        ("m.H5", b"", "HDF5.*model.export"),
        ("m", b"\x89HDF\r\n", "HDF5"),
        ("m.tflite", b"", "TensorFlow Lite"),
        ("m.bin", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        ("m.onnx", b"\x08", "ONNX"),
        ("frozen.pb", b"", "csm.load_graph"),
        ("ckpt-1.index", b"", "checkpoint.*csm.checkpoint.read"),
    ],
)
def test_other_formats_are_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with refused("INVALID_ARGUMENT", message):
        csm.load(tmp_path / name)
    with refused("NOT_FOUND", "not a SavedModel", message):
        csm.load(tmp_path)


def test_other_things_that_are_no_model(models, tmp_path):
    with refused("INVALID_ARGUMENT", "checkpoint"):
        csm.load(models / "counter/variables/variables")
    with refused("NOT_FOUND", "inside it: 'arithmetic'"):
        csm.load(models)
    with refused("NOT_FOUND", "does not exist"):
        csm.load(tmp_path / "absent")
    os.mkfifo(tmp_path / "saved_model.pb")
    with refused("NOT_FOUND", "not a regular file"):
        csm.load(tmp_path)
    (tmp_path / "saved_model.pb").unlink()
    (tmp_path / "saved_model.cpb").touch()
    with refused("UNIMPLEMENTED", "chunks"):
        csm.load(tmp_path)


@pytest.mark.parametrize(
    "name", ["saved_model.pb", "variables/variables.index", "data", "assets/words.txt"]
)
def test_git_lfs_pointers(copy_model, name):
    folder = copy_model("v1_saver")
    (data_file(folder) if name == "data" else folder / name).write_text(LFS_POINTER)
    with refused("DATA_LOSS", name, "git lfs pull"):
        csm.load(folder)
