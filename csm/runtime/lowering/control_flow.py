"""Branches and loops, as jumps within one plan."""

from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from functools import reduce

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.native.kernels.stages import MAX_RANK
from csm.ops.context import Context
from csm.ops.traits import Role
from csm.runtime.ir.builder import NotNative
from csm.runtime.ir.instructions import Instruction, Jump, Label, Routine, hand_over
from csm.runtime.ir.program import Operation
from csm.runtime.ir.values import ListValue, Slot, Value
from csm.runtime.lowering.builder import Inline, PlanBuilder

# Copying this many elements on every pass costs about as much as handing an array on.
_LARGE = 4096


def lower_branches(
    builder: PlanBuilder, inline: Inline, operation: Operation, inputs: list[Value]
) -> list[Value]:
    selector, *arguments = inputs
    branches, is_if = operation.bodies, operation.op.role is Role.IF
    if selector.value is not None and selector.shape == ():
        index = (0 if selector.value.item() else 1) if is_if else int(selector.value)
        return inline(branches[index if 0 <= index < len(branches) else -1], arguments, set())

    conditions = [_truth(builder, selector)] if is_if else _cases(builder, selector, len(branches))
    blocks: list[list[Instruction]] = [[] for _ in branches]
    alternatives = []
    for branch, block in zip(branches, blocks, strict=True):
        with builder.emitting_to(block):
            alternatives.append(inline(branch, arguments, set()))
    merged = [
        values[0]
        if len(set(values)) == 1
        else _holder(builder, values, arguments, keep_lists=False)
        for values in zip(*alternatives, strict=True)
    ]
    outer, end = builder.instructions, _label()
    for index, (block, results) in enumerate(zip(blocks, alternatives, strict=True)):
        otherwise = _label()
        outer += [Jump(operation.label, [x], [], otherwise) for x in conditions[index : index + 1]]
        outer += block
        _assign(builder, merged, results)
        outer += [Jump(operation.label, [], [], end), otherwise]
    outer.append(end)
    return merged


def lower_loop(
    builder: PlanBuilder, inline: Inline, loop: Operation, entry: list[Value], spent: Set[int]
) -> list[Value]:
    """Assume that the body keeps every shape, and relax that until it is true.

    Nothing else will look at the inputs in the places `spent` again.
    """
    condition, body = loop.bodies
    varying = {index for index in range(len(entry)) if not body.passes_through(index)}
    entry = [x.holding(x.stack) if isinstance(x, ListValue) else x for x in entry]
    state = [
        _first_state(builder, x, index in spent) if index in varying else _laid_out(builder, x)
        for index, x in enumerate(entry)
    ]
    outer = builder.instructions
    while True:
        top, end = _label(), _label()
        block: list[Instruction] = [top]
        with builder.emitting_to(block):
            (verdict,) = inline(condition, state, set())
            builder.label = loop.label
            block.append(Jump(loop.label, [_truth(builder, verdict)], [], end))
            results = inline(body, state, varying)
        relaxed = [
            _relax(builder, old, new, state) if index in varying else _export_once(builder, old)
            for index, (old, new) in enumerate(zip(state, results, strict=True))
        ]
        if relaxed == state:
            break
        state = relaxed
    _assign(builder, [state[index] for index in varying], [entry[index] for index in varying])
    outer += block
    _assign(builder, state, results)
    outer += [Jump(loop.label, [], [], top), end]
    return state


def _label() -> Label:
    return Label("", [], [])


def _first_state(builder: PlanBuilder, entry: Value, is_spent: bool) -> Value:
    """An inner loop goes on writing the list of an outer one where that lies."""
    if isinstance(entry, ListValue) and is_spent and entry.stack:
        return entry
    return _holder(builder, [entry])


def _laid_out(builder: PlanBuilder, invariant: Value) -> Value:
    """A large view is copied before the loop, or a step that takes a row would copy it all."""
    if invariant.size >= _LARGE and not (invariant.is_derivable and 0 not in invariant.walk[1]):
        with suppress(NotNative):
            return builder.dense(invariant)
    return invariant


def _export_once(builder: PlanBuilder, value: Value) -> Value:
    """A list that Python code reads is converted before the loop, not on every pass."""
    return builder.export(value) if isinstance(value, ListValue) and value.was_exported else value


