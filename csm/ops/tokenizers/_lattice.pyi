from typing import SupportsFloat, final

from csm.dtypes import Array
from csm.ops.text._batches import Tokens

@final
class Lattice:
    def __new__(
        cls,
        pieces: Array,
        usable_ids: Array,
        scores: Array,
        unknown_id: int,
        unknown_score: SupportsFloat,
        byte_ids: Array,
    ) -> Lattice: ...
    def search(self, normalized: Array) -> Tokens: ...
    def spell(self, tokens: Tokens) -> Array: ...
