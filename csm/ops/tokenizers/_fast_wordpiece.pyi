from typing import final

from csm.dtypes import Array
from csm.ops.text._characters import CharacterTable
from csm.ops.tokenizers._flat import FlatTable

@final
class FastWordpiece:
    def __new__(cls, model: FlatTable, kinds: CharacterTable) -> FastWordpiece: ...
    def cut(self, strings: Array) -> tuple[Array, Array, Array, Array, Array]: ...
    def vocabulary(self, ids: Array) -> tuple[list[bytes], list[int], bytes]: ...
