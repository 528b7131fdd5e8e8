from csm.dtypes import Array
from csm.ops.context import Context

def pick_classes(context: Context | None, logits: Array, fractions: Array) -> Array: ...
