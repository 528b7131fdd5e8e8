"""Each kind of step outside the network, small and large, from Python, C and the command line."""

import json
import shutil
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

import numpy as np

import csm

from .workloads import LARGE, WORKLOADS
from .workloads.graphs import save

THREADS = 2


class _Step:
    params = (list(WORKLOADS), [1, LARGE])
    param_names = ("kind", "scale")

    def setup(self, kind, scale):
        self.folder = Path(tempfile.mkdtemp())
        self.inputs = save(self.folder, *WORKLOADS[kind](scale))

    def teardown(self, kind, scale):
        shutil.rmtree(self.folder)


class FromPython(_Step):
    def setup(self, kind, scale):
        super().setup(kind, scale)
        self.signature = csm.load(self.folder, threads=THREADS).signatures["serving_default"]
        self.signature(**self.inputs)

    def time_call(self, kind, scale):
        self.signature(**self.inputs)

    peakmem_call = time_call


class FromC(_Step):
    unit = "seconds"

    def track_call(self, kind, scale):
        host, library = self.folder / "host", Path(csm.get_library())
        flags = [f"-I{csm.get_include()}", library, f"-Wl,-rpath,{library.parent}", "-o", host]
        subprocess.run(["cc", "-O2", Path(__file__).with_suffix(".c"), *flags], check=True)
        inputs = b"".join(map(_for_host, self.inputs.values()))
        return float(subprocess.check_output([host, self.folder, str(THREADS)], input=inputs))


class FromTheCommandLine(_Step):
    """The whole of `csm run`: starting, loading, one call, and its files."""

    number, repeat, warmup_time = 1, 3, 0

    def setup(self, kind, scale):
        super().setup(kind, scale)
        self.command = [sys.executable, "-m", "csm", "run", self.folder, f"--threads={THREADS}"]
        self.command += [f"--input={name}=@{self._file(name)}" for name in self.inputs]
        self.command += ["--outdir", self.folder / "results", "--overwrite"]

    def time_run(self, kind, scale):
        subprocess.run(self.command, check=True, stdout=subprocess.DEVNULL)

    def _file(self, name):
        array, file = self.inputs[name], self.folder / name
        if array.dtype != object:
            np.save(file, array)
            return file.with_suffix(".npy")
        text = json.dumps(array.tolist(), default=lambda x: {"b64": b64encode(x).decode()})
        file.with_suffix(".json").write_text(text)
        return file.with_suffix(".json")


def _for_host(x):
    header = np.int64([csm.DType.from_numpy(x.dtype), x.ndim, *x.shape]).tobytes()
    if x.dtype != object:
        return header + x.tobytes()
    return header + b"".join(np.int64(len(item)).tobytes() + item for item in x.flat)
