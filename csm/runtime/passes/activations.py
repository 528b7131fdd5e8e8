"""Find GELU and SiLU among the maps that spell them out, and make each one map.

Libraries write the factors and terms in many orders, so they are compared once multiplied out.
"""

import math
from collections.abc import Iterator

from csm.dtypes import DType
from csm.runtime.ir.instructions import Instruction, Map
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.ir.values import Buffer, Value
from csm.runtime.passes import dead_code
from csm.runtime.passes.target import Target

# The coefficient of x^i y^j, by (i, j).
_Polynomial = dict[tuple[int, int], float]
_X, _Y = (1, 0), (0, 1)
_CUBIC = {_X: math.sqrt(2 / math.pi), (3, 0): 0.044715 * math.sqrt(2 / math.pi)}
# For y = function(argument): the argument, the polynomial that follows, and what that is.
_FORMS: dict[str, tuple[_Polynomial, _Polynomial, str]] = {
    "erf": ({_X: math.sqrt(0.5)}, {_X: 0.5, (1, 1): 0.5}, "gelu"),
    "erfc": ({_X: -math.sqrt(0.5)}, {(1, 1): 0.5}, "gelu"),
    "tanh": (_CUBIC, {_X: 0.5, (1, 1): 0.5}, "gelu_by_tanh"),
    "sigmoid": ({_X: 1}, {(1, 1): 1}, "silu"),
}
_ARITHMETIC = "add", "subtract", "multiply", "divide", "negate"
# No spelling has more maps than this on either side of its function.
_DEEPEST = 6


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    cores = [x for x in instructions if type(x) is Map and x.function in _FORMS]
    if not cores:
        return instructions
    uses = Uses(instructions)
    replacements = dict(filter(None, [_around(core, uses) for core in cores]))
    return dead_code.run([replacements.get(each, each) for each in instructions], target)


def _around(core: Map, uses: Uses) -> tuple[Instruction, Map] | None:
    """The last map of the activation that `core` is in, and what replaces it."""
    argument, formula, name = _FORMS[core.function]
    if core.outputs[0].dtype is not DType.float32:
        return None
    for x in _sources(core.inputs[0], uses):
        if _agree(_expand(core.inputs[0], [(x, _X)], uses), argument):
            unknowns, last = [(x, _X), (core.outputs[0], _Y)], uses.sole_reader(core)
            for _ in range(_DEEPEST):
                if not isinstance(last, Map):
                    break
                if _agree(_expand(last.outputs[0], unknowns, uses), formula):
                    return last, Map(last.label, [x], last.outputs, name)
                last = uses.sole_reader(last)
    return None


def _sources(value: Value, uses: Uses) -> Iterator[Value]:
    """It, and what arithmetic made it from, nearest first."""
    for _ in range(_DEEPEST + 1):
        yield value
        writer = _arithmetic_behind(value, uses)
        varying = [x for x in writer.inputs if x.number is None] if writer else []
        if not varying:
            return
        value = varying[0]


def _arithmetic_behind(value: Value, uses: Uses) -> Map | None:
    writer = uses.writers.get(storage := value.storage)
    is_settled = type(storage) is Buffer and not storage.pinned
    if not (is_settled and isinstance(writer, Map) and writer.function in _ARITHMETIC):
        return None
    return writer if is_all_of(value, writer.outputs[0]) else None


def _expand(
    value: Value, unknowns: list[tuple[Value, tuple[int, int]]], uses: Uses, depth: int = _DEEPEST
) -> _Polynomial | None:
    for x, powers in unknowns:
        if (value.storage, value.offset, value.walk) == (x.storage, x.offset, x.walk):
            return {powers: 1}
    if (number := value.number) is not None:
        return {(0, 0): number}
    if not (depth and (writer := _arithmetic_behind(value, uses))):
        return None
    operands = []
    for x in writer.inputs:
        if (operand := _expand(x, unknowns, uses, depth - 1)) is None:
            return None
        operands.append(operand)
    return _combined(writer.function, operands[0], operands[-1])


def _combined(function: str, left: _Polynomial, right: _Polynomial) -> _Polynomial | None:
    if function == "divide":
        is_number = list(right) == [(0, 0)] and right[0, 0]
        return {powers: a / right[0, 0] for powers, a in left.items()} if is_number else None
    if function == "multiply":
        terms = [
            ((i + k, j + n), a * b) for (i, j), a in left.items() for (k, n), b in right.items()
        ]
    else:
        terms = [(powers, b if function == "add" else -b) for powers, b in right.items()]
        terms += left.items() if function != "negate" else []
    total: _Polynomial = {}
    for powers, coefficient in terms:
        total[powers] = total.get(powers, 0) + coefficient
    return total


def _agree(found: _Polynomial | None, wanted: _Polynomial) -> bool:
    """To within the rounding of a few constants."""
    if found is None or found.keys() != wanted.keys():
        return False
    return all(math.isclose(found[powers], a, rel_tol=3e-7) for powers, a in wanted.items())
