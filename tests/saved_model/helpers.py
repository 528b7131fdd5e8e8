"""What the tests of loading share."""

import re
from contextlib import contextmanager

import numpy as np
import pytest

import csm
from csm.model_files.reading import read_saved_model

ROWS = np.array([[1, 2, 3, 4], [0.5, 0, -1, 2]], np.float32)


@contextmanager
def refused(code, *fragments):
    with pytest.raises(csm.Error) as caught:
        yield
    assert caught.value.code.name == code, caught.value
    for fragment in fragments:
        assert re.search(fragment, caught.value.message), caught.value


@contextmanager
def editing_graph(folder):
    """The model's first MetaGraph, which is written back afterwards."""
    saved_model = read_saved_model(folder)
    yield saved_model.meta_graphs[0]
    (folder / "saved_model.pb").write_bytes(saved_model.SerializeToString())


def files_of(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def data_file(folder):
    return folder / "variables" / "variables.data-00000-of-00001"


def count_in(folder):
    """For a copy of the model `counter`."""
    return csm.load(folder).variable("count").numpy().item()


def compute(path, **options):
    """8, for any form of the model `arithmetic`."""
    return csm.load(path, **options).function("compute")(2, 1).item()


def enlarge(folder, count):
    """Give the variable `free` of a copy of `containers` that many elements."""
    model = csm.load(folder)
    model.variable("free").assign(np.ones(count, np.float32))
    model.save(folder)
    return folder
