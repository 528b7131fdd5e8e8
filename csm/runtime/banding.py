"""Join layers whose intermediate images would spill the cache, as an inverted residual's do."""

from csm.native.kernels.bands import MOST_LAYERS, Bands
from csm.native.kernels.convolution import Convolution
from csm.native.kernels.sliding import Sliding
from csm.runtime.instructions import Instruction, Layer, Native, Uses

# In floats. A smaller image stays in the cache anyway, and larger weights would not stay there.
_SMALLEST_IMAGE = 64 * 1024
_LARGEST_WEIGHTS = 32 * 1024
# Enough to pay for fetching the weights.
_PIXELS_PER_TASK = 84
# Threads repeat the lines at the edges of their shares, which must be a small part of their work.
_FEWEST_LINES_PER_THREAD = 7
_NARROWEST = 12
_TALLEST = 2048
_MOST_FLOPS_PER_TASK = 2e9


def fuse_bands(instructions: list[Instruction], threads: int) -> list[Instruction]:
    uses = Uses(instructions)
    runs: list[list[Instruction]] = []
    for instruction in instructions:
        if (
            runs
            and len(runs[-1]) < MOST_LAYERS
            and _follows(runs[-1][-1], instruction, uses, threads)
        ):
            runs[-1].append(instruction)
        else:
            runs.append([instruction])
    return [each for run in runs for each in _joined(run, threads)]


def _follows(before: Instruction, after: Instruction, uses: Uses, threads: int) -> bool:
    """Whether `after` alone reads the image that `before` makes, line by line."""
    if not (type(before) is Layer and type(after) is Layer) or type(after.kernel) is Convolution:
        return False
    (image,), source = before.outputs, after.inputs[0]
    batch, height, width, _ = after.shape
    is_sliding = type(after.kernel) is Sliding
    return (
        set(uses.readers.get(image.storage, ())) == {after}
        and source.storage is image.storage
        and source.is_dense
        and source.size == image.size >= _SMALLEST_IMAGE
        and (source.dims == before.shape if is_sliding else after.shape[:3] == before.shape[:3])
        and all(x.storage is not image.storage for x in after.other_inputs)
        and max(before.weights, after.weights) <= _LARGEST_WEIGHTS
        and batch * height >= _FEWEST_LINES_PER_THREAD * threads
        and min(width, before.shape[2]) >= _NARROWEST
        and height <= _TALLEST
    )


def _joined(run: list[Instruction], threads: int) -> list[Instruction]:
    layers = [each for each in run if type(each) is Layer]
    if len(layers) < 2 or Sliding not in [type(layer.kernel) for layer in layers]:
        return run
    lines = layers[-1].shape[0] * layers[-1].shape[1]
    lines_per_task = -(-_PIXELS_PER_TASK // layers[-1].shape[2])
    tasks = threads * min(max(lines // (lines_per_task * threads), 1), 32) if threads > 1 else 1
    tasks = max(tasks, min(int(sum(x.kernel.flops for x in layers) / _MOST_FLOPS_PER_TASK), lines))
    kernel = Bands(layers=[(layer.kernel, layer.shape) for layer in layers], tasks=tasks)
    gone, source = {layer.outputs[0].storage for layer in layers}, layers[0].inputs[0]
    inputs = [source if x.storage in gone else x for layer in layers for x in layer.inputs]
    return [Native(layers[0].label, kernel, inputs, *layers[-1].outputs)]
