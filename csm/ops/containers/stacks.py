"""The stacks on which a TF1 loop keeps values for its gradient."""

from dataclasses import dataclass, field

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.traits import Effect


@dataclass(eq=False)
class Stack:
    """Each execution makes its own, which is freed with its last handle."""

    dtype: DType
    capacity: int
    items: list[Array] = field(default_factory=list)
    is_closed: bool = False


def _open_stack(handle: object, dtype: DType) -> Stack:
    stack = expect(handle, Stack)
    if stack.is_closed:
        raise invalid("the stack has been closed")
    if stack.dtype != dtype:
        raise invalid(f"the stack holds {stack.dtype}, not {dtype}")
    return stack


@op(
    "StackV2(max_size: int32) -> handle: resource",
    shape=scalar,
    effect=Effect.ACTS,
    ignores={"stack_name": ""},
)
def new_stack(max_size: Array, *, elem_type: DType) -> Stack:
    return Stack(elem_type, scalar_of(max_size, "max_size"))


@op(
    "StackPushV2(handle: resource, elem: T) -> output: T",
    shape=lambda _, item: item.shape,
    effect=Effect.ACTS,
    ignores={"swap_memory": False},
)
def push(handle: object, item: Array, *, T: DType) -> Array:
    stack = _open_stack(handle, T)
    if len(stack.items) == stack.capacity:
        raise invalid(f"the stack is full: it holds at most {stack.capacity} items")
    stack.items.append(item)
    return item


@op("StackPopV2(handle: resource) -> elem: elem_type", effect=Effect.ACTS)
def pop(handle: object, *, elem_type: DType) -> Array:
    stack = _open_stack(handle, elem_type)
    if not stack.items:
        raise invalid("cannot pop from an empty stack")
    return stack.items.pop()


@op("StackCloseV2(handle: resource)", effect=Effect.ACTS)
def close(handle: object) -> None:
    stack = expect(handle, Stack)
    stack.items.clear()
    stack.is_closed = True
