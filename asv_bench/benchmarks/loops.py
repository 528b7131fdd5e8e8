"""Each form of loop in `race/loops.py`, at one and at ten times the steps."""

import numpy as np

import csm

from .exported import FOLDER

FORMS = [
    "sliced",
    "gathered_from_a_transpose",
    "gathered_from_a_broadcast",
    "head_of_the_rest",
    "sliced_in_a_branch",
    "mapped_product",
    "scanned",
    "nested",
    "growing_list",
    "seldom_changed",
    "swapped",
]


class Loop:
    params = (FORMS, [2_000, 20_000])
    param_names = ("form", "steps")

    def setup(self, form, steps):
        if not (FOLDER / "loops").is_dir():
            raise NotImplementedError("the loops have not been exported")
        self.function = csm.load(FOLDER / "loops" / "model", threads=1).function(form)
        self.x = np.random.default_rng(0).standard_normal((steps, 8, 64), np.float32)
        self.function(self.x)

    def time_call(self, form, steps):
        self.function(self.x)

    peakmem_call = time_call
