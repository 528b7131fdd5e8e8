"""Work out whether csm can run each part of a model, without running or restoring anything."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from csm.errors import from_exception
from csm.graph.core import Graph
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.loading import Loaded
from csm.saved_model.survey import Survey, Verdict, attempt
from csm.saved_model.tf1.graph_signatures import GraphSignature
from csm.saved_model.tf2.objects import Objects


class Assessor:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._engine = loaded.engine
        self._survey = Survey(loaded.engine.library)
        self._traces: dict[str, Verdict] = {}
        self.loading = attempt(self._of_loading)

    def signature(self, signature: Signature) -> Verdict:
        objects = self._loaded.objects
        if objects and not isinstance(signature, GraphSignature):
            return self.function(objects.signatures[signature.key])
        assert isinstance(signature, GraphSignature)
        feeds = list(dict.fromkeys(signature.feeds))
        own = attempt(partial(self._of_cut, feeds, list(signature.fetches), []))
        return own if objects else Verdict.of_all([own, self.loading.obstacles])

    def function(self, number: int) -> Verdict:
        """Over all of its traces."""
        return attempt(lambda: Verdict.of_each(self._of_trace, self._trace_names(number)))

    @property
    def _objects(self) -> Objects:
        assert self._loaded.objects
        return self._loaded.objects

    def _of_loading(self) -> Verdict:
        if self._loaded.objects:
            return Verdict.of_each(self._of_set_up, range(len(self._objects.kinds)))
        meta_graph = self._loaded.meta_graph
        targets = self._loaded.set_up_targets()
        if self._loaded.saver_has_work():
            targets.insert(0, meta_graph.saver_def.restore_op_name)
        return Verdict.of_each(lambda target: self._of_cut([], [], [target]), targets)

    def _of_set_up(self, number: int) -> Verdict:
        """Making a resource, restoring it and initialising it."""
        tree = self._objects.tree
        saveables = tree.node(number).saveable_objects.values()
        functions = [n for each in saveables for n in (each.save_function, each.restore_function)]
        if self._objects.kind(number) == "resource":
            children = tree.children(number)
            functions += [children[x] for x in ("_create_resource", "_initialize") if x in children]
        return Verdict.of_each(self._of_body, [x for n in functions for x in self._trace_names(n)])

    def _trace_names(self, number: int) -> list[str]:
        return [trace.name for trace in self._objects.function(number).traces]

    def _of_trace(self, name: str) -> Verdict:
        captures = self._objects.captures(name)
        resources = [n for n in captures if self._objects.kind(n) == "resource"]
        set_up = Verdict.of_each(self._of_set_up, resources)
        return Verdict.of_all([self._of_body(name), set_up.obstacles])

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
        """The compiler has the last word, but stops at the first problem. The survey finds all."""
        found = self._survey.of_graph(graph)
        try:
            compile_graph()
        except Exception as cause:
            return found._replace(problem=str(from_exception(cause)))
        return Verdict(reads=found.reads, writes=found.writes)
