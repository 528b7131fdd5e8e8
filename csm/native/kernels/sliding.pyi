from typing import Literal

from csm.native.core.kernel import Kernel
from csm.native.kernels.epilogue import Epilogue
from csm.native.kernels.geometry import Geometry

class Sliding(Kernel):
    def __init__(
        self,
        kind: Literal["weighted", "average", "largest"],
        image_shape: tuple[int, ...],
        window: Geometry,
        epilogue: Epilogue,
        threads: int,
        pads_with_zeros: bool = False,
        dtype: str = ...,
    ) -> None: ...
