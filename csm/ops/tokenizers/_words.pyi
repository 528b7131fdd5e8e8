from csm.dtypes import Array
from csm.ops.text._batches import Tokens
from csm.ops.text._characters import CharacterTable
from csm.ops.tokenizers._flat import FlatTable

def split_at_spaces(strings: Array, bitmap: bytes) -> Tokens: ...
def split_by_labels(
    strings: Array,
    labels: bytes,
    label_splits: Array,
    kinds: CharacterTable,
    splits_at_spaces: bool,
) -> tuple[bytes, Tokens]: ...
def find_phrases(
    strings: Array, model: FlatTable, field: int, percent: int, seed: int
) -> Tokens: ...
