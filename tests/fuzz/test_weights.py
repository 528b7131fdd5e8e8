"""Whatever happens to a checkpoint's bytes, a model loads with the saved weights or not at all."""

import random
import shutil
from contextlib import suppress

import pytest

import csm
from tests.fuzz.models import seeds
from tests.fuzz.mutating import mutate_bytes

CASES = 40


def weights_in(folder, mmap=False):
    with csm.load(folder, mmap=mmap, threads=1) as model:
        return {path: value_of(model.variable(path)) for path in model.variable_paths()}


def value_of(variable):
    with suppress(csm.Error):  # one that was saved without a value
        array = variable.numpy()
        return array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()


def flip_a_bit(rng, data):
    place = rng.randrange(len(data))
    return data[:place] + bytes([data[place] ^ 1 << rng.randrange(8)]) + data[place + 1 :]


@pytest.mark.parametrize(
    "original", [x for x in seeds() if any(x.glob("variables/*"))], ids=lambda x: x.name
)
def test_no_damaged_weight_goes_unnoticed(original, tmp_path):
    rng, folder = random.Random(original.name), shutil.copytree(original, tmp_path / "model")
    saved = weights_in(folder)
    for _ in range(CASES):
        file = rng.choice(sorted(folder.glob("variables/*")))
        data = file.read_bytes()
        file.write_bytes(rng.choice((flip_a_bit, mutate_bytes))(rng, data))
        with suppress(csm.Error):
            assert weights_in(folder, mmap=rng.random() < 0.3) == saved
        file.write_bytes(data)