def _relax(builder: PlanBuilder, state: Value, result: Value, whole_state: list[Value]) -> Value:
    others = [x for x in whole_state if x is not state]
    holder = _holder(
        builder, [state, result], [*others, result] if type(result.storage) is Slot else others
    )
    return state if _form(holder) == _form(state) else holder


def _form(value: Value) -> object:
    if isinstance(value, ListValue):
        return "list", value.stack and value.stack.shape
    return type(value.storage), value.shape


def _holder(
    builder: PlanBuilder,
    values: Sequence[Value],
    ready: Sequence[Value] = (),
    keep_lists: bool = True,
) -> Value:
    """Fresh storage that can take any one of `values`.

    Those that are `ready` took no work to make, so if they are large they are not to be copied.
    """
    first = values[0]
    lists = [x for x in values if isinstance(x, ListValue) and not x.was_exported]
    try:
        if keep_lists and len(lists) == len(values):
            forms = [(x.element_dtype, x.declared, x.length) for x in lists]
            shapes = [x.stack.dims for x in lists if x.stack]
            if all(x == alike[0] for alike in (forms, shapes) for x in alike):
                stack = builder.buffer(lists[0].element_dtype, shapes[0], True) if shapes else None
                return lists[0].holding(stack)
        is_uniform = all(x.is_native and x.shape == first.shape for x in values)
        is_handed_on = first.size >= _LARGE and any(x in ready for x in values)
        if (
            is_uniform
            and not is_handed_on
            and builder.settings.optimize
            and len(first.dims) <= MAX_RANK
        ):
            return builder.buffer(first.dtype, first.dims, pinned=True)
    except NotNative:
        pass
    return Value(first.dtype, reduce(_cover, [x.shape for x in values]), Slot())


def _cover(first: Shape, second: Shape) -> Shape:
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def _assign(builder: PlanBuilder, targets: Sequence[Value], sources: Sequence[Value]) -> None:
    """All at once: no source sees another's assignment."""
    writes, moves = [], []
    for target, source in zip(targets, sources, strict=True):
        if target is source:
            continue
        if isinstance(target, ListValue):
            assert isinstance(source, ListValue)
            if target.stack and target.stack is not source.stack:
                writes.append((target.stack, source.stack or builder.scalar(0, target.stack.dtype)))
        elif type(target.storage) is Slot:
            moves.append((target, source))
        else:
            writes.append((target, source))
    overwritten = {target.storage for target, _ in writes + moves}
    writes = [(to, builder.copy(x) if x.storage in overwritten else x) for to, x in writes]
    if moves:
        slots, arrays = map(list, zip(*moves, strict=True))
        reason = "it hands on what is large, is not numbers, or may change its shape"
        builder.host(Routine(builder.label, arrays, slots, reason, hand_over))
    for target, source in writes:
        builder.write(target, source, barrier=True)


def _truth(builder: PlanBuilder, value: Value) -> Value:
    if value.dtype is DType.bool and value.shape == ():
        return value
    return _decide(builder, value, 1, _is_true)[0]


def _cases(builder: PlanBuilder, index: Value, count: int) -> list[Value]:
    """Whether to take each branch but the last, which takes every other index."""
    if index.shape == () and builder.settings.optimize:
        numbers = [builder.scalar(number, DType.int32) for number in range(count - 1)]
        return [builder.map("equal", index, number, dtype=DType.bool) for number in numbers]
    return _decide(builder, index, count - 1, _is_each_case)


def _decide(
    builder: PlanBuilder, selector: Value, count: int, function: Callable[..., list[Array]]
) -> list[Value]:
    verdicts = [Value(DType.bool, (), Slot()) for _ in range(count)]
    reason = "its selector is not known to be a plain scalar"
    return builder.host(Routine(builder.label, [selector], verdicts, reason, function, (count,)))


def _is_true(count: int, context: Context, tensors: list[Array]) -> list[Array]:
    """A scalar is true unless it is zero or empty text. Any other tensor is, unless it is empty."""
    return [np.array(bool(x.size if x.ndim else x.item())) for x in tensors]


def _is_each_case(count: int, context: Context, tensors: list[Array]) -> list[Array]:
    if tensors[0].ndim:
        raise invalid(f"the branch index has shape {list(tensors[0].shape)}, not a scalar's")
    return [np.array(tensors[0] == number) for number in range(count)]
