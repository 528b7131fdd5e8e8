"""An accumulation's epilogue, as the kernels take it."""

from typing import NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.native.kernels.epilogue import CHANNEL_PADDING, Epilogue
from csm.ops.context import Context
from csm.runtime.ir.instructions import Accumulation
from csm.runtime.ir.parameters import Parameter, View
from csm.runtime.ir.values import Value


class Terms(NamedTuple):
    """A table with a row from each input. What is to be subtracted is negated, which is exact."""

    rows: tuple[View, ...]
    functions: tuple[str, ...]

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        rows = [
            -row.of(x.peek(context)) if function == "subtract" else row.of(x.peek(context))
            for row, function, x in zip(*self, inputs, strict=True)
        ]
        return np.concatenate([*rows, np.zeros(CHANNEL_PADDING, np.float32)])


def epilogue_of(source: Accumulation) -> tuple[Epilogue, list[Value]]:
    """With its two operands. One that the kernel will not touch repeats the first input."""
    table = residual = source.inputs[0]
    terms: list[tuple[str, Value]] = []
    width = source.outputs[0].dims[-1]
    for function, x in zip(source.epilogue[::-1], source.inputs[::-1], strict=False):
        if function == "residual":
            residual = x
        else:
            terms.insert(0, (function, x))
    if terms:
        functions, rows = zip(*terms, strict=True)
        if not any(row.strides[0] for row in rows):
            width = 1 << width.bit_length()  # plans for other widths can share a table of scalars
        views = tuple([View((width,), row.strides, row.offset) for row in rows])
        first, *others = [row.storage for row in rows]
        table = Value(DType.float32, None, first.derive(Terms(views, functions), *others))
    steps = tuple(["add" if function == "subtract" else function for function in source.epilogue])
    return Epilogue(steps, width, *source.clamp, source.activation), [table, residual]
