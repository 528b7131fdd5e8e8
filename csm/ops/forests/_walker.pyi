from typing import final

from csm.dtypes import Array
from csm.ops.context import Context
from csm.ops.forests._sweeper import Sweeper
from csm.ops.forests.parts import Feature, Scores, Trees

@final
class Walker:
    def __init__(
        self,
        features: list[Feature],
        trees: Trees,
        scores: Scores,
        sweeper: Sweeper | None,
        rounds_booleans: bool,
    ) -> None: ...
    def predict(self, rows: int, inputs: tuple[Array, ...], context: Context) -> Array: ...
    def find_leaves(self, rows: int, inputs: tuple[Array, ...], context: Context) -> Array: ...
