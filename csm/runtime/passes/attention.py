"""Join a product, a chain over its rows and a product of those, so that the scores are never whole.

Scaling, masks, biases and the softmax are all in the chain, however a graph spells them.
"""

from typing import TypeGuard

from csm.dtypes import DType
from csm.runtime.ir.instructions import Attention, Chain, Instruction, MatMul
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.ir.values import Buffer, Value
from csm.runtime.passes.target import Target

# With those of the two products, these stay within a kernel's operands.
_MOST_CHAIN_INPUTS = 64


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    """Attention takes the place of its second product."""
    uses = Uses(instructions)
    replacements: dict[Instruction, Instruction | None] = {}
    for scoring in instructions:
        if scoring not in replacements and (layers := _layers_from(scoring, uses)):
            inner = {layer.outputs[0].storage for layer in layers}
            inputs = [x for layer in layers for x in layer.inputs if x.storage not in inner]
            mixing, (output,) = layers[-1], layers[-1].outputs
            copy = uses.sole_reader(mixing)
            if isinstance(copy, Chain) and (moved := _as_copied(mixing, copy)):
                output, replacements[copy] = moved, None
            replacements |= dict.fromkeys(layers)
            replacements[mixing] = Attention(scoring.label, inputs, [output], layers)
    return [kept for each in instructions if (kept := replacements.get(each, each))]


def _layers_from(scoring: Instruction, uses: Uses) -> tuple[MatMul, Chain, MatMul] | None:
    if not _is_of_activations(scoring):
        return None
    readers = set(uses.readers.get((scores := scoring.outputs[0]).storage, ()))
    if len(readers) != 1 or not isinstance(weighing := readers.pop(), Chain):
        return None
    if not _is_of_activations(mixing := uses.sole_reader(weighing)):
        return None
    (weights,), rows, keys = weighing.outputs, scoring.inputs[0].dims[-2], scores.dims[-1]
    is_attention = (
        uses.share_block(scoring, mixing)
        and len(weighing.inputs) <= _MOST_CHAIN_INPUTS
        and weighing.length in (1, keys)
        and weighing.rows * weighing.length == weights.size == scores.size
        and all(is_all_of(x, scores) for x in weighing.inputs if x.storage is scores.storage)
        and _is_written_once(weights)
        and is_all_of(mixing.inputs[0], weights)
        and mixing.inputs[0].dims[-2:] == (rows, keys)
    )
    return (scoring, weighing, mixing) if is_attention else None


def _is_of_activations(each: Instruction | None) -> TypeGuard[MatMul]:
    """Weights are better packed once, and met by many rows."""
    return (
        isinstance(each, MatMul)
        and each.outputs[0].dtype is DType.float32
        and not each.inputs[1].is_invariant
    )


def _is_written_once(x: Value) -> bool:
    return x.is_dense and type(x.storage) is Buffer and not x.storage.pinned


def _as_copied(mixing: MatMul, copy: Chain) -> Value | None:
    """Where the product's result ends up, if `copy` only changes the order of its rows."""
    (result,), seen, (copied,) = mixing.outputs, copy.inputs[0], copy.outputs
    is_copy = len(copy.stages) == 1 and _is_written_once(copied) and seen.dims == copied.dims
    if not is_copy or seen.size != result.size or seen.offset or "residual" in mixing.epilogue:
        return None
    # By stride first, since two sizes may be equal by chance.
    seen_axes = [*zip(seen.strides, seen.dims, strict=True)]
    strides = []
    for axis in zip(result.strides, result.dims, strict=True):
        if axis[1] > 1 and axis not in seen_axes:
            return None
        strides.append(copied.strides[seen_axes.index(axis)] if axis[1] > 1 else 1)
    has_same_rows = result.dims[-2] == mixing.inputs[0].dims[-2]
    return copied.view(result.dims, strides) if has_same_rows and strides[-1] == 1 else None
