from pathlib import Path

import pytest

from tests.c_api.conftest import compile_c, run


@pytest.mark.parametrize("features", ["_GNU_SOURCE", "_DEFAULT_SOURCE"])
def test_both_kinds_of_gate(tmp_path, features):
    """Without GNU's extensions, it is the one that macOS gets."""
    source = Path(__file__).with_name("gate.c")
    run(compile_c(source, tmp_path / "gate", f"-D{features}", "-pthread"))
