from typing import final

from csm.dtypes import Array
from csm.ops.tokenizers._flat import FlatTable

@final
class Unigram:
    def __new__(cls, model: FlatTable) -> Unigram: ...
    def encode(
        self, strings: Array, add_bos: bool, add_eos: bool, reverse: bool
    ) -> tuple[Array, Array]: ...
