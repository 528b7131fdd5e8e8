"""The limits that a container, or any other cgroup of either version, sets on this process."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cpu_quotas(root: Path, membership: Path) -> Iterator[float]:
    """In CPUs, for each cgroup that holds this process and has one."""
    for folder, version in _groups("cpu", root, membership):
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if version == 1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # no such file, or "max" for no limit
            quota, period = b" ".join((folder / file).read_bytes() for file in files).split()
            if int(quota) > 0:
                yield int(quota) / int(period)


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def usable_memory(root: Path = ROOT, membership: Path = MEMBERSHIP) -> int:
    """The machine's memory in bytes, or less if a cgroup allows less."""
    limits = [machine_memory()]
    for folder, version in _groups("memory", root, membership):
        file = "memory.limit_in_bytes" if version == 1 else "memory.max"
        with suppress(OSError, ValueError):
            limits.append(int((folder / file).read_bytes()))
        if version == 1 and folder.parent == root:
            # This covers the groups above a container's own, which it cannot see.
            with suppress(OSError, ValueError):
                words = (folder / "memory.stat").read_bytes().split()
                limits.append(int(words[words.index(b"hierarchical_memory_limit") + 1]))
    return min(limit for limit in limits if limit > 0)


def _groups(controller: str, root: Path, membership: Path) -> Iterator[tuple[Path, int]]:
    """The folder and version of this process's cgroup, and of each one above it."""
    lines = membership.read_bytes().splitlines() if os.access(membership, os.R_OK) else []
    for line in map(os.fsdecode, lines):
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        top, parts = root / controllers, [part for part in name.split("/") if part.strip(".")]
        # A container may have its own group mounted as the top, and still be told its full name.
        while parts and not os.access(top.joinpath(*parts), os.F_OK):
            del parts[0]
        for depth in range(len(parts) + 1):
            yield top.joinpath(*parts[:depth]), 1 if controllers else 2
