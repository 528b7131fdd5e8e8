"""Which ops have an order that matters. An op that csm does not know might do anything."""

from functools import lru_cache

from csm.ops.registry import control_ops, find_op
from csm.ops.traits import Role

# They start from nothing, and give the same whenever they run.
SOURCES = frozenset({"Const", "Placeholder", "PlaceholderV2", "VarHandleOp", "_Arg"})
CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
CONTROL_FLOW = control_ops(Role.IF, Role.WHILE, Role.CASE)
_READERS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"})


@lru_cache(maxsize=4096)
def uses_state(op_name: str) -> bool:
    if op_name in SOURCES:
        return False
    op = find_op(op_name)
    return op is None or not op.is_pure


def has_own_effect(op_name: str) -> bool:
    """Whether the op itself, apart from any function that it runs, does more than read."""
    return op_name not in _READERS | CALLS | CONTROL_FLOW and uses_state(op_name)
