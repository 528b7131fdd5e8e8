"""The maximum spanning tree of a directed graph, by the method of Chu, Liu and Edmonds."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import failed_precondition, invalid
from csm.ops.context import Context
from csm.ops.operands import sizes_of
from csm.ops.registry import op


class _Graph:
    """Node 0 is the source of the roots. A cycle of best arcs becomes one more node."""

    def __init__(self, scores: Array) -> None:
        count = scores.shape[1]
        # For each node, its best arc from each original node: the score, and the original target.
        self.scores = [scores[0], *scores]
        self.targets = [np.full(count, node) for node in range(count)]
        self.outermost = np.arange(count)
        self.parents: dict[int, int] = {}
        self.sources: dict[int, int] = {}

    def choose(self, node: int) -> None:
        scores = self.scores[node]
        self.sources[node] = len(scores) - 1 - int(scores[::-1].argmax())
        if scores[self.sources[node]] == -np.inf:
            raise failed_precondition("the graph has no spanning tree")
        cycle = [node]
        while (before := int(self.outermost[self.sources[cycle[-1]]])) != node:
            if before not in self.sources:
                return
            cycle.append(before)
        self._contract(cycle)

    def _contract(self, cycle: list[int]) -> None:
        gains = np.array([self.scores[x] - self.scores[x][self.sources[x]] for x in cycle])
        inside = (self.outermost == np.array(cycle)[:, None]).any(axis=0)
        self.outermost[inside] = len(self.scores)
        self.parents |= dict.fromkeys(cycle, len(self.scores))
        self.scores.append(np.where(inside, -np.inf, gains.max(axis=0)))
        targets = np.array([self.targets[x] for x in cycle])
        self.targets.append(targets[gains.argmax(axis=0), np.arange(len(inside))])

    def expand(self) -> Array:
        """The source of each original node. An arc into a cycle displaces one of the cycle's."""
        found, displaced = np.zeros_like(self.outermost), set()
        for node in reversed(self.sources):
            if node not in displaced:
                inner = int(self.targets[node][self.sources[node]])
                found[inner] = self.sources[node]
                while inner != node:
                    displaced.add(inner)
                    inner = self.parents[inner]
        return found[1:]


def _best_sources(given: Array, is_forest: bool, context: Context) -> Array:
    """`given[target, source]` scores an arc, and the diagonal scores a root."""
    nodes = np.arange(len(given))
    scores = np.column_stack([given.diagonal(), given])
    scores = scores.astype(np.float64) if given.dtype.kind == "i" else scores
    scores[~np.isfinite(scores)] = scores[nodes, nodes + 1] = -np.inf
    if not is_forest and (present := scores[scores > -np.inf]).size:
        scores[:, 0] -= 1 + (len(given) + 1) * np.ptp(present)  # more than a second root could gain
    graph, node = _Graph(scores), 1
    while node < len(graph.scores):
        context.poll()
        graph.choose(node)
        node += 1
    sources = graph.expand()
    if not is_forest and (sources == 0).sum() != 1:
        raise failed_precondition("the graph has no spanning tree with one root")
    return np.where(sources == 0, nodes, sources - 1)


@op(
    "MaxSpanningTree(num_nodes: int32, scores: T) -> max_scores: T, argmax_sources: int32",
    dtypes=(DType.int32, DType.float32, DType.float64),
)
def max_spanning_tree(
    num_nodes: Array, scores: Array, *, context: Context, forest: bool = False
) -> tuple[Array, Array]:
    (count,) = sizes_of(num_nodes, "num_nodes", None)
    size = sizes_of(scores, "scores", count, None, None)[1]
    sizes_of(scores, "scores", count, size, size)
    totals, sources = np.zeros(count, scores.dtype), np.full((count, size), -1, np.int32)
    for row, nodes in enumerate(num_nodes.tolist()):
        if not 0 < nodes <= size:
            raise invalid(f"num_nodes must be from 1 to {size}, not {nodes}")
        sources[row, :nodes] = best = _best_sources(scores[row, :nodes, :nodes], forest, context)
        totals[row] = scores[row, np.arange(nodes), best].sum(dtype=scores.dtype)
    return totals, sources
