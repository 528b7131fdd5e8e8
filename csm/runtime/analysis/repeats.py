"""Find the stretch that a program repeats, such as a transformer's layer, and make it a call.

Planning costs about as much as running such a model once. With the stretch planned only once for
all its repeats (see `lowering/templates.py`), a new input shape stays cheap.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from csm.dtypes import DType
from csm.ops.registry import find_op
from csm.ops.traits import Cost
from csm.runtime.ir.program import Operation, Program
from csm.runtime.ir.record import replace

_SHORTEST = 16
_FEWEST_SAVED = 32  # operations


def outline_repeats(program: Program) -> Program:
    products = sum(operation.op.cost is Cost.PRODUCT for operation in program.operations)
    if len(program.operations) < _SHORTEST + _FEWEST_SAVED or products < 3:
        return program  # layers of matrix products are the only ones that are worth looking for
    aside = _bystanders(program)
    varying = [operation for operation in program.operations if operation not in aside]
    start, end, period = _longest_repetition([_token(program, x) for x in varying])
    if not period:
        return program
    start += _best_cut(varying, start, end, period)
    stretches = [varying[at : at + period] for at in range(start, end - period + 1, period)]
    if len(stretches) < 2 or len({_wiring(stretch) for stretch in stretches}) > 1:
        return program
    first, last = map(program.operations.index, (stretches[0][0], stretches[-1][-1]))
    operations = [
        *program.operations[:first],
        *[operation for operation in program.operations[first:last] if operation in aside],
        *_as_calls(program, stretches),
        *program.operations[last + 1 :],
    ]
    return replace(program, operations=operations)


def _bystanders(program: Program) -> set[Operation]:
    """The operations on integer inputs alone, which stay outside the repeats.

    They make a mask, which all the layers use but only the first may compute.
    """
    of_integers = {x for x in program.arguments if program.dtypes[x].numpy.kind in "biu"}
    of_integers.update(x for x, value in program.known.items() if value.constant_key)
    operations = set()
    for operation in program.operations:
        if operation.op.is_pure and of_integers.issuperset(operation.inputs):
            of_integers.update(operation.outputs)
            operations.add(operation)
    return operations


def _token(program: Program, operation: Operation) -> Hashable:
    """Layers of images are fused with their neighbours, which a cut would prevent."""
    takes_handle = DType.resource in [program.dtypes[tensor] for tensor in operation.inputs]
    is_unique = takes_handle or operation.op.cost is Cost.CONVOLUTION
    return operation if is_unique else operation.signature


def _longest_repetition(tokens: Sequence[Hashable]) -> tuple[int, int, int]:
    """Its start, end and period, or zeros. The likely periods are the gaps between like tokens."""
    latest: dict[Hashable, int] = {}
    gaps: Counter[int] = Counter()
    numbers = np.empty(len(tokens), np.int64)
    for position, token in enumerate(tokens):
        previous = latest.get(token, position)
        numbers[position] = numbers[previous] if previous < position else position
        gaps[position - previous] += position - previous >= _SHORTEST
        latest[token] = position
    best = 0, 0, 0
    for period in (gap for gap, count in gaps.most_common()[:8] if count):
        breaks = np.flatnonzero(np.r_[True, numbers[period:] != numbers[:-period], True])
        widest = np.diff(breaks).argmax()
        start, end = int(breaks[widest]), int(breaks[widest + 1]) - 1 + period
        saved = end - start - period
        if saved >= max(period, _FEWEST_SAVED) and saved > best[1] - best[0] - best[2]:
            best = start, end, period
    return best


def _best_cut(operations: list[Operation], start: int, end: int, period: int) -> int:
    """Nothing is fused across the cut, so put it after what a product needs in memory anyway."""
    last_read = {x: n for n, operation in enumerate(operations) for x in operation.inputs}
    multiplied = {x for operation in operations if operation.is_heavy for x in operation.inputs}
    live: set[int] = set()
    costs = []
    for position in range(start, start + 2 * period):
        if position >= start + period:
            is_natural = not multiplied.isdisjoint(operations[position - 1].outputs)
            loses_a_repeat = position - start - period > (end - start) % period
            costs.append((len(live) + 2 * (not is_natural) + 2 * loses_a_repeat, loses_a_repeat))
        live.update(operations[position].outputs)
        live = {tensor for tensor in live if last_read.get(tensor, 0) > position}
    return costs.index(min(costs))


def _outside_inputs(stretch: list[Operation]) -> list[int]:
    made = set(_made(stretch))
    return list({x: None for operation in stretch for x in operation.inputs if x not in made})


def _made(stretch: list[Operation]) -> list[int]:
    return [tensor for operation in stretch for tensor in operation.outputs]


def _wiring(stretch: list[Operation]) -> Hashable:
    places = {x: place for place, x in enumerate([*_outside_inputs(stretch), *_made(stretch)])}
    return tuple([places[tensor] for operation in stretch for tensor in operation.inputs])


def _as_calls(program: Program, stretches: list[list[Operation]]) -> list[Operation]:
    """The first stretch is the body. Constants that all the stretches agree on move into it.

    A call's attributes give its own label for each of the body's.
    """
    inputs, made = [*map(_outside_inputs, stretches)], [*map(_made, stretches)]
    known, passed = {}, []
    for place, tensors in enumerate(zip(*inputs, strict=True)):
        keys = {program.known[x].constant_key if x in program.known else None for x in tensors}
        if len(keys) == 1 and None not in keys:
            known[tensors[0]] = program.known[tensors[0]]
        else:
            passed.append(place)
    returned: set[int] = set()
    for stretch, own in zip(stretches, made, strict=True):
        inside = Counter([tensor for operation in stretch for tensor in operation.inputs])
        returned.update(n for n, x in enumerate(own) if program.use_counts[x] > inside[x])
    arguments = [[tensors[place] for place in passed] for tensors in inputs]
    results = [[tensors[place] for place in sorted(returned)] for tensors in made]
    body = Program(arguments[0], stretches[0], results[0], program.dtypes, known)
    op, dtypes = find_op("PartitionedCall"), [program.dtypes[tensor] for tensor in results[0]]
    assert op
    calls = []
    for stretch, given, taken in zip(stretches, arguments, results, strict=True):
        labels = {x.label: own.label for x, own in zip(body.operations, stretch, strict=True)}
        calls.append(Operation(stretch[0].site, op, labels, given, taken, dtypes, [body]))
    return calls
