"""Collects the instructions of one plan. Lowering rules speak to this."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import cache, lru_cache

import numpy as np

from csm.dtypes import MAX_DIMENSIONS, Array, DType, Shape
from csm.native.core import isa
from csm.native.core.kernel import Kernel, Pool
from csm.native.kernels.stages import MAX_RANK
from csm.ops.context import Context, Site
from csm.ops.facts import broadcast_shapes
from csm.ops.registry import find_op
from csm.ops.resources import Variable
from csm.runtime.instructions import Finishing, Host, HostFunction, Instruction, Map, Native, Reduce
from csm.runtime.parameters import Ints
from csm.runtime.values import Buffer, ListValue, Slot, Value, constant, size_of

# Far beyond any memory, and small enough that no size or offset made from it overflows.
_LARGEST_BUFFER = 1 << 48
# About what it takes to keep a step of a plan, or an operation of a segment.
BYTES_PER_STEP = 800


class NotNative(Exception):
    """A lowering rule leaves this case to the op's NumPy kernel."""


def require(condition: object) -> None:
    if not condition:
        raise NotNative


class Settings:
    """What all the plans of a function have in common. Other functions have a changed copy."""

    def __init__(
        self, optimize: bool, pool: Pool, packs_weights: bool, memory_limit: int, context: Context
    ) -> None:
        self.optimize = optimize
        self.pool = pool
        self.threads = pool.threads
        self.packs_weights = packs_weights
        self.memory_limit = memory_limit
        self.context = context  # for kernels that run while planning
        # Shared, so that plans also share what they derive from a weight.
        self.weights: dict[Variable, Value] = {}
        self.written: Set[Variable] = frozenset()
        self.reassigned: Set[Variable] = frozenset()  # written in a way that may hide a new shape

    def changed(self, **fields: object) -> Settings:
        twin = object.__new__(Settings)
        vars(twin).update(vars(self), **fields)
        return twin


class Loop:
    """The innermost loop being emitted: what runs before it, and the values it never changes."""

    def __init__(self, invariants: list[Value], outer: Loop | None) -> None:
        self.outer = outer
        self.prologue: list[Instruction] = []
        self.invariants = invariants


class Builder:
    def __init__(self, settings: Settings, assumed_shapes: dict[Variable, Shape]) -> None:
        self.settings = settings
        self.assumed_shapes = dict(assumed_shapes)
        self.reshaped: set[Variable] = set()  # perhaps, by the instructions so far
        self.instructions: list[Instruction] = []
        self.label = ""
        self.loop: Loop | None = None
        self.own_bytes = 0  # of tensors and segments that no other plan shares

    @contextmanager
    def emitting_to(self, block: list[Instruction], loop: Loop | None) -> Iterator[None]:
        saved = self.instructions, self.loop, self.label
        self.instructions, self.loop = block, loop
        try:
            yield
        finally:
            self.instructions, self.loop, self.label = saved

    def buffer(self, dtype: DType, shape: Ints, pinned: bool = False) -> Value:
        nbytes = size_of(shape) * dtype.numpy.itemsize
        require(nbytes < _LARGEST_BUFFER and len(shape) <= MAX_DIMENSIONS)
        return Value(dtype, shape, Buffer(nbytes, pinned))

    def constant(self, array: Array) -> Value:
        """One that is for this plan alone."""
        self.own_bytes += array.nbytes
        return constant(array)

    def scalar(self, number: float, dtype: DType = DType.float32) -> Value:
        return _scalar(repr(number), number, dtype)

    def map(self, function: str, *inputs: Value, dtype: DType | None = None) -> Value:
        """Broadcasts. The result has the dtype of the last input, unless told otherwise."""
        shape: Ints = broadcast_shapes(*[value.shape for value in inputs])  # type: ignore[assignment]
        return self.map_to(shape, dtype or inputs[-1].dtype, function, list(inputs))

    def map_to(self, shape: Ints, dtype: DType, function: str, inputs: list[Value]) -> Value:
        """The same, for inputs that are known to broadcast to `shape`."""
        require(map_name(function, inputs[-1].dtype) in isa.MAPS)
        output = self.buffer(dtype, shape)
        self._map(function, [value.broadcast(shape) for value in inputs], output)
        return output

    def write(self, target: Value, source: Value, barrier: bool = False) -> None:
        self._map("copy", [source.broadcast(target.dims)], target, barrier)

    def copy(self, value: Value) -> Value:
        output = self.buffer(value.dtype, value.dims)
        self.write(output, value)
        return output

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
        require(value.dtype is DType.float32)
        dims = value.dims
        outer, length, inner = size_of(dims[:first]), size_of(dims[first:end]), size_of(dims[end:])
        shape = (*dims[:first], *[1] * (end - first), *dims[end:])
        if length == 1:
            return value
        output = self.buffer(value.dtype, shape)
        source = self.reshape(self.dense(value), (outer, length, inner))
        self.instructions.append(Reduce(self.label, function, source, output))
        return output

    def native(self, kernel: Kernel, inputs: list[Value], output: Value) -> Value:
        self.instructions.append(Native(self.label, kernel, inputs, output))
        return output

    def finishing(
        self,
        create: Callable[..., Kernel],
        inputs: list[Value],
        shape: Ints,
        by_lines: int | None = None,
    ) -> Value:
        """`by_lines` is the number of weights, of a kernel that can run on some lines of images."""
        output = self.buffer(DType.float32, shape)
        line_weights = by_lines if len(shape) == 4 else None
        self.instructions.append(Finishing(self.label, create, inputs, output, line_weights))
        return output

    def host(
        self,
        function: HostFunction,
        inputs: list[Value],
        dtypes: Sequence[DType],
        shapes: Sequence[Shape],
        describes_shape: bool = False,
    ) -> list[Value]:
        pairs = zip(dtypes, shapes, strict=True)
        outputs = [Value(dtype, shape, Slot(describes_shape)) for dtype, shape in pairs]
        self.host_into(function, inputs, outputs)
        return outputs

    def host_into(self, function: HostFunction, inputs: list[Value], outputs: list[Value]) -> None:
        exported = [self.export(value) for value in inputs]
        self.instructions.append(Host(self.label, function, exported, outputs))

    def export(self, value: Value) -> Value:
        """The value in a form that Python code can be given."""
        if not isinstance(value, ListValue):
            return value
        value.was_exported = True
        sizes = -1 if value.declared is None else [-1 if n is None else n for n in value.declared]
        declared = constant(np.array(sizes, np.int64))
        if value.stack:
            op, inputs = find_op("TensorListFromTensor"), [value.stack, declared]
        else:
            op, inputs = (
                find_op("TensorListReserve"),
                [declared, constant(np.array(value.length, np.int32))],
            )
        assert op
        attrs = {"element_dtype": value.element_dtype, "shape_type": DType.int64}
        return self.host(op.bind(attrs, Site(self.label)), inputs, [DType.variant], [()])[0]

    def _map(
        self, function: str, inputs: list[Value], output: Value, barrier: bool = False
    ) -> None:
        if len(output.dims) > MAX_RANK:
            require(all(len(value.walk[0]) <= MAX_RANK for value in (*inputs, output)))
        self.instructions.append(Map(self.label, function, inputs, output, barrier))


@lru_cache(maxsize=256)
def _scalar(_spelling: str, number: float, dtype: DType) -> Value:
    """The spelling tells the two zeros apart."""
    array = np.array(number, dtype.numpy)
    array.flags.writeable = False
    return constant(array, dtype)


@cache
def map_name(function: str, dtype: DType) -> str:
    return f"{function}_{'boolean' if dtype is DType.bool else dtype.name}"
