"""Fixtures for the small models that tests/fixtures/export.py makes, and for the demo model."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

TESTS = Path(__file__).resolve().parent


@pytest.fixture(scope="session")
def models():
    """The folder of the fixture models: `models / "arithmetic"`. Leave them as they are."""
    return TESTS / "fixtures" / "models"


@pytest.fixture(scope="session")
def digits():
    """The demo's folder, with `model/`, `images.npy` and `labels.npy`."""
    return TESTS.parent / "examples" / "digits"


@pytest.fixture
def copy_model(models, tmp_path):
    """`copy_model("arithmetic")` gives the folder of a copy that a test may change."""
    return lambda name, to=None: shutil.copytree(models / name, tmp_path / (to or name))


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
