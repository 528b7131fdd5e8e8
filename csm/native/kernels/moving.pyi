from csm.native.core.kernel import Kernel

class Transpose(Kernel):
    def __init__(
        self, *, shape: tuple[int, ...], strides: tuple[int, ...], axis: int, threads: int
    ) -> None: ...

class Indexed(Kernel):
    count: int
    row_bytes: int
    outer: int
    def __init__(
        self,
        *,
        count: int,
        limit: int,
        row_bytes: int,
        index_size: int,
        outer: int = 1,
        threads: int = 1,
    ) -> None: ...

class GatherRows(Indexed): ...
class PutRows(Indexed): ...
