import platform
import sys

import pytest

from tests.bundling.roots import BareRoot, can_enter
from tests.c_api.conftest import ROOT, run

collect_ignore_glob = [] if platform.libc_ver()[0] == "glibc" else ["*"]


def make_bundle(folder, *options):
    """What the command prints."""
    return run(sys.executable, "-m", "csm", "bundle", folder, *options, cwd=ROOT)


@pytest.fixture(scope="session")
def plain(tmp_path_factory, models):
    """A bundle without extras, which has been moved since it was made. Leave it as it is."""
    folder = tmp_path_factory.mktemp("plain")
    report = make_bundle(folder / "new/parents/bundle", "--model", models / "columns").splitlines()
    assert report[0].startswith(f"{folder}/new/parents/bundle: csm, ")
    assert report[1:] == ["signature mean runs", "signature serving_default runs"]
    return (folder / "new/parents/bundle").rename(folder / "moved")


@pytest.fixture(scope="session")
def root(tmp_path_factory, models):
    """A bare root, with a bundle that has extras: one that its model needs, and the others."""
    if not can_enter():
        pytest.skip("needs unshare and user namespaces")
    folder = tmp_path_factory.mktemp("bare")
    options = ["--model", models / "tokenizers", "--extras", "image,serve,tables"]
    assert "csm[image,serve,tables,text]" in make_bundle(folder / "bundle", *options)
    return BareRoot(folder / "root", folder / "bundle")
