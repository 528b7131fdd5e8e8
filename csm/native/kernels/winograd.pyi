from csm.dtypes import Array
from csm.native.core.kernel import Kernel, Pool
from csm.native.kernels.epilogue import Epilogue
from csm.native.kernels.geometry import Geometry

def transform_filter(weights: Array, pool: Pool) -> Array: ...

class Winograd(Kernel):
    def __init__(
        self,
        image_shape: tuple[int, ...],
        window: Geometry,
        filters: int,
        epilogue: Epilogue,
        threads: int,
    ) -> None: ...
