from collections.abc import Sequence

from csm.native.core.kernel import Kernel

MOST_LAYERS: int

class Bands(Kernel):
    def __init__(self, *, layers: Sequence[tuple[Kernel, tuple[int, ...]]], tasks: int) -> None: ...
