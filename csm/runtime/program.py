"""A function as a straight list of checked operations, made once whatever the input shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from csm.dtypes import Array, DType, Shape
from csm.ops.context import Context, Site
from csm.ops.registry import Op
from csm.process.forking import cached_property
from csm.proto.attrs import Attrs
from csm.runtime.values import Value

# What a repeated stretch becomes. Any real call has been inlined by then.
CALL = "PartitionedCall"
# Stateful ops that look at a resource and leave it as it is.
OBSERVERS = frozenset(
    {
        "ReadVariableOp",
        "ResourceGather",
        "ResourceGatherNd",
        "VarIsInitializedOp",
        "VariableShape",
        "DisableCopyOnRead",
        "HashTableV2",
        "LookupTableFindV2",
        "LookupTableSizeV2",
    }
)
# Worth cutting a plan for, so that they run natively once their shapes are known.
HEAVY = frozenset(
    {
        "MatMul",
        "BatchMatMul",
        "BatchMatMulV2",
        "BatchMatMulV3",
        "Einsum",
        "Conv2D",
        "Conv3D",
        "DepthwiseConv2dNative",
        "Conv2DBackpropInput",
    }
)


class Operation:
    """One node. Its `inputs` and `outputs` are the program's tensor numbers.

    Control flow has `bodies`: the branches, or a loop's condition and body.
    """

    def __init__(
        self,
        name: str,
        op: Op,
        attrs: Attrs,
        inputs: Sequence[int],
        outputs: Sequence[int],
        dtypes: Sequence[DType],
        bodies: Sequence[Program] = (),
    ) -> None:
        self.name = name
        self.op = op
        self.attrs = attrs
        self.op_name = op.name
        self.is_pure = op.is_pure
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.dtypes = tuple(dtypes)
        self.bodies = bodies
        self.is_heavy = self.op_name in HEAVY or True in [body.is_heavy for body in bodies]
        # The latest invariant inputs and their outputs, which later plans can share.
        self.memo: tuple[list[Value], list[Value]] | None = None
        self._shape_rule: Callable[..., Shape | list[Shape]] | None = None
        self._label = ""

    @property
    def label(self) -> str:
        self._label = self._label or f"{self.op_name} node {self.name!r}"
        return self._label

    def infer_shapes(self, inputs: list[Value]) -> list[Shape]:
        self._shape_rule = self._shape_rule or self.op.bind_shape_rule(self.attrs)
        shapes = self._shape_rule(*inputs)
        return shapes if isinstance(shapes, list) else [shapes]

    @cached_property
    def kernel(self) -> Callable[[Context, Sequence[Array]], list[Array]]:
        return self.op.bind(self.attrs, Site(self.name))

    @cached_property
    def quick_kernel(self) -> Callable[[Context, Sequence[Array]], list[Array]]:
        """The kernel, behind its shortcut if it has one."""
        return self.op.bind_fast(self.attrs, Site(self.name))

    @property
    def is_loop(self) -> bool:
        return self.op_name.endswith("While")

    @property
    def has_effects(self) -> bool:
        if self.bodies:
            return any(body.has_effects for body in self.bodies)
        return not self.is_pure and self.op_name not in OBSERVERS

    @property
    def writes_state(self) -> bool:
        """Whether it may change a variable, a table or another resource."""
        if self.bodies:
            return any(each.writes_state for body in self.bodies for each in body.operations)
        return self.has_effects and any(arg.is_handle for arg in self.op.signature.inputs)


class Program:
    """`known` holds the tensors that need no operation: constants and variables' handles."""

    def __init__(
        self,
        arguments: Sequence[int],
        operations: Sequence[Operation],
        results: Sequence[int],
        dtypes: Sequence[DType],
        known: dict[int, Value],
    ) -> None:
        self.arguments = arguments
        self.operations = operations
        self.results = results
        self.dtypes = dtypes
        self.known = known

    @cached_property
    def is_heavy(self) -> bool:
        return any(operation.is_heavy for operation in self.operations)

    @cached_property
    def has_effects(self) -> bool:
        return any(operation.has_effects for operation in self.operations)

    @cached_property
    def size(self) -> int:
        """How many operations it has, with a body counted at each place that runs it."""
        nested = [body.size for operation in self.operations for body in operation.bodies]
        return len(self.operations) + sum(nested)

    @cached_property
    def use_counts(self) -> Counter[int]:
        reads = [tensor for operation in self.operations for tensor in operation.inputs]
        return Counter([*reads, *self.results])

    def passes_through(self, index: int) -> bool:
        """Whether a loop's body hands this variable on unchanged."""
        return self.results[index] == self.arguments[index]
