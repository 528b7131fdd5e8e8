from typing import final

from csm.dtypes import Array
from csm.ops.tokenizers._vocabulary import Vocabulary

@final
class Wordpiece:
    def __new__(
        cls, vocabulary: Vocabulary, prefix: bytes, most_characters: int, splits_unknown: bool
    ) -> Wordpiece: ...
    def cut(
        self, words: Array, most_bytes: int, unknown: bytes | None
    ) -> tuple[Array, Array, Array, Array, Array]: ...
