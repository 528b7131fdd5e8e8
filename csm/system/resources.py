"""How many threads this process can really run at once, and how much memory it has used."""

import math
import os
import sys
from pathlib import Path

from csm.system.cgroups import MEMBERSHIP, ROOT, cpu_quotas

_STATUS = Path("/proc/self/status")


def schedulable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cpus or 1


def usable_cpus(cgroups: Path = ROOT, membership: Path = MEMBERSHIP) -> int:
    """The CPUs of the affinity mask, or fewer if a cgroup's quota pays for fewer."""
    return max(1, min([schedulable_cpus(), *map(math.ceil, cpu_quotas(cgroups, membership))]))


def peak_memory() -> int:
    """In bytes."""
    if _STATUS.exists():  # Linux's getrusage also counts the process that started this one
        return 1024 * int(_STATUS.read_bytes().partition(b"VmHWM:")[2].split()[0])
    from resource import RUSAGE_SELF, getrusage

    return getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
