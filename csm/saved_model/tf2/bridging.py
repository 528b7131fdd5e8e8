"""Tie the variable and resource nodes of a TF2 model's top-level graph to its objects.

Nothing in the file states the link, so it is read off the nodes' uses: a call passes a function's
captures in order, and the Saver assigns each variable from its checkpoint key. The graph also has
a variable for each asset's path, which its init op would assign.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from csm.dtypes import Array, DType
from csm.errors import Error
from csm.graph.core import Graph
from csm.graph.feeding import NamedGraph
from csm.graph.importing import Library, Tensor
from csm.graph.inlining import callee, inline_calls
from csm.ops.resources import ResourceStore, Variable
from csm.proto.messages import Message
from csm.saved_model.tf1.saver import origin, restored_keys
from csm.saved_model.tf2.objects import Objects


def object_overrides(
    named: NamedGraph,
    meta_graph: Message,
    library: Library,
    objects: Objects,
    by_key: Mapping[str, Variable],
    asset_paths: Mapping[Tensor, Array],
) -> dict[Tensor, object]:
    """For each tensor that stands for a variable or resource, that object or why it is missing."""
    links = dict(_captured(named.graph, meta_graph, library, objects))
    if restore_op := meta_graph.saver_def.restore_op_name:
        with suppress(Error):  # a Saver that cannot be read links nothing
            graph = named.cut([], [], [restore_op])
            inline_calls(graph, library)
            links |= {x: by_key[key] for x, key in _restored(graph) if key in by_key}
    links |= dict(_asset_variables(named.graph, asset_paths))
    return {tensor: link for tensor, link in links.items() if tensor[0] < len(named.graph)}


def _captured(
    graph: Graph, meta_graph: Message, library: Library, objects: Objects
) -> Iterator[tuple[Tensor, object]]:
    for call, node in enumerate(graph.nodes):
        name = callee(node, library)
        if name is None or name not in meta_graph.object_graph_def.concrete_functions:
            continue
        for tensor, number in zip(
            graph.inputs(call)[::-1], objects.captures(name)[::-1], strict=False
        ):
            if objects.kind(number) in ("variable", "resource"):
                try:
                    yield tensor, objects.value(number)
                except Error as error:
                    yield tensor, Error(error.code, error.message)  # without its frames


def _restored(graph: Graph) -> Iterator[tuple[Tensor, str]]:
    """The handle and checkpoint key of each assignment straight from a RestoreV2."""
    keys = restored_keys(graph)
    for handle, value in _assignments(graph, graph.needed()):
        if value in keys:
            yield handle, keys[value]


def _asset_variables(
    graph: Graph, paths: Mapping[Tensor, Array]
) -> Iterator[tuple[Tensor, object]]:
    store = ResourceStore()  # apart from the model's, since they are none of its state
    for handle, value in _assignments(graph, range(len(graph))):
        if value in paths:
            variable = Variable(graph.nodes[handle[0]].name, DType.string, (), store)
            variable.assign(paths[value])
            yield handle, variable


def _assignments(graph: Graph, numbers: Iterable[int]) -> Iterator[list[Tensor]]:
    for number in numbers:
        if graph.nodes[number].op == "AssignVariableOp" and len(graph.inputs(number)) == 2:
            yield [origin(graph, tensor) for tensor in graph.inputs(number)]
