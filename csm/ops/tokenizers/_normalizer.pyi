from typing import final

from csm.dtypes import Array
from csm.ops.text._characters import CharacterTable

def record(
    opens: bool, closes: bool, parts: list[tuple[int, int]] | None, pairs: dict[int, int]
) -> tuple[int, ...]: ...

@final
class Normalizer:
    def __new__(cls, table: CharacterTable, composes: bool, folds: bool) -> Normalizer: ...
    def apply(self, strings: Array, with_sources: bool) -> tuple[Array, Array]: ...
