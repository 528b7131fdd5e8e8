"""Fold bias, batch norm, residual adds and clamps into the kernel that comes before them."""

import math
from collections.abc import Sequence

import numpy as np

from csm.dtypes import Array, DType
from csm.native.kernels.epilogue import CHANNEL_PADDING, MOST_STEPS, Epilogue
from csm.runtime.instructions import Finishing, Instruction, Layer, Map, Native, Term, Uses
from csm.runtime.parameters import Constant, Parameter, View
from csm.runtime.values import Value


def fuse_epilogues(instructions: list[Instruction]) -> list[Instruction]:
    """Each `Finishing` becomes a `Native`, in the place of the last map that it absorbed."""
    uses = Uses(instructions)
    replacements: dict[Instruction, Instruction | None] = {}
    for instruction in instructions:
        if type(instruction) is not Finishing:
            continue
        last: Instruction = instruction
        while (follower := _sole_follower(last, uses)) and follower not in replacements:
            if not _absorb(instruction, follower, last.outputs[0]):
                break
            replacements[last], last = None, follower
        replacements[last] = _finish(instruction, last.outputs[0])
    fused = [replacements.get(instruction, instruction) for instruction in instructions]
    return [instruction for instruction in fused if instruction]


def _sole_follower(instruction: Instruction, uses: Uses) -> Map | None:
    """The binary map that alone reads the output, all of it and in its own order."""
    output = instruction.outputs[0]
    if type(follower := uses.sole_reader(instruction)) is not Map or len(follower.inputs) != 2:
        return None
    first, second = follower.inputs
    seen = first if first.storage is output.storage else second
    return follower if seen.is_dense and seen.size == output.size else None


def _absorb(kernel: Finishing, follower: Map, result: Value) -> bool:
    first, second = follower.inputs
    comes_first = first.storage is result.storage
    other, function = second if comes_first else first, follower.function
    if function in ("maximum", "minimum"):
        bound = _constant_scalar(other)
        if bound is None or math.isnan(bound):
            return False
        limit = max if function == "maximum" else min
        kernel.lowest, kernel.highest = limit(kernel.lowest, bound), limit(kernel.highest, bound)
        return True
    if kernel.lowest > -math.inf or kernel.highest < math.inf or len(kernel.terms) == MOST_STEPS:
        return False
    is_term = function in ("add", "multiply") or (function == "subtract" and comes_first)
    if is_term and _is_per_channel(other, kernel.channels):
        kernel.terms.append((function, other))
        return True
    if function == "add" and other.is_dense and not kernel.residual:
        kernel.terms.append(("residual", other))
        kernel.residual = other
        return True
    return False


def _constant_scalar(value: Value) -> float | None:
    storage = value.storage
    is_scalar = type(storage) is Constant and storage.array.size == 1
    return float(storage.array.item()) if is_scalar else None  # type: ignore[union-attr]


def _is_per_channel(value: Value, channels: int) -> bool:
    return value.is_invariant and (
        (rows := value.reshaped((value.size // channels, channels))) is not None
        and (rows.dims[0] == 1 or rows.steps[0] == 0)
    )


def _finish(kernel: Finishing, output: Value) -> Native:
    # Operands have fixed places. One that the kernel will not touch repeats the first.
    source, weights, *others = kernel.inputs if kernel.inputs[1:] else kernel.inputs * 2
    terms = [term for term in kernel.terms if term[0] != "residual"]
    table, width = _channel_table(terms, kernel.channels) if terms else (source, 0)
    steps = tuple(["add" if function == "subtract" else function for function, _ in kernel.terms])
    epilogue = Epilogue(steps, width, kernel.lowest, kernel.highest)
    inputs = [source, weights, table, kernel.residual or source, *others]
    if kernel.line_weights is None:
        return Native(kernel.label, kernel.create(epilogue=epilogue), inputs, output)
    layer = Layer(kernel.label, kernel.create(epilogue=epilogue), inputs, output)
    layer.shape, layer.weights = kernel.outputs[0].dims, kernel.line_weights
    layer.other_inputs = [*kernel.inputs[1:], *filter(None, [kernel.residual])]
    return layer


def _channel_table(terms: Sequence[Term], channels: int) -> tuple[Value, int]:
    sources, places = [], []
    for _, value in terms:
        rows = value.reshaped((value.size // channels, channels))
        assert rows and isinstance(rows.storage, Parameter)
        sources.append(rows.storage)
        places.append((rows.steps[1], rows.offset))
    # Scalars fill a table of any width, so plans for other widths can share a roomy one.
    is_uniform = {step for step, _ in places} == {0}
    width = 1 << channels.bit_length() if is_uniform else channels
    views = tuple([View((width,), (step,), offset) for step, offset in places])
    recipe = tuple([function for function, _ in terms]), views
    table = sources[0].derive(_combine, recipe, *sources[1:])
    return Value(DType.float32, None, table), width


def _combine(recipe: tuple[tuple[str, ...], tuple[View, ...]], *arrays: Array) -> Array:
    rows = [
        -view.of(array) if function == "subtract" else view.of(array)
        for function, view, array in zip(*recipe, arrays, strict=True)
    ]
    return np.concatenate([*rows, np.zeros(CHANNEL_PADDING, np.float32)])
