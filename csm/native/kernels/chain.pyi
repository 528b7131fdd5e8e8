from collections.abc import Sequence

from csm.native.core.kernel import Kernel
from csm.native.kernels.stages import Apply, Load

class Chain(Kernel):
    def __init__(
        self, *, stages: Sequence[Load | Apply], output: Load, rows: int, length: int, threads: int
    ) -> None: ...
