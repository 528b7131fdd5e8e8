from csm.dtypes import Array
from csm.ops.tokenizers._flat import FlatTable

def replace_characters(
    strings: Array, model: FlatTable, with_sources: bool
) -> tuple[Array, Array]: ...
