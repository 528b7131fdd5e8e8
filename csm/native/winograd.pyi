from csm.dtypes import Array
from csm.native.finish import Finish
from csm.native.geometry import Geometry
from csm.native.kernel import Kernel, Pool

def transform_filter(weights: Array, pool: Pool) -> Array: ...

class Winograd(Kernel):
    def __init__(
        self,
        *,
        image_shape: tuple[int, ...],
        window: Geometry,
        filters: int,
        finish: Finish,
        threads: int,
    ) -> None: ...
