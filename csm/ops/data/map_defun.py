"""A function applied to each row of some tensors."""

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.data.batching import stacked
from csm.ops.data.dataset import Reader, closure, each_row, rows_of
from csm.ops.data.reducing import as_declared
from csm.ops.facts import known
from csm.ops.functions import Function
from csm.ops.registry import op
from csm.ops.traits import Effect


@op(
    "MapDefun(arguments: *Targuments, captured_inputs: *Tcaptured) -> output: *output_types",
    effect=Effect.ITERATES,
    calls=("f",),
    ignores={"max_intra_op_parallelism": 1, "Tcaptured": ()},
)
def map_defun(
    arguments: list[Array],
    captures: list[Array],
    *,
    f: Function,
    Targuments: tuple[DType, ...],
    output_types: tuple[DType, ...],
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> list[Array]:
    call, reader = closure(f, captures, Targuments, output_types), Reader(context)
    if not (count := rows_of(arguments, "the arguments")):
        return [_no_rows(*pair) for pair in zip(output_shapes, output_types, strict=True)]
    rows = each_row(reader, arguments, count)
    results = reader.gather((as_declared(call(context, row), output_shapes) for row in rows), count)
    return [stacked(column, "the results of its function") for column in zip(*results, strict=True)]


def _no_rows(shape: Shape, dtype: DType) -> Array:
    if shape is None or None in shape:
        raise invalid(f"with no rows, the results' shape {format_shape(shape)} is not known")
    return np.empty((0, *known(shape)), dtype.numpy)
