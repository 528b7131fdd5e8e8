from csm.dtypes import Array
from csm.ops.context import Context
from csm.ops.parsing.descriptors import Field

def decode_fields(
    records: Array, fields: list[Field], context: Context
) -> tuple[Array, list[Array]]: ...
def encode_fields(
    sizes: Array, fields: list[Field], values: list[Array], context: Context
) -> Array: ...
