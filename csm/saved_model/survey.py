"""Find everything in a graph that csm lacks, and each op that would use files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from csm.dtypes import Array, DType
from csm.errors import Code, from_exception
from csm.graph.constants import Selectors, with_constants
from csm.graph.core import Graph, Node
from csm.graph.expanding import expand
from csm.graph.importing import Library
from csm.graph.inlining import body_names
from csm.graph.internal import BODIES
from csm.graph.tf1 import structure
from csm.ops.registry import control_ops, find_op, names_in
from csm.ops.traits import Role
from csm.runtime.frontend.calls import inline_all

Item = TypeVar("Item")
# How often bodies are looked at again for a caller's constants, which could go on exponentially.
_MOST_REVISITS = 1000


class Verdict(NamedTuple):
    """`problem` is the first reason why it cannot run, and the next three sets hold them all.

    `unsupported` describes dtypes and attributes. `missing`, `reads` and `writes` hold ops' names.
    """

    problem: str | None = None
    missing: frozenset[str] = frozenset()
    unsupported: frozenset[str] = frozenset()
    extras: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()

    @staticmethod
    def of_all(verdicts: Iterable[Verdict]) -> Verdict:
        problems, *sets = zip(Verdict(), *verdicts, strict=True)
        problem = next(filter(None, problems), None)
        return Verdict(problem, *[frozenset[str]().union(*each) for each in sets])

    @staticmethod
    def of_each(judge: Callable[[Item], Verdict], items: Iterable[Item]) -> Verdict:
        """An item that cannot be judged hides nothing about the others."""
        return Verdict.of_all(attempt(partial(judge, item)) for item in items)

    @property
    def obstacles(self) -> Verdict:
        """What matters to something that only depends on this."""
        return Verdict(self.problem, self.missing, self.unsupported, self.extras)


def attempt(judge: Callable[[], Verdict]) -> Verdict:
    try:
        return judge()
    except Exception as cause:
        error = from_exception(cause)
        unsupported = [error.message] if error.code is Code.UNIMPLEMENTED else []
        return Verdict(str(error), unsupported=frozenset(unsupported))


class Survey:
    """Looks at each node that would run, in calls, branches and loops too."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._functions: dict[str, Verdict] = {}
        self._revisits = 0

    def of_graph(self, graph: Graph) -> Verdict:
        return attempt(partial(self._of_nodes, graph.copy()))

    def _of_nodes(self, graph: Graph) -> Verdict:
        graph = structure(graph)
        inline_all(graph, self._library)
        return Verdict.of_each(partial(self._of_node, graph), graph.needed())

    def _of_node(self, graph: Graph, number: int) -> Verdict:
        node = graph.nodes[number]
        if node.proto is None and (BODIES in node.attrs or node.op.startswith("_")):
            bodies = node.attrs.get(BODIES)
            return self._with_constants(graph, number, bodies) if bodies else Verdict()
        own = _of_op(node)
        if own.missing or own.unsupported:
            return own
        if node.op in names_in("csm.ops.fused"):
            expand(graph, number)
        if (op := find_op(node.op)) and op.calls:
            callees = op.callees(node.attrs).values()
            return Verdict.of_all([own, Verdict.of_each(self._of_function, callees)])
        names = body_names(node.op, node.attrs)
        inner = Verdict.of_each(self._of_function, names)
        if inner.obstacles != Verdict() and self._revisits < _MOST_REVISITS:
            self._revisits += 1
            inner = self._with_constants(graph, number, [*map(self._library.graph, names)], inner)
        return Verdict.of_all([own, inner])

    def _of_function(self, name: str) -> Verdict:
        if name not in self._functions:
            self._functions[name] = Verdict()  # in case it runs itself
            self._functions[name] = self.of_graph(self._library.graph(name))
        return self._functions[name]

    def _with_constants(
        self, graph: Graph, number: int, bodies: list[Graph], without: Verdict | None = None
    ) -> Verdict:
        """As in the compiler, the constants among the arguments may rule a branch out."""
        is_loop = graph.nodes[number].op in control_ops(Role.WHILE)
        selectors, constants = Selectors(graph), dict[int, Array]()
        for place, tensor in enumerate(graph.inputs(number)[not is_loop :]):
            source = graph.nodes[selectors.source(tensor)[0]]
            is_selector = source.op == "Const" and source.attrs["dtype"] in (
                DType.bool,
                DType.int32,
            )
            if is_selector and not source.attrs["value"].ndim:
                constants[place] = source.attrs["value"]
        if without and not constants:
            return without
        return Verdict.of_each(self.of_graph, with_constants(bodies, constants, is_loop))


def _of_op(node: Node) -> Verdict:
    names = frozenset([node.op])
    if (op := find_op(node.op)) is None:
        return Verdict(missing=names)
    stream = node.attrs.get("output_stream", "")
    files = None if node.op == "PrintV2" and not stream.startswith("file://") else op.files
    # Only expanding a fused op settles its attributes.
    reasons = (
        [] if node.op in names_in("csm.ops.fused") else op.refusals(op.with_defaults(node.attrs))
    )
    return Verdict(
        unsupported=frozenset(x if op.name in x else f"{op.name}: {x}" for x in reasons),
        extras=frozenset([op.extra.name] if op.extra and not op.extra.is_installed() else []),
        reads=names if files == "read" else frozenset(),
        writes=names if files == "write" else frozenset(),
    )
