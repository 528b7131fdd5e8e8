import errno
import os

import numpy as np
import pytest

from csm import Code, Error, fingerprint
from csm.fingerprint import fingerprint64, fingerprint_cat64
from csm.model_files.fingerprint_pb.rules import rules_of_release


def code_of(function, *arguments):
    with pytest.raises(Error) as raised:
        function(*arguments)
    return raised.value.code


def flip_bit(file, position=0):
    data = bytearray(file.read_bytes())
    data[position] ^= 1
    file.write_bytes(data)


def blamed(folder):
    return [(problem.kind, problem.name) for problem in fingerprint.verify(folder).problems]


def test_farmhash_values():
    assert fingerprint64(b"") == 11160318154034397263
    assert fingerprint64(bytes([7, 138, 13, 144])) == 8711584101399146599
    assert fingerprint_cat64(0, 1) == 12545870214588752817


def test_farmhash_takes_any_buffer_and_text():
    data = "é".encode() * 50_000
    forms = [bytearray(data), memoryview(data), np.frombuffer(data, np.uint8), data.decode()]
    assert {fingerprint64(form) for form in forms} == {fingerprint64(data)}


@pytest.mark.parametrize(
    ("release", "name", "stripped"),
    [
        ("2.13", "f_12", "f_"),
        ("2.13", "f_007", "f_00"),
        ("2.13", "f_x", "f_x"),
        ("2.13", f"f_{2**31}", f"f_{2**31}"),
        ("2.14.1", f"f_{2**31}", "f_"),
        ("2.18", "f_+5", "f_+5"),
        ("2.19.0rc0", "f_+5", "f_+"),
    ],
)
def test_uids(release, name, stripped):
    assert rules_of_release(release).without_uid(name) == stripped


@pytest.mark.parametrize("release", ["2.10", "2.2", "new", "", 2.13])
def test_bad_releases(export, release):
    assert code_of(fingerprint.compute, export(), release) is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("release", ["2.11", "2.12", "2.13", "2.14", "2.19", "2.22"])
def test_what_each_release_writes_is_read_and_verified(export, release):
    folder = export()
    written = fingerprint.write(folder, release)
    assert fingerprint.read(folder / "fingerprint.pb") == written
    assert hasattr(written, "graph_def_checksum") == (release == "2.11")
    assert fingerprint.verify(folder)


def test_a_function_without_a_uid_needs_the_old_rules(export):
    folder = export()
    file = folder / "saved_model.pb"
    file.write_bytes(file.read_bytes().replace(b"outer_12", b"outer_xy"))
    assert code_of(fingerprint.compute, folder, "2.13") is Code.INVALID_ARGUMENT
    assert fingerprint.write(folder, "2.12").saved_object_graph_hash == 0
    assert fingerprint.verify(folder)


def test_what_is_not_a_model(tmp_path):
    assert code_of(fingerprint.compute, tmp_path) is Code.NOT_FOUND
    for data in (b"", b"\xff\xff"):
        (tmp_path / "saved_model.pb").write_bytes(data)
        assert code_of(fingerprint.compute, tmp_path) is Code.DATA_LOSS


def test_a_failed_write_keeps_the_old_file(export, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = export()
    before = sorted(folder.iterdir()), (folder / "fingerprint.pb").read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    assert code_of(fingerprint.write, folder) is Code.RESOURCE_EXHAUSTED
    assert (sorted(folder.iterdir()), (folder / "fingerprint.pb").read_bytes()) == before


def test_verify_names_the_tensor(export):
    folder = export()
    flip_bit(folder / "variables/variables.data-00000-of-00001")
    assert not fingerprint.verify(folder)
    assert blamed(folder) == [("tensor", "kernel")]


def test_verify_names_the_hash(export):
    folder = export()
    export({"LeakyRelu": "Relu"}).joinpath("saved_model.pb").replace(folder / "saved_model.pb")
    assert blamed(folder) == [("hash", "saved_model_checksum")]


def test_verify_names_missing_and_damaged_files(export):
    folder = export()
    (folder / "variables/variables.data-00000-of-00001").unlink()
    assert blamed(folder) == [("file", "variables/variables")]
    (folder / "variables/variables.index").unlink()
    assert blamed(folder) == [("hash", "checkpoint_hash")]
    (folder / "saved_model.pb").write_bytes(b"\xff")
    assert blamed(folder) == [("file", "saved_model.pb")]
    (folder / "fingerprint.pb").unlink()
    assert blamed(folder) == [("file", "fingerprint.pb")]


def test_a_text_model_has_no_hashes_to_verify(tmp_path):
    (tmp_path / "saved_model.pbtxt").write_text("meta_graphs {}")
    assert code_of(fingerprint.compute, tmp_path, "2.20") is Code.NOT_FOUND
    written = fingerprint.write(tmp_path)
    assert (written.producer, written.singleprint) == (5, "0/0/0/0")
    assert blamed(tmp_path) == [("file", "fingerprint.pb")]
