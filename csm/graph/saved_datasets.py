"""A dataset that a model holds still names resources of the process that saved it."""

from csm.graph.core import Graph, Node

# Each takes a cache or a generator of seeds last, and makes its own if that one does not exist.
_SELF_SUFFICIENT = "CacheDatasetV2", "ShuffleDatasetV3", "RandomDatasetV2"


def drop_stale_handles(graph: Graph) -> None:
    for number in graph.needed():
        if graph.nodes[number].op in _SELF_SUFFICIENT:
            for source, _ in graph.inputs(number)[-1:]:
                if graph.nodes[source].op == "Const":
                    graph.replace(source, Node(graph.nodes[source].name, "DummyMemoryCache"))
