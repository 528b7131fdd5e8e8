"""Exact products and convolutions of integers, in the fastest dtype that holds every sum.

The planner has its own versions of those that dispatch, for the tensors that it traces.
"""

import math
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np

from csm.dtypes import Array, DType
from csm.ops.context import Context
from csm.ops.nn.convolution import convolve
from csm.ops.nn.windows import Sliding
from csm.ops.numeric import as_exact, wrapped

# An array, or the planner's stand-in for one.
Levels: TypeAlias = Any


def as_read(levels: Array) -> Array:
    """TensorFlow takes the number out of a qint32 by way of a float32."""
    return levels.astype(np.float32).astype(np.int64) if levels.dtype == np.int32 else levels


def centred(levels: Array, zero: Array | int) -> Array:
    """The levels' distances from the one that stands for zero."""
    return np.subtract(levels, np.asarray(zero).astype(np.int32), dtype=np.int32)


@singledispatch
def factors(x: Levels, weights: Levels, x_zero: Levels, zero: Array) -> tuple[Levels, Levels]:
    """Both centred, for `product` or `convolution`."""
    return centred(x, x_zero), centred(weights, zero)


@singledispatch
def product(a: Levels, b: Levels) -> Levels:
    """As int32, which wraps around."""
    return wrapped(np.matmul(*as_exact(a, b, len(b))), DType.int32.numpy)


@singledispatch
def convolution(image: Levels, filters: Levels, sliding: Sliding, context: Context) -> Levels:
    window = sliding.over(image.shape, filters.shape[:-2])
    padded = map(sum, zip(image.shape[1:], window.before, window.after, strict=False))
    context.reserve((len(image), *padded, max(image.shape[-1], filters.shape[-1])), np.dtype(float))
    sums = convolve(*as_exact(image, filters, math.prod(filters.shape[:-1])), sliding)
    return wrapped(sums, DType.int32.numpy)
