import shutil

import pytest

import csm
from csm.bundling import models as bundled
from csm.model_files.reading import read_saved_model


def files(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_only_the_model_is_copied_and_it_stays_private(models, copy_model, tmp_path):
    folder = copy_model("asset", "versions/7")
    (folder / "training.csv").touch()
    (folder / "saved_model.pb").chmod(0o600)
    folder.chmod(0o700)
    bundled.copy_model(str(folder.parent), copy := tmp_path / "copy")
    assert files(copy) == files(models / "asset")
    assert [x.stat().st_mode & 0o777 for x in (copy, copy / "saved_model.pb")] == [0o700, 0o600]


def test_an_archive_is_unpacked(models, tmp_path):
    archive = shutil.make_archive(tmp_path / "model", "gztar", models, "asset")
    bundled.copy_model(archive, tmp_path / "copy")
    assert files(tmp_path / "copy") == files(models / "asset")


@pytest.mark.parametrize(
    ("target", "problem"),
    [("../../other/secret", "leads out"), ("../../other", "leads out"), (".", "holds already")],
)
def test_a_link_that_leads_out_or_around_is_refused(copy_model, tmp_path, target, problem):
    folder = copy_model("asset")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/secret").touch()
    (folder / "assets/link").symlink_to(target)
    with pytest.raises(csm.Error, match=problem):
        bundled.copy_model(str(folder), tmp_path / "copy")


def test_the_extras_that_a_model_needs(copy_model):
    folder = copy_model("columns")
    assert bundled.extras_for(folder, None) == set()
    model = read_saved_model(folder)
    model.meta_graphs[0].graph_def.library.function[0].node_def.add(name="x", op="DecodePng")
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    assert bundled.extras_for(folder, "serve") == {"image"}
