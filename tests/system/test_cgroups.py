"""The default memory limit. tests/native/test_cpus.py has the CPU quota."""

import pytest

import csm
from csm.process import limits
from csm.system.cgroups import usable_memory
from tests.saved_model.helpers import refused

V1, UNLIMITED = "memory.limit_in_bytes", 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": 5000}, 5000),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/a/b", {"a/memory.max": 3000, "a/b/memory.max": "max"}, 3000),
        ("0::/a/b", {"a/memory.max": 3000, "a/b/memory.max": 2000, "b/memory.max": 1}, 2000),
        ("4:memory:/a\n0::/", {f"memory/{V1}": UNLIMITED, f"memory/a/{V1}": 4000}, 4000),
        ("4:memory:/", {f"memory/{V1}": UNLIMITED}, None),
        ("4:cpu:/a\n3:memory:/", {f"memory/a/{V1}": 1}, None),
        ("4:memory:/docker/id", {f"memory/{V1}": 6000}, 6000),
        ("4:memory:/docker/id/job", {f"memory/{V1}": 6000, f"memory/job/{V1}": 1000}, 1000),
        ("4:memory:/pod/id", {"memory/memory.stat": "rss 1\nhierarchical_memory_limit 700"}, 700),
    ],
)
def test_the_tightest_limit_holds(tmp_path, membership, files, expected):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    machine = usable_memory(tmp_path, tmp_path / "absent")
    assert usable_memory(tmp_path, tmp_path / "membership") == (expected or machine)


def test_loading_is_held_to_it_by_default(models, monkeypatch):
    assert usable_memory() == limits.USABLE_MEMORY
    monkeypatch.setattr(limits, "USABLE_MEMORY", 1000)
    with refused("RESOURCE_EXHAUSTED", "the limit is 1000"):
        csm.load(models / "counter")
