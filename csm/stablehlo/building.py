"""Build a graph from ops and tensors, working out the attributes that state dtypes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid, unimplemented
from csm.graph.core import Graph, Node
from csm.graph.importing import argument_node
from csm.ops.registry import find_op
from csm.proto.attrs import Attrs

Edge = tuple[int, int]


class Tensor:
    """A constant has a `value`, and is in no graph until an op reads it.

    `compact` is the tensor that this one is a broadcast of, by NumPy's rules. `origin` is the op
    and the inputs that made it.
    """

    __slots__ = ("compact", "dtype", "edge", "origin", "owner", "shape", "value")

    def __init__(
        self, dtype: DType, shape: Shape, owner: Builder | None = None, edge: Edge = (0, 0)
    ) -> None:
        self.dtype, self.shape, self.owner, self.edge = dtype, shape, owner, edge
        self.value: Array | None = None
        self.compact: Tensor | None = None
        self.origin: tuple[str, Sequence[Tensor]] = "", ()

    @property
    def sizes(self) -> tuple[int | None, ...]:
        if self.shape is None:
            raise unimplemented("a StableHLO tensor of unknown rank is not supported here")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def is_static(self) -> bool:
        return self.shape is not None and None not in self.shape


def constant(value: Any, dtype: DType | None = None) -> Tensor:
    """Python's integers become int64."""
    if dtype or not isinstance(value, np.ndarray):
        value = np.array(value, (dtype or DType.int64).numpy)
    tensor = Tensor(DType.from_numpy(value.dtype), value.shape)
    tensor.value = value
    if value.size > 1 and not any(value.strides):
        tensor.compact = constant(np.array(value.flat[0]))
    return tensor


class Builder:
    """A tensor of another builder's that it is given becomes one of its `captures`."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.captures: dict[Tensor, Edge] = {}
        self.label = ""
        self._constants: dict[Tensor, Edge] = {}

    def argument(self, dtype: DType, shape: Shape) -> Tensor:
        self.graph.arguments.append(self.graph.add(argument_node("argument", dtype)))
        return Tensor(dtype, shape, self, (self.graph.arguments[-1], 0))

    def __call__(self, name: str, *inputs: Any, **attrs: Any) -> Tensor:
        return self.apply(name, *inputs, **attrs)[0]

    def apply(self, name: str, *inputs: Any, **attrs: Any) -> list[Tensor]:
        """An input is a tensor, a list of them for a list argument, or a constant's value.

        A Python number takes the dtype of an earlier input with the same type attribute.
        """
        op = find_op(name)
        assert op
        flat: list[Tensor] = []
        for argument, given in zip(op.signature.inputs, inputs, strict=True):
            if not argument.is_list and type(given) is not Tensor:
                given = constant(given, argument.dtype or attrs.get(argument.type_attr))
            tensors = given if argument.is_list else [given]
            if argument.count_attr:
                attrs[argument.count_attr] = len(tensors)
            if argument.is_list and not argument.count_attr:
                attrs.setdefault(argument.type_attr, tuple(x.dtype for x in tensors))
            elif argument.type_attr:
                attrs.setdefault(argument.type_attr, tensors[0].dtype)
            flat += tensors
        return self.node(name, attrs, flat, op.output_dtypes(op.defaults | attrs))

    def node(
        self, name: str, attrs: Attrs, inputs: Sequence[Tensor], dtypes: Sequence[DType]
    ) -> list[Tensor]:
        number = self.graph.add(Node(self.label, name, attrs), [self.edge(x) for x in inputs])
        outputs = [Tensor(dtype, None, self, (number, n)) for n, dtype in enumerate(dtypes)]
        for output in outputs:
            output.origin = name, inputs
        return outputs

    def keep_last(self) -> None:
        """The newest node is an effect, which follows those before it."""
        graph, number = self.graph, len(self.graph) - 1
        graph.connect(number, graph.inputs(number), graph.effects)
        graph.effects = [number]

    def edge(self, x: Tensor) -> Edge:
        if type(x) is not Tensor:
            raise invalid("it is given a tuple where it needs a tensor")
        if x.owner is self:
            return x.edge
        if x.value is None:
            if x not in self.captures:
                self.captures[x] = self.graph.add(argument_node("capture", x.dtype)), 0
            return self.captures[x]
        if x not in self._constants:
            if x.compact:
                placed = self("BroadcastTo", x.compact, x.shape)
            else:
                (placed,) = self.node("Const", {"dtype": x.dtype, "value": x.value}, [], [x.dtype])
            self._constants[x] = placed.edge
        return self._constants[x]

    def finish(self, results: Sequence[Tensor]) -> None:
        self.graph.results = [self.edge(x) for x in results]

    def take(self, captures: Sequence[Tensor]) -> list[Edge]:
        """Make these the graph's last arguments."""
        edges = [self.edge(x) for x in captures]
        self.graph.arguments += [number for number, _ in edges]
        return edges

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self("Cast", x, DstT=dtype)

    def indices(self, x: Tensor) -> Tensor:
        """Integers as int32 or int64. One that is too large stays out of any range."""
        if x.dtype is DType.uint64:
            x = self("Minimum", x, np.iinfo(np.int64).max)
        return x if x.dtype is DType.int32 else self.cast(x, DType.int64)

    def shape_of(self, x: Tensor) -> Tensor:
        return constant(x.shape) if x.is_static else self("Shape", x, out_type=DType.int64)

    def broadcast(self, x: Tensor, axes: Sequence[int], sizes: Tensor, rank: int) -> Tensor:
        """`x` spread to a shape of this rank, with its own axes at `axes`."""
        if len(set(axes) & set(range(rank))) != len(axes) or len(axes) != x.rank:
            raise invalid(f"{list(axes)} are not places for {x.rank} axes among {rank}")
        if x.compact and x.compact.shape == ():
            x, axes = x.compact, ()
        shape = dict(zip(axes, x.sizes, strict=True))
        aligned = tuple(shape.get(axis, 1) for axis in range(rank))
        if list(axes) != sorted(axes):
            x = self("Transpose", x, np.argsort(axes))
        if axes and len(axes) < rank:
            if None in aligned:
                for axis in sorted(set(range(rank)) - set(axes)):
                    x = self("ExpandDims", x, axis)
            else:
                x = self("Reshape", x, aligned)
        if (axes or not rank) and sizes.value is not None and tuple(sizes.value) == aligned:
            return x
        result = self("BroadcastTo", x, self.indices(sizes))
        result.compact = x.compact or x
        return result
