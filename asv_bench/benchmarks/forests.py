"""Boosted trees: the fixture's ten, repeated. Time and memory should grow in step with them."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import csm

FIXTURE = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "models" / "forest"
PREAMBLE_SIZE = 8


class _Repeated:
    def setup(self, trees, rows=1):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = shutil.copytree(FIXTURE, Path(self.scratch.name, "model"))
        (nodes,) = self.folder.glob("assets/*nodes*")
        data = nodes.read_bytes()
        nodes.write_bytes(data[:PREAMBLE_SIZE] + data[PREAMBLE_SIZE:] * (trees // 10))
        (header,) = self.folder.glob("assets/*trees_header.pb")
        with header.open("ab") as file:  # field 2 is the number of trees, and its last value counts
            file.write(bytes([2 << 3, trees & 0x7F | 0x80, trees >> 7]))
        rng = np.random.default_rng(0)
        self.inputs = {
            "age": np.float32(rng.uniform(18, 80, rows)),
            "income": np.float32(rng.lognormal(10, 0.5, rows)),
            "town": rng.choice(np.array([b"oslo", b"lima", b"rome", b"new"], object), rows),
        }

    def teardown(self, *_):
        self.scratch.cleanup()


class Loading(_Repeated):
    params = (1_000, 10_000)
    param_names = ("trees",)

    def time_first_answer(self, _):
        csm.load(self.folder).signatures["serving_default"](self.inputs)

    peakmem_first_answer = time_first_answer


class Predicting(_Repeated):
    params = ([300, 3_000], [1, 32, 1_000])
    param_names = ("trees", "rows")

    def setup(self, trees, rows):
        super().setup(trees, rows)
        self.signature = csm.load(self.folder).signatures["serving_default"]
        self.signature(self.inputs)

    def time_call(self, *_):
        self.signature(self.inputs)
