"""Inline whatever a graph calls: functions, and StableHLO modules."""

from csm.graph.core import Graph
from csm.graph.importing import Library
from csm.graph.inlining import inline_calls
from csm.ops.registry import names_in
from csm.process.forking import delaying_fork


def inline_all(graph: Graph, library: Library) -> None:
    inline_calls(graph, library)
    xla = names_in("csm.ops.xla") - names_in("csm.ops.xla.slices")
    ops = {node.op for node in graph.nodes}
    if not names_in("csm.ops.data").isdisjoint(ops):
        with delaying_fork():
            from csm.graph.saved_datasets import drop_stale_handles

        drop_stale_handles(graph)
    if not xla.isdisjoint(ops):
        with delaying_fork():
            from csm.stablehlo.linking import Linker

        Linker(library).link(graph)
