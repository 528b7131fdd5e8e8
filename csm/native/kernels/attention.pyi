from collections.abc import Sequence

from csm.native.core.kernel import Kernel

class Attention(Kernel):
    def __init__(
        self,
        *,
        scoring: Kernel,
        weighing: Kernel,
        mixing: Kernel,
        scored: Sequence[bool],
        batch: tuple[tuple[int, ...], tuple[int, ...]],
        out_stride: int,
        threads: int,
    ) -> None: ...
