"""Collects instructions. Lowering rules and passes speak to this."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from csm.dtypes import MAX_DIMENSIONS, Array, DType
from csm.native.core import isa
from csm.native.kernels.stages import MAX_RANK
from csm.ops.facts import broadcast_shapes, known
from csm.runtime.ir.instructions import Gather, Instruction, Map, MatMul, Pad, Reduce
from csm.runtime.ir.parameters import HALVES, Derived, Ints, Scaled
from csm.runtime.ir.taping import computed, is_symbolic
from csm.runtime.ir.values import Buffer, Value, constant, size_of

# Far beyond any memory, and small enough that no size or offset made from it overflows.
_LARGEST_BUFFER = 1 << 48
TOO_MANY_AXES = f"it would step through more than {MAX_RANK} axes"


class NotNative(Exception):
    """This case is left to the op's NumPy kernel, for the reason that is the message."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotNative(reason)


class Builder:
    """New instructions get the current `label`, and scalars are by default of the dtype `real`."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.label, self.real = "", DType.float32

    def add(self, instruction: Instruction) -> Value:
        self.instructions.append(instruction)
        return instruction.outputs[0]

    def buffer(self, dtype: DType, shape: Ints, pinned: bool = False) -> Value:
        nbytes = size_of(shape) * dtype.numpy.itemsize
        require(
            nbytes < _LARGEST_BUFFER and len(shape) <= MAX_DIMENSIONS, "its result is too large"
        )
        return Value(dtype, shape, Buffer(nbytes, pinned))

    def scalar(self, number: float, dtype: DType | None = None) -> Value:
        dtype = dtype or self.real
        if is_symbolic(number):
            return constant(computed(frozen, number, dtype), dtype)
        return _scalar(repr(number), number, dtype)

    def map(self, function: str, *inputs: Value, dtype: DType | None = None) -> Value:
        """Broadcasts. The result has the dtype of the last input, unless told otherwise."""
        if map_name(function, inputs[-1].dtype) not in isa.MAPS:
            raise NotNative(f"there is no native {function} of {inputs[-1].dtype}")
        shape = known(broadcast_shapes(*[value.dims for value in inputs]))
        return self._map(function, inputs, self.buffer(dtype or inputs[-1].dtype, shape))

    def write(self, target: Value, source: Value, barrier: bool = False) -> Value:
        return self._map("copy", [source], target, barrier)

    def copy(self, value: Value) -> Value:
        return self.write(self.buffer(value.dtype, value.dims), value)

    def cast(self, value: Value, dtype: DType) -> Value:
        return (
            value if value.dtype is dtype else self.map(map_name("to", dtype), value, dtype=dtype)
        )

    def widen(self, value: Value) -> Value:
        """Halves as float32, and anything else as it is."""
        return self.map("widen", value, dtype=DType.float32) if value.dtype in HALVES else value

    def dense(self, value: Value) -> Value:
        if value.is_dense:
            return value
        if value.is_derivable and 0 not in value.walk[1]:
            return Value(value.dtype, value.shape, value.as_parameter())
        return self.copy(value)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        reshaped = value.reshaped(tuple(shape)) or self.dense(value).reshaped(tuple(shape))
        assert reshaped
        return reshaped

    def reduce(self, function: str, value: Value, first: int, end: int) -> Value:
        """Over the axes from `first` up to `end`, which keep a size of 1."""
        dims = value.dims
        outer, length, inner = size_of(dims[:first]), size_of(dims[first:end]), size_of(dims[end:])
        if length == 1:
            return value
        output = self.buffer(value.dtype, (*dims[:first], *[1] * (end - first), *dims[end:]))
        source = self.reshape(self.dense(value), (outer, length, inner))
        return self.add(Reduce(self.label, [source], [output], function))

    def matmul(self, left: Value, right: Value, dtype: DType | None = None) -> Value:
        """[..., rows, depth] by [..., depth, columns]. The leading axes broadcast."""
        if apart := _apart_from_scales(right):
            return self.map("multiply", self.matmul(left, apart[0], dtype), apart[1])
        (rows, depth), columns = left.dims[-2:], right.dims[-1]
        batch = known(broadcast_shapes(left.dims[:-2], right.dims[:-2]))
        output = self.buffer(dtype or left.dtype, (*batch, rows, columns))
        if right.size == depth * columns:
            rows, batch = left.size // depth, ()
            left, right = self.reshape(left, (rows, depth)), self.reshape(right, (depth, columns))
        require(len(batch) <= MAX_RANK, TOO_MANY_AXES)
        if depth > 1 and left.strides[-1] != 1:
            left = self.dense(left)
        inputs = [left.broadcast((*batch, rows, depth)), right.broadcast((*batch, depth, columns))]
        return self.add(MatMul(self.label, inputs, [output]))

    def gather(self, table: Value, indices: Value, axis: int = 0, is_item: bool = False) -> Value:
        require(indices.dtype in (DType.int32, DType.int64), "its indices are not int32 or int64")
        shape = (*table.dims[:axis], *indices.dims, *table.dims[axis + 1 :])
        inputs, output = [self.dense(table), self.dense(indices)], self.buffer(table.dtype, shape)
        return self.add(Gather(self.label, inputs, [output], axis, is_item))

    def pad(self, x: Value, before: Ints, shape: Ints, filling: Value | None = None) -> Value:
        if x.shape == shape:
            return x
        require(len(shape) <= MAX_RANK, TOO_MANY_AXES)
        inputs = [x, filling or self.scalar(0, x.dtype)]
        return self.add(Pad(self.label, inputs, [self.buffer(x.dtype, shape, True)], before))

    def _map(
        self, function: str, inputs: Sequence[Value], output: Value, barrier: bool = False
    ) -> Value:
        alike = output if function == "copy" else inputs[function == "select"]
        require(alike.dtype is inputs[-1].dtype, "its operands differ in dtype")
        views = [value.broadcast(output.dims) for value in inputs]
        if len(output.dims) > MAX_RANK:
            require(all(len(x.walk[0]) <= MAX_RANK for x in (*views, output)), TOO_MANY_AXES)
        return self.add(Map(self.label, views, [output], function, barrier))


def _apart_from_scales(matrix: Value) -> tuple[Value, Value] | None:
    """Weights that are int8 times a scale for each column, as those two."""
    if not isinstance(scaled := matrix.storage, Derived) or type(scaled.recipe) is not Scaled:
        return None
    weights, scales = [Value(matrix.dtype, scaled.recipe.shape, x) for x in scaled.inputs]
    scales = scales.view(*scaled.recipe)
    if len(weights.dims) == 2 and matrix.strides[-1] != 1:
        weights, scales = weights.transposed((1, 0)), scales.transposed((1, 0))
    is_whole = weights.walk == matrix.walk and not matrix.offset
    by_columns = scales.reshaped(matrix.dims[-2:]) if is_whole and len(matrix.dims) == 2 else None
    if not by_columns or by_columns.strides[0]:
        return None
    return matrix.moved_to(weights.storage), by_columns.narrowed(0, 0, 1)


@lru_cache(maxsize=256)
def _scalar(_spelling: str, number: float, dtype: DType) -> Value:
    """The spelling tells the two zeros apart."""
    return constant(frozen(number, dtype), dtype)


def frozen(numbers: float | Sequence[int], dtype: DType) -> Array:
    array = np.array(numbers, dtype.numpy)
    array.flags.writeable = False
    return array


@cache
def map_name(function: str, dtype: DType) -> str:
    return f"{function}_{'boolean' if dtype is DType.bool else dtype.name}"
