"""How many threads this process can really run at once."""

import math
import os
from pathlib import Path

from csm.process.cgroups import MEMBERSHIP, ROOT, cpu_quotas


def usable_cpus(cgroups: Path = ROOT, membership: Path = MEMBERSHIP) -> int:
    """The CPUs of the affinity mask, or fewer if a cgroup's quota pays for fewer."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([cpus or 1, *map(math.ceil, cpu_quotas(cgroups, membership))]))
