"""Steps outside the network, by kind.

A workload takes a scale (1 is small, and `LARGE` is as much as a model meets) and gives a function
of a `Graph` and its inputs, then arrays for those inputs.
"""

from . import media, numeric, strings

LARGE = 1000
WORKLOADS = {**numeric.WORKLOADS, **media.WORKLOADS, **strings.WORKLOADS}
