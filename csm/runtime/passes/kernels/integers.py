"""The kernels that multiply in int16 or int8, and the layers that are worth them.

The choice never depends on the number of rows, so that a row's answer is the same in any batch.
"""

import math
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.native.core.isa import HAS_DOT_PRODUCTS
from csm.native.kernels.convolution import Convolution
from csm.native.kernels.integer_product import IntegerConvolution, IntegerProduct
from csm.native.kernels.integer_winograd import IntegerWinograd, narrow_filter
from csm.native.kernels.narrowing import IntegerLayout, Narrowing, pays
from csm.native.kernels.product import Product
from csm.ops.context import Context
from csm.runtime.ir import instructions as ir
from csm.runtime.ir.builder import Builder
from csm.runtime.ir.parameters import Parameter, View
from csm.runtime.ir.taping import made
from csm.runtime.ir.values import Value
from csm.runtime.passes.kernels import windows
from csm.runtime.passes.kernels.epilogues import epilogue_of
from csm.runtime.passes.kernels.products import as_stored
from csm.runtime.passes.target import Target

# A shallower block spends its time being scaled, and so does a row that meets fewer weights.
_FEWEST_CHANNELS = 48
_FEWEST_USES = 48
# Winograd's filter is half as large as in floats, so half as many tiles pay for fetching it.
_FEWEST_TILES = 16


class IntegerPanels(NamedTuple):
    """The recipe for a matrix of weights that has `taps` equal parts."""

    matrix: View
    precision: str
    taps: int
    is_exact: bool

    @property
    def name(self) -> str:
        return f"{self.precision.capitalize()}Panels"

    @property
    def layout(self) -> IntegerLayout:
        rows, columns = self.matrix.shape
        return IntegerLayout(self.precision, self.taps, rows // self.taps, columns, self.is_exact)

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        matrix = self.matrix.of(inputs[0].peek(context))
        return self.layout.narrowed(matrix.astype(np.float32, copy=False), context.pool)


class Int16WinogradFilter(NamedTuple):
    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        return narrow_filter(inputs[0].peek(context), context.pool)


def suits(source: ir.Accumulation) -> bool:
    left, weights = source.inputs[:2]
    if source.outputs[0].dtype is DType.int32:
        return True
    *taps, channels, columns = weights.dims
    is_plain = left.dims[-1] == channels and (isinstance(source, ir.Convolution) or not taps)
    is_large = channels >= _FEWEST_CHANNELS and math.prod(taps) * columns >= _FEWEST_USES
    is_weight = weights.is_invariant and as_stored(weights).dtype is DType.float32
    return is_plain and is_large and is_weight and pays(source.precision)


def choose(source: ir.Accumulation, target: Target) -> list[ir.Launch]:
    if not isinstance(source, ir.Convolution):
        return [_matmul(source, target)]
    # Winograd's method needs 16 bits, and saves less than the dot products of 8 do.
    has_quads = source.precision == "int8" and HAS_DOT_PRODUCTS
    if not has_quads and windows.suits_winograd(source, target, _FEWEST_TILES, images=1):
        return [windows.winograd(source, IntegerWinograd, Int16WinogradFilter(), target)]
    return _convolution(source, target)


def _matmul(source: ir.Accumulation, target: Target) -> ir.Launch:
    (left, right), (epilogue, extras) = source.inputs[:2], epilogue_of(source)
    floats = made(
        Product,
        rows=left.dims[0],
        depth=left.dims[1],
        columns=right.dims[1],
        left_stride=left.strides[0],
        right_strides=(right.strides[0], right.strides[1]),
        batch=[],
        epilogue=epilogue,
        threads=1,
    )
    layout, panels = _panels(source, right, taps=1)
    kernel = made(IntegerProduct, floats, layout, epilogue, target.threads)
    inputs = [left, panels, *extras, panels if layout.is_exact else right]
    return ir.Launch(source.label, inputs, source.outputs, kernel, source)


def _convolution(source: ir.Convolution, target: Target) -> list[ir.Launch]:
    (image, filters), (epilogue, extras), builder = (
        source.inputs[:2],
        epilogue_of(source),
        Builder(),
    )
    *sizes, channels, count = filters.dims
    matrix = builder.reshape(filters, (filters.size // count, count))
    layout, panels = _panels(source, matrix, math.prod(sizes))
    rows = builder.buffer(DType.uint32, (*image.dims[:-1], layout.row_words))
    floats, over_rows = [
        made(Convolution, x.dims, source.window, count, epilogue, threads=1, groups=1, packed=False)
        for x in (image, rows)
    ]
    narrowing = made(Narrowing, layout, image.size // channels, target.threads)
    kernel = made(IntegerConvolution, floats, over_rows, layout, epilogue, target.threads)
    plain = panels if layout.is_exact else windows.dense(filters)
    return [
        ir.Launch(
            source.label, [image], [rows], narrowing, ir.Narrow(source.label, [image], [rows])
        ),
        ir.Launch(
            source.label, [rows, panels, *extras, plain, image], source.outputs, kernel, source
        ),
    ]


def _panels(source: ir.Accumulation, matrix: Value, taps: int) -> tuple[IntegerLayout, Value]:
    assert isinstance(matrix.storage, Parameter)
    is_exact = source.outputs[0].dtype is DType.int32
    precision = matrix.dtype.name if is_exact else source.precision
    view = View(matrix.dims, matrix.strides, matrix.offset)
    recipe = IntegerPanels(view, precision, taps, is_exact)
    return recipe.layout, Value(DType.uint8, None, matrix.storage.derive(recipe))
