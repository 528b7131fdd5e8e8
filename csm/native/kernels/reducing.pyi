from csm.native.core.kernel import Kernel
from csm.native.kernels.moving import GatherRows

class Reduction(Kernel):
    def __init__(
        self, *, function: str, outer: int, length: int, inner: int, threads: int, dtype: str = ...
    ) -> None: ...

class GatheredReduction(Reduction):
    def __init__(self, *, gather: GatherRows, function: str, length: int, threads: int) -> None: ...
