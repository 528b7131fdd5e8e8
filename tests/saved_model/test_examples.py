"""The programs in examples/."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import csm

ROOT = Path(__file__).resolve().parents[2]
LOCAL_RAY = """
import ray, runpy, sys
ray.init(address="local", num_cpus=3, include_dashboard=False, object_store_memory=10**8)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def output_of(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=300)


@pytest.fixture(scope="module")
def score(digits):
    answer = csm.load(digits / "model").function("classify")(np.load(digits / "images.npy"))
    right = np.sum(answer["digit"] == np.load(digits / "labels.npy"))
    assert right > 350
    return f"{right} of 360 digits"


def test_the_demo(score):
    assert score in output_of("examples/digits/demo.py")


@pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
def test_scoring_parquet_files_on_a_local_ray(digits, tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    images = np.load(digits / "images.npy")
    table = pa.table({"id": np.arange(360), "images": images.reshape(360, -1).tolist()})
    (rows := tmp_path / "rows").mkdir()
    for start in (0, 180):
        parquet.write_table(table[start : start + 180], rows / f"{start}.parquet")
    # Keep Ray on this machine. Without this file it asks the cloud providers where it is running.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    loopback_only = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    script = "examples/ray/batch_inference.py", digits / "model", rows, tmp_path / "scores"
    output_of("-c", LOCAL_RAY, *script, "--keep", "id", HOME=str(tmp_path), **loopback_only)
    scores = parquet.read_table(tmp_path / "scores").sort_by("id").to_pydict()
    for name, expected in csm.load(digits / "model").function("classify")(images).items():
        np.testing.assert_allclose(scores[name], expected, atol=1e-5)
