"""Join layers whose intermediate images would spill the cache, as an inverted residual's do."""

from csm.dtypes import DType
from csm.native.kernels.bands import MOST_LAYERS
from csm.runtime.ir.instructions import (
    Accumulation,
    Bands,
    Convolution,
    Depthwise,
    Instruction,
    MatMul,
    Pooling,
)
from csm.runtime.ir.uses import Uses, is_all_of
from csm.runtime.passes.kernels import uses_integers
from csm.runtime.passes.kernels.products import is_packed
from csm.runtime.passes.kernels.windows import suits_winograd
from csm.runtime.passes.target import Target

# In floats. A smaller image stays in the cache anyway, and larger weights would not stay there.
_SMALLEST_IMAGE = 64 * 1024
_LARGEST_WEIGHTS = 64 * 1024
# Threads repeat the lines at the edges of their shares, which must be a small part of their work.
_FEWEST_LINES_PER_THREAD = 7
_NARROWEST = 12
_TALLEST = 2048
_SLIDING = (Depthwise, Pooling)


def run(instructions: list[Instruction], target: Target) -> list[Instruction]:
    uses, runs = Uses(instructions), [instructions[:1]]
    for each in instructions[1:]:
        if len(runs[-1]) < MOST_LAYERS and _follows(runs[-1][-1], each, uses, target):
            runs[-1].append(each)
        else:
            runs.append([each])
    return [each for run in runs for each in _joined(run)]


def _follows(before: Instruction, after: Instruction, uses: Uses, target: Target) -> bool:
    """Whether `after` alone reads the image that `before` makes, line by line."""
    if not (_is_layer(before, target) and _is_layer(after, target)) or type(after) is Convolution:
        return False
    (image,), source, shape = before.outputs, after.inputs[0], after.outputs[0].dims
    batch, height, width, _ = shape
    return (
        uses.sole_reader(before) is after
        and is_all_of(source, image)
        and image.size >= _SMALLEST_IMAGE
        and (source.dims == image.dims if type(after) in _SLIDING else shape[:3] == image.dims[:3])
        and batch * height >= _FEWEST_LINES_PER_THREAD * target.threads
        and min(width, image.dims[2]) >= _NARROWEST
        and height <= _TALLEST
    )


def _is_layer(each: Instruction, target: Target) -> bool:
    """Whether its kernel can compute just some lines of an image, from few weights."""
    if not isinstance(each, Accumulation) or len(each.outputs[0].dims) != 4:
        return False
    if each.outputs[0].dtype is not DType.float32:
        return False
    if isinstance(each, _SLIDING):
        return True
    source, weights = each.inputs[:2]
    if not is_packed(weights, target) or weights.size > _LARGEST_WEIGHTS:
        return False
    if isinstance(each, Convolution):
        return source.dims[-1] == weights.dims[-2] and not (
            uses_integers(each) or suits_winograd(each, target)
        )
    return isinstance(each, MatMul) and len(weights.dims) == 2


def _joined(run: list[Instruction]) -> list[Instruction]:
    layers = [each for each in run if isinstance(each, Accumulation)]
    if len(layers) < 2 or not any(isinstance(layer, _SLIDING) for layer in layers):
        return run
    inputs = layers[0].inputs + [x for layer in layers[1:] for x in layer.inputs[1:]]
    return [Bands(layers[0].label, inputs, layers[-1].outputs, layers)]
