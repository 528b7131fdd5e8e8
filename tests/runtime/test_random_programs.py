"""An optimisation may reorder a sum, and nothing more."""

import os

import numpy as np
import pytest

from tests.runtime.random_programs import LARGEST_INPUT, random_program
from tests.runtime.sketch import Compiled, normal

SEEDS = range(int(os.environ.get("CSM_RANDOM_PROGRAMS", 60)))


class Trial:
    def __init__(self, seed):
        self.rng, self.channels = np.random.default_rng(seed), [32, 5, 35][seed % 3]
        self.build = random_program(seed, self.channels)
        self.reference = self.compiled(optimize=False)

    def compiled(self, **options):
        return Compiled(self.build, [np.float32(0)], **options)

    def shape(self):
        return self.rng.integers(1, 4), *self.rng.integers(1, 17, 2), self.channels

    def planted(self, x, value):
        """With one element, or one whole pixel, changed."""
        place = tuple(self.rng.integers(x.shape))[: self.rng.integers(3, 5)]
        return [_changed(x, place, each) for each in (value, np.nan)]


def _changed(x, place, value):
    x = x.copy()
    x[place] = value
    return x


@pytest.fixture(params=SEEDS)
def trial(request):
    return Trial(request.param)


def test_whole_numbers_nan_and_infinity_give_exactly_the_numpy_kernels_answers(trial):
    optimized = trial.compiled(threads=2)
    for oddity in (0, np.inf, -np.inf, np.nan):
        x = np.float32(trial.rng.integers(-LARGEST_INPUT, LARGEST_INPUT + 1, trial.shape()))
        x[:, : trial.rng.integers(6)] = 0
        x, _ = trial.planted(x, oddity)
        np.testing.assert_array_equal(optimized(x)[0], trial.reference(x)[0], strict=True)


def test_an_answer_depends_on_neither_threads_nor_earlier_calls(trial):
    x, used = normal(trial.rng, *trial.shape()), trial.compiled(threads=3)
    for _ in range(2):
        used(normal(trial.rng, *trial.shape()))
    np.testing.assert_array_equal(used(x)[0], trial.compiled(threads=1)(x)[0])


def test_an_output_depends_only_on_the_inputs_that_it_is_made_of(trial):
    optimized, x = trial.compiled(threads=2), normal(trial.rng, *trial.shape())
    (clean,) = optimized(x)
    for outlier in (1e9, 3, -3e38, np.inf):
        changed, marked = trial.planted(x, outlier)
        is_apart = ~np.isnan(trial.reference(marked)[0])
        for given in (changed, marked):
            np.testing.assert_array_equal(optimized(given)[0][is_apart], clean[is_apart])
