"""Inline whatever a graph calls: functions, and StableHLO modules."""

from csm.graph.core import Graph
from csm.graph.importing import Library
from csm.graph.inlining import inline_calls
from csm.ops.registry import names_in
from csm.process.forking import delaying_fork


def inline_all(graph: Graph, library: Library) -> None:
    inline_calls(graph, library)
    xla = names_in("csm.ops.xla") - names_in("csm.ops.xla.slices")
    if not xla.isdisjoint([node.op for node in graph.nodes]):
        with delaying_fork():
            from csm.stablehlo.linking import Linker

        Linker(library).link(graph)
