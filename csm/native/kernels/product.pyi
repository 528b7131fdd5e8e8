from collections.abc import Sequence

from csm.native.core.kernel import Kernel
from csm.native.kernels.epilogue import Epilogue

class Product(Kernel):
    def __init__(
        self,
        *,
        rows: int,
        depth: int,
        columns: int,
        left_stride: int,
        right_strides: tuple[int, int] | None,
        batch: Sequence[tuple[int, int, int]],
        epilogue: Epilogue,
        threads: int,
        dtype: str = ...,
    ) -> None: ...
