"""Saving into a folder of versions, and loading from one that also holds a model."""

import os
import pickle
import shutil

import pytest

import csm
from tests.saved_model.helpers import count_in, refused


@pytest.mark.parametrize(("first", "second"), [("1", "2"), ("0009", "0010")])
def test_saving_back_adds_a_version(models, tmp_path, first, second):
    shutil.copytree(models / "counter", tmp_path / first)
    model = csm.load(tmp_path)
    model.signatures["add"](n=1)
    model.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [first, second]
    assert (count_in(tmp_path / first), count_in(tmp_path)) == (0, 1)
    model.signatures["add"](n=1)
    model.save(tmp_path / "99")
    assert count_in(tmp_path) == 2


def test_a_version_that_is_still_being_copied_is_left_alone(models, tmp_path):
    shutil.copytree(models / "counter", tmp_path / "1")
    (tmp_path / "2").mkdir()
    csm.load(tmp_path).save(tmp_path)
    assert not list((tmp_path / "2").iterdir())
    assert count_in(tmp_path / "3") == 0


def test_a_model_beside_versions_never_hides_a_later_one(copy_model, tmp_path):
    folder = copy_model("counter")
    model, pickled = csm.load(folder), pickle.dumps(csm.load(folder))
    model.signatures["add"](n=1)
    model.save(folder / "9")
    for path in (folder, shutil.make_archive(tmp_path / "both", "tar", folder)):
        with refused("INVALID_ARGUMENT", "both a model and", "saved_model.pb or .*/9"):
            csm.load(path)
    graph = folder / "saved_model.pb"
    assert count_in(graph) == pickle.loads(pickled).variable("count").numpy() == 0
    assert csm.fingerprint.write(graph) == csm.fingerprint.read(graph)
    assert csm.fingerprint.verify(graph).ok
    assert csm.fingerprint.diff(graph, folder / "9")
    for file in (folder / "9").rglob("*"):
        os.utime(file, (0, 0))
    assert count_in(folder) == 0
