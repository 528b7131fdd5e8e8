"""Work out whether csm can run each part of a model, without running or restoring anything."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from csm.errors import from_exception
from csm.graph.core import Graph, Node
from csm.graph.inlining import body_names, inline_calls
from csm.graph.internal import BODIES
from csm.graph.tf1 import structure
from csm.ops.registry import find_op
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.loading import Loaded
from csm.saved_model.tf1.graph_signatures import GraphSignature
from csm.saved_model.tf2.objects import Objects


class Verdict(NamedTuple):
    """`problem` is the first reason why it cannot run. The sets hold ops' names."""

    problem: str | None = None
    missing: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()

    @staticmethod
    def of_all(verdicts: Iterable[Verdict]) -> Verdict:
        problems, *sets = zip(Verdict(), *verdicts, strict=True)
        problem = next(filter(None, problems), None)
        return Verdict(problem, *[frozenset[str]().union(*each) for each in sets])

    @property
    def obstacles(self) -> Verdict:
        """What matters to something that only depends on this."""
        return Verdict(self.problem, self.missing)


class Assessor:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._engine = loaded.engine
        self._traces: dict[str, Verdict] = {}
        self.loading = _attempt(self._of_loading)

    def signature(self, signature: Signature) -> Verdict:
        objects = self._loaded.objects
        if objects and not isinstance(signature, GraphSignature):
            return self.function(objects.signatures[signature.key])
        assert isinstance(signature, GraphSignature)
        feeds = list(dict.fromkeys(signature.feeds))
        own = _attempt(partial(self._of_cut, feeds, list(signature.fetches), []))
        return own if objects else Verdict.of_all([own, self.loading.obstacles])

    def function(self, number: int) -> Verdict:
        """Over all of its traces."""
        return _attempt(lambda: Verdict.of_all(map(self._of_trace, self._trace_names(number))))

    @property
    def _objects(self) -> Objects:
        assert self._loaded.objects
        return self._loaded.objects

    def _of_loading(self) -> Verdict:
        if self._loaded.objects:
            return Verdict.of_all(map(self._of_set_up, range(len(self._objects.kinds))))
        meta_graph = self._loaded.meta_graph
        targets = self._loaded.set_up_targets()
        if self._loaded.saver_has_work():
            targets.insert(0, meta_graph.saver_def.restore_op_name)
        return Verdict.of_all(self._of_cut([], [], [target]) for target in targets)

    def _of_set_up(self, number: int) -> Verdict:
        """Making a resource, restoring it and initialising it."""
        tree = self._objects.tree
        saveables = tree.node(number).saveable_objects.values()
        functions = [n for each in saveables for n in (each.save_function, each.restore_function)]
        if self._objects.kind(number) == "resource":
            children = tree.children(number)
            functions += [children[x] for x in ("_create_resource", "_initialize") if x in children]
        return Verdict.of_all(self._of_body(x) for n in functions for x in self._trace_names(n))

    def _trace_names(self, number: int) -> list[str]:
        return [trace.name for trace in self._objects.function(number).traces]

    def _of_trace(self, name: str) -> Verdict:
        captures = self._objects.captures(name)
        resources = [n for n in captures if self._objects.kind(n) == "resource"]
        set_up = [self._of_set_up(number).obstacles for number in resources]
        return Verdict.of_all([self._of_body(name), *set_up])

    def _of_body(self, name: str) -> Verdict:
        if name not in self._traces:
            self._traces[name] = self._judge(
                self._engine.library.graph(name), lambda: self._objects.program(name)
            )
        return self._traces[name]

    def _of_cut(self, feeds: list[str], fetches: list[str], targets: list[str]) -> Verdict:
        graph = self._loaded.session.graph.cut(feeds, fetches, targets)
        return self._judge(graph, lambda: self._engine.toolchain.program(graph.copy()))

    def _judge(self, graph: Graph, compile_graph: Callable[[], object]) -> Verdict:
        """The compiler has the last word, but stops at the first problem. The walk finds all."""
        walked = _attempt(lambda: Verdict.of_all(map(_of_node, self._nodes(graph, set()))))
        try:
            compile_graph()
        except Exception as cause:
            return walked._replace(problem=str(from_exception(cause)))
        return Verdict(reads=walked.reads, writes=walked.writes)

    def _nodes(self, graph: Graph, seen: set[str]) -> Iterator[Node]:
        """Each node of the model's own that would run, in branches and loops too."""
        library = self._engine.library
        graph = structure(graph.copy())
        inline_calls(graph, library)
        for number in graph.needed():
            if (node := graph.nodes[number]).proto is None:
                bodies = node.attrs.get(BODIES, ())
            else:
                yield node
                names = set(body_names(node.op, node.attrs) if find_op(node.op) else ()) - seen
                seen |= names
                bodies = [library.graph(name) for name in names]
            for body in bodies:
                yield from self._nodes(body, seen)


def _of_node(node: Node) -> Verdict:
    names = frozenset([node.op])
    if (op := find_op(node.op)) is None:
        return Verdict(missing=names - {"NoOp"})
    if node.op == "PrintV2" and not node.attrs.get("output_stream", "").startswith("file://"):
        return Verdict()
    return {"read": Verdict(reads=names), "write": Verdict(writes=names), None: Verdict()}[op.files]


def _attempt(judge: Callable[[], Verdict]) -> Verdict:
    try:
        return judge()
    except Exception as cause:
        return Verdict(str(from_exception(cause)))
