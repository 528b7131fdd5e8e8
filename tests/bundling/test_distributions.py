"""Gathering packages, from a made-up environment and a folder of made-up wheels."""

import sys
import zipfile

import pytest

import csm
from csm.bundling.distributions import gather


def package(name, version, *requirements):
    lines = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    lines += [f"Requires-Dist: {each}" for each in requirements]
    info = f"{name}-{version}.dist-info"
    return {
        f"{info}/METADATA": "\n".join(lines),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        f"{info}/RECORD": f"{info}/METADATA,,",
    }


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    needs = ["base>=1", "never; python_version<'3'", "csm[a]; extra=='b'", "lost; extra=='c'"]
    installed = package("csm", "1", *needs, "added; extra=='a'") | package("base", "1")
    for name, text in installed.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)
    for name, version, *requirements in [("added", "3", "base"), ("base", "1"), ("base", "2")]:
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for entry in package(name, version, *requirements).items():
                wheel.writestr(*entry)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))


def versions(extras, folder):
    return {name: each.version for name, each in gather(extras, folder / "spare").items()}


def test_nothing_is_fetched_if_nothing_is_lacking(tmp_path):
    assert versions([], tmp_path) == {"csm": "1", "base": "1"}
    assert not (tmp_path / "spare").exists()


def test_an_extra_is_fetched_to_suit_the_environment(tmp_path):
    assert versions(["b"], tmp_path) == {"csm": "1", "base": "1", "added": "3"}
    assert len(list((tmp_path / "site").iterdir())) == 2


def test_an_extra_that_cannot_be_had(tmp_path):
    with pytest.raises(csm.Error, match=r"lacks 'lost'.*install csm\[c\]"):
        versions(["c"], tmp_path)
