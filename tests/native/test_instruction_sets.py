import os
import subprocess
import sys
from pathlib import Path

import pytest

from csm.native.core import isa

KERNEL_TESTS = [
    str(Path(__file__).with_name(f"test_{name}.py"))
    for name in ("products", "windows", "winograd", "sequences", "chains", "dtypes")
]
INTEGER_TESTS = str(Path(__file__).with_name("test_integers.py"))


def run_python(variant, *arguments):
    environment = {**os.environ, "CSM_ISA": variant}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("variant", [name for name in isa.AVAILABLE if name != isa.CHOSEN])
def test_every_variant_that_this_cpu_runs_passes_the_kernel_tests(variant):
    tests = [INTEGER_TESTS, *([] if variant.endswith("-dot") else KERNEL_TESTS)]
    done = run_python(variant, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests)
    assert done.returncode == 0, done.stdout


def test_a_variant_that_the_cpu_lacks_is_refused_by_name():
    assert "CSM_ISA is 'mmx'" in run_python("mmx", "-c", "import csm.native.core.isa").stderr
