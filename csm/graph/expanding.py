"""Replace the ops that an optimiser fused by the plain ops that they stand for."""

from __future__ import annotations

from collections.abc import Sequence

from csm.dtypes import DType
from csm.errors import from_exception, invalid
from csm.graph.core import Graph, Node
from csm.graph.importing import Tensor
from csm.graph.internal import forward, label
from csm.ops.attr_kinds import check_attr_kinds
from csm.ops.composing import Operand, Symbol
from csm.ops.context import Site
from csm.ops.registry import Op, find_op
from csm.process import limits
from csm.proto.attrs import Attrs


def expand(graph: Graph, number: int) -> None:
    try:
        forward(graph, number, _expansion(graph, number))
    except Exception as cause:
        raise from_exception(cause).within(label(graph, number)) from None


def _expansion(graph: Graph, number: int) -> list[Tensor]:
    node, inputs = graph.nodes[number], graph.inputs(number)
    op = find_op(node.op)
    assert op
    check_attr_kinds(op, node.attrs)
    attrs = op.complete(node.attrs | _counted(op, node.attrs, len(inputs)))
    if len(dtypes := op.input_dtypes(attrs)) != len(inputs):
        raise invalid(f"it takes {len(dtypes)} inputs, not {len(inputs)}")
    symbols = [_Edge(graph, number, *pair) for pair in zip(inputs, dtypes, strict=True)]
    # A kernel's results come back boxed, unless they are arrays.
    results = op.bind(attrs, Site(node.name))(None, symbols)  # type: ignore[arg-type]
    return [result.item().tensor for result in results]


def _counted(op: Op, attrs: Attrs, inputs: int) -> Attrs:
    """Old graphs lack TArgs, and TensorFlow.js's converter leaves it and num_args stale."""
    if "num_args" not in op.attr_names or "T" not in attrs or attrs.get("num_host_args"):
        return {}
    count = max(inputs - 2, 0)
    return {"num_args": count} | (
        {"TArgs": (attrs["T"],) * count} if "TArgs" in op.attr_names else {}
    )


class _Edge(Symbol):
    """A tensor within the expansion of the node `fused`."""

    def __init__(self, graph: Graph, fused: int, tensor: Tensor, dtype: DType) -> None:
        self._graph = graph
        self._fused = fused
        self.tensor = tensor
        self.dtype = dtype.numpy

    def record(self, op: Op, attrs: Attrs, inputs: Sequence[Operand]) -> list[_Edge]:
        graph, fused = self._graph, self._fused
        limits.poll()
        node = Node(f"{graph.nodes[fused].name}/{op.name}", op.name, attrs)
        number = graph.add(node, list(map(self._place, inputs)), graph.controls(fused))
        outputs = enumerate(op.output_dtypes(attrs))
        return [_Edge(graph, fused, (number, port), dtype) for port, dtype in outputs]

    def _place(self, operand: Operand) -> Tensor:
        if isinstance(operand, _Edge):
            return operand.tensor
        attrs = {"dtype": DType.from_numpy(operand.dtype), "value": operand}
        name = f"{self._graph.nodes[self._fused].name}/Const"
        return self._graph.add(Node(name, "Const", attrs)), 0
