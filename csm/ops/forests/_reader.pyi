from csm.ops.context import Context
from csm.ops.forests.parts import Feature, Output, Trees

def read_trees(
    shards: list[memoryview],
    count: int,
    features: list[Feature],
    output: Output,
    span: int,
    imputes: bool,
    context: Context,
) -> Trees: ...
