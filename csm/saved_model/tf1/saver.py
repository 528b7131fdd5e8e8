"""Read off a Saver's graph which tensors are its state."""

from collections.abc import Iterator

from csm.dtypes import Array
from csm.graph.core import Graph
from csm.graph.importing import Tensor
from csm.graph.internal import FORWARD

_PASSING_OPS = ("Identity", FORWARD)


def origin(graph: Graph, tensor: Tensor, through: tuple[str, ...] = ()) -> Tensor:
    """Where a tensor comes from, past the ops that only hand it on."""
    for _ in range(len(graph)):
        if graph.nodes[tensor[0]].op not in _PASSING_OPS + through or not graph.inputs(tensor[0]):
            break
        tensor = graph.inputs(tensor[0])[0]
    return tensor


def constant_strings(graph: Graph, tensor: Tensor) -> list[bytes]:
    """Empty unless the tensor is a constant of strings."""
    value: Array | None = graph.nodes[origin(graph, tensor)[0]].attrs.get("value")
    return value.ravel().tolist() if value is not None and value.dtype == object else []


def inputs_of_each(graph: Graph, op: str) -> Iterator[tuple[int, list[Tensor]]]:
    """The needed SaveV2 or RestoreV2 nodes, each with its inputs."""
    for number in graph.needed():
        if graph.nodes[number].op == op and len(inputs := graph.inputs(number)) >= 3:
            yield number, inputs


def restored_keys(graph: Graph) -> dict[Tensor, str]:
    """The checkpoint key of each output of a RestoreV2."""
    return {
        (number, port): key.decode(errors="surrogateescape")
        for number, inputs in inputs_of_each(graph, "RestoreV2")
        for port, key in enumerate(constant_strings(graph, inputs[1]))
    }
