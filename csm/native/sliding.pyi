from typing import Literal

from csm.native.finish import Finish
from csm.native.geometry import Geometry
from csm.native.kernel import Kernel

class Sliding(Kernel):
    def __init__(
        self,
        *,
        kind: Literal["weighted", "average", "largest"],
        image_shape: tuple[int, ...],
        window: Geometry,
        finish: Finish,
        threads: int,
        pads_with_zeros: bool = False,
    ) -> None: ...
