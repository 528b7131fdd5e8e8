from csm.native.core.kernel import Kernel
from csm.native.kernels.epilogue import Epilogue
from csm.native.kernels.geometry import Geometry

class Convolution(Kernel):
    def __init__(
        self,
        image_shape: tuple[int, ...],
        window: Geometry,
        filters: int,
        epilogue: Epilogue,
        threads: int,
        groups: int,
        packed: bool,
        dtype: str = ...,
    ) -> None: ...
