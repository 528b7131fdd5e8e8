import signal
from pathlib import Path

import pytest

import csm
from csm.bundling.destination import drafting
from csm.cli import main


def write(target, text):
    with drafting(target) as draft:
        (draft / "lib/csm").mkdir(parents=True)
        (draft / text).write_text(text)
        (draft / "lib/link").symlink_to(text)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_an_earlier_bundle_is_replaced_in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in ("first", "second"):
        write(Path(), text)
        assert names(Path()) == sorted(["lib", text])


@pytest.mark.parametrize(
    ("name", "problem"), [("notes", "in the way"), ("lib/mine", "in the way"), ("first", "changed")]
)
def test_a_users_file_is_never_lost(tmp_path, name, problem):
    write(tmp_path, "first")
    (tmp_path / name).write_text("mine")
    with pytest.raises(csm.Error, match=f"ALREADY_EXISTS.*{name}.*{problem}"):
        write(tmp_path, "second")
    assert (tmp_path / name).read_text() == "mine"


def test_a_file_that_comes_in_the_meantime_is_kept(tmp_path):
    with pytest.raises(csm.Error, match="late is in the way"), drafting(tmp_path) as draft:
        (draft / "lib/csm").mkdir(parents=True)
        (tmp_path / "late").touch()
    assert names(tmp_path) == ["late"]


def test_a_failure_leaves_the_earlier_bundle(tmp_path, monkeypatch):
    def rename(source, target, real=Path.rename):
        if source.name == "second":
            raise OSError("no room")
        return real(source, target)

    write(tmp_path, "first")
    with pytest.raises(KeyboardInterrupt), drafting(tmp_path):
        raise KeyboardInterrupt
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(OSError, match="no room"):
        write(tmp_path, "second")
    assert names(tmp_path) == ["first", "lib"]
    assert (tmp_path / "lib/link").readlink() == Path("first")


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["file"], "is a file"),
        (["file/below"], "is a file"),
        (["."], "file is in the way"),
        ([""], "DIR is empty"),
        (["new", "--extras", "Image, colour"], "no extra 'colour'; its extras are 'image'"),
        (["new", "--model", "absent"], "NOT_FOUND"),
        (["new", "--tags", "serve"], "--tags needs --model"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, words, problem):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert main(["bundle", *words]) == 1
    assert problem in capsys.readouterr().err
    assert names(tmp_path) == ["file"]


def test_a_cancelled_run_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("csm.cli.bundle.assemble", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert main(["bundle", str(tmp_path / "a/b")]) == 130
    assert names(tmp_path) == []
