"""What follows from a node's op and attributes alone. Most nodes share that with many others."""

from typing import NamedTuple

from csm.dtypes import DType
from csm.errors import invalid, unimplemented
from csm.graph.core import Node
from csm.graph.inlining import body_names
from csm.ops.attr_kinds import check_attr_kinds
from csm.ops.registry import Op, find_op
from csm.ops.traits import Role
from csm.proto.attrs import Attrs
from csm.runtime.ir.values import Value, constant


class TensorType(NamedTuple):
    """A TF1 reference is held as the handle of a variable, and read where it is used."""

    dtype: DType
    is_reference: bool = False

    def __str__(self) -> str:
        return f"reference to {self.dtype}" if self.is_reference else str(self.dtype)

    @property
    def held(self) -> DType:
        return DType.resource if self.is_reference else self.dtype


class NodeType:
    """Making one checks the node. `value` is a Const's."""

    def __init__(self, node: Node) -> None:
        self.op = supported_op(node)
        self.attrs = attrs = self.op.complete(node.attrs)
        if node.proto is not None:
            check_attr_kinds(self.op, node.attrs)
        inputs, self.outputs = [
            [TensorType(dtype, arg.is_ref) for arg in arguments for dtype in arg.dtypes(attrs)]
            for arguments in (self.op.signature.inputs, self.op.signature.outputs)
        ]
        self.input_dtypes = [kind.dtype for kind in inputs]
        self.input_is_reference = [kind.is_reference for kind in inputs]
        self.body_names = body_names(self.op.name, attrs)
        self.value = _constant_value(attrs) if self.op.role is Role.CONSTANT else None


class NodeTypes:
    def __init__(self) -> None:
        self._by_spelling: dict[object, NodeType] = {}

    def of(self, node: Node) -> NodeType:
        if (spelling := node.spelling) is None:
            return NodeType(node)
        if spelling not in self._by_spelling:
            self._by_spelling[spelling] = NodeType(node)
        return self._by_spelling[spelling]


def supported_op(node: Node) -> Op:
    if (op := find_op(node.op)) is None:
        raise unimplemented(f"the op {node.op} is not supported")
    return op


def _constant_value(attrs: Attrs) -> Value:
    array, dtype = attrs["value"], attrs["dtype"]
    if getattr(array, "dtype", None) != dtype.numpy or dtype in (DType.resource, DType.variant):
        raise invalid(f"its value is not a tensor of dtype {dtype}")
    array.flags.writeable = False
    return constant(array, dtype)
