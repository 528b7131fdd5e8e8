"""The kernel for matrix products, and the packing of its weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.native.core.alignment import is_aligned
from csm.native.core.kernel import Pool
from csm.native.kernels import packing
from csm.native.kernels.product import Product
from csm.ops.context import Context
from csm.runtime.ir.instructions import Accumulation, Launch
from csm.runtime.ir.parameters import Derived, Parameter, View, Weight, Widened
from csm.runtime.ir.taping import made
from csm.runtime.ir.values import Value
from csm.runtime.passes.kernels.epilogues import epilogue_of
from csm.runtime.passes.target import Target


def matmul(source: Accumulation, target: Target) -> Launch:
    left, right = source.inputs[0], as_stored(source.inputs[1])
    *batch, rows, depth = left.dims
    packs = not batch and is_packed(right, target)
    epilogue, extras = epilogue_of(source)
    kernel = made(
        Product,
        rows=rows,
        depth=depth,
        columns=right.dims[-1],
        left_stride=left.strides[-2],
        right_strides=None if packs else (right.strides[-2], right.strides[-1]),
        batch=list(zip(batch, left.strides, right.strides, strict=False)),
        epilogue=epilogue,
        threads=target.threads,
        dtype=right.dtype.name,
    )
    weights = packed(right.view((1, *right.dims), (0, *right.strides))) if packs else right
    return Launch(source.label, [left, weights, *extras], source.outputs, kernel, source)


def as_stored(weights: Value) -> Value:
    """The halves or int8 that these were widened from, if any. The kernel widens as it goes."""
    if not isinstance(parameter := weights.storage, Derived):
        return weights
    recipe, source = parameter.recipe, parameter.inputs[0]
    if isinstance(recipe, Widened) and recipe.dtype is not DType.int16:
        return weights.moved_to(source, recipe.dtype)
    if isinstance(recipe, View):
        stored = as_stored(weights.moved_to(source))
        assert isinstance(stored.storage, Parameter)
        return stored.moved_to(stored.storage.derive(recipe))
    return weights


def is_packed(weights: Value, target: Target) -> bool:
    return weights.is_invariant and target.packs_weights and weights.storage not in target.tables


def packed(matrices: Value) -> Value:
    """Weights of shape [count, depth, columns], as panels."""
    assert isinstance(matrices.storage, Parameter)
    # One layout is to have one description, so an axis of size 1 has no stride of its own.
    strides = [
        1 if n == 1 else step for n, step in zip(matrices.dims, matrices.strides, strict=True)
    ]
    panels = Panels(View(matrices.dims, tuple(strides), matrices.offset))
    return Value(matrices.dtype, None, matrices.storage.derive(panels))


class Panels(NamedTuple):
    """The layout of a product's right operand. If lossless, it replaces a variable's own."""

    matrices: View

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        (source,) = inputs
        if isinstance(source, Weight) and self._is_lossless(source.variable.stored_shape or ()):
            return source.variable.packed(self, context.pool)
        return packing.pack(self.matrices.of(source.peek(context)), context.pool)

    def pack_into(
        self, layouts: dict[Any, Array], plain: Array, may_overwrite: bool, pool: Pool
    ) -> None:
        matrices = self.matrices.of(plain)
        fits = len(matrices) == 1 and packing.packed_size(matrices) == plain.size
        if may_overwrite and fits and matrices.flags.c_contiguous and is_aligned(plain):
            # Compiled code handles no signal, so none comes between overwriting and storing.
            layouts[self] = packing.pack_in_place(matrices[0], pool)
        else:
            layouts[self] = packing.pack(matrices, pool)

    def unpack(self, packed: Array) -> Array:
        plain = np.empty(math.prod(self.matrices.shape), packed.dtype)
        packing.unpack(packed, self.matrices.of(plain))
        return plain

    def _is_lossless(self, shape: tuple[int, ...]) -> bool:
        """Whether the matrices hold each element of a tensor of that shape once."""
        expected = 1
        for stride, extent in sorted(zip(self.matrices.strides, self.matrices.shape, strict=True)):
            if extent > 1 and stride != expected:
                return False
            expected *= extent
        return expected == math.prod(shape)
