"""Run the two steps of the rearrangement over a GraphDef, and write the result as protos."""

from collections.abc import Callable, Iterator
from typing import Any

from csm.errors import Code, Error
from csm.graph.core import Graph
from csm.graph.importing import Tensor, import_graph
from csm.graph.internal import MAX_NESTING
from csm.graph.rearranging.calls import CallInliner
from csm.graph.rearranging.copies import add_effect
from csm.graph.rearranging.effects import CALLS, CONTROL_FLOW, has_own_effect
from csm.graph.rearranging.functions import Functions
from csm.graph.rearranging.reordering import Reorderer
from csm.process.collector import CollectorPaused
from csm.proto import messages
from csm.proto.messages import Message

_RUNS_FUNCTIONS = CALLS | CONTROL_FLOW


class Rearranger:
    """Uses up `graph_def`. The lists name what `run` changed, as `function/node` in a function."""

    def __init__(self, graph_def: Message, recursive: bool) -> None:
        self.inlined: list[str] = []
        self.rewritten: list[str] = []
        self.functions = Functions(graph_def.library)
        self._graph_def, self._recursive = graph_def, recursive
        bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
        ops = {node.op for nodes in bodies for node in nodes} - self.functions.definitions.keys()
        # Where nothing writes, order cannot matter, and TensorFlow's own edges are enough.
        self._keeps_order = any(map(has_own_effect, ops))
        self._definitions: dict[str, Message] = {}
        self._replacements: dict[str, str] = {}
        self._depth = 0

    def run(self) -> Message:
        with CollectorPaused():
            self._rewrite_top_level(self._graph_def)
        return self._graph_def

    def _rewrite_top_level(self, source: Message) -> None:
        graph, _ = import_graph(source)
        original = graph.copy()
        calls = self._rewrite(graph, source.node, "")

        def spell(tensor: Tensor) -> str:
            node, port = graph.nodes[tensor[0]], tensor[1]
            if tensor[0] >= len(original):
                port = self.functions.true_port(node, port)
            return f"{node.name}:{port}" if port else node.name

        _write_back(graph, original, calls, source.node, spell)

    def _rewrite(self, graph: Graph, node_defs: Message, place: str) -> list[int]:
        """Gives the calls that were inlined."""
        calls = CallInliner(
            graph, node_defs, self.functions, is_top_level=not place, keeps_order=self._keeps_order
        ).run()
        self.inlined += [place + graph.nodes[call].name for call in calls]
        reorderer, gone = Reorderer(graph, self.functions, self._definition), set(calls)
        for number, node in enumerate(graph.nodes):
            if node.op not in _RUNS_FUNCTIONS or number in gone:
                continue
            if reorderer.rewrite(number):
                self.rewritten.append(place + node.name)
            elif self._recursive:
                for reference in _function_references(node.proto):
                    reference.name = self._replacement(reference.name)
        graph.effects += reorderer.redirect_readers(self._keeps_order)
        return calls

    def _definition(self, name: str) -> Message:
        """The function, with its body rewritten if the rearrangement is recursive."""
        if name not in self._definitions:
            # Set first, for a function that calls itself.
            function = self._definitions[name] = self.functions.definition(name)
            if self._recursive and any(node.op in _RUNS_FUNCTIONS for node in function.node_def):
                if self._depth == MAX_NESTING:
                    problem = f"functions are nested more than {MAX_NESTING} deep"
                    raise Error(Code.RESOURCE_EXHAUSTED, problem)
                self._depth += 1
                self._definitions[name] = self._rewrite_function(function)
                self._depth -= 1
        return self._definitions[name]

    def _replacement(self, name: str) -> str:
        """For a node that keeps its order: a rewritten copy of its function, if that differs."""
        if name not in self._replacements:
            original = self.functions.definition(name)
            # TensorFlow may swap such a function for a twin, which it finds by that attribute.
            function = original if "api_implements" in original.attr else self._definition(name)
            is_same = function == original
            self._replacements[name] = name if is_same else self.functions.add_copy(function)
        return self._replacements[name]

    def _rewrite_function(self, function: Message) -> Message:
        copy = messages.FunctionDef()
        copy.CopyFrom(function)
        graph = self.functions.import_function(copy)
        original, old_effects = graph.copy(), [graph.nodes[n].name for n in graph.effects]
        calls = self._rewrite(graph, copy.node_def, f"{function.signature.name}/")

        def spell(tensor: Tensor) -> str:
            return self.functions.spell(graph, tensor)

        _write_back(graph, original, calls, copy.node_def, spell)
        for result, tensor in zip(copy.signature.output_arg, graph.results, strict=True):
            copy.ret[result.name] = spell(tensor)
        effects = [graph.nodes[number].name for number in graph.effects]
        renamed = dict(zip(old_effects, effects, strict=False))
        copy.control_ret.update({key: renamed[x] for key, x in function.control_ret.items()})
        for name in effects[len(old_effects) :]:
            add_effect(copy, name)
        return copy


def _function_references(node_def: Message) -> Iterator[Any]:
    for _, value in sorted(node_def.attr.items()):
        yield from [value.func] if value.HasField("func") else value.list.func


def _write_back(
    graph: Graph,
    original: Graph,
    calls: list[int],
    node_defs: Message,
    spell: Callable[[Tensor], str],
) -> None:
    """Update the protos, and drop the inlined calls. Unchanged nodes stay as they were written."""
    nodes, old_count = graph.nodes, len(original)
    for number in range(len(graph.arguments), len(graph)):
        inputs, controls = edges = graph.inputs(number), graph.controls(number)
        if number >= old_count or edges != (original.inputs(number), original.controls(number)):
            node = nodes[number]
            waits = [f"^{nodes[source].name}" for source in dict.fromkeys(controls)]
            node.proto.name, node.proto.input[:] = node.name, [*map(spell, inputs), *waits]
    if gone := {nodes[call].name for call in calls}:
        node_defs.sort(key=lambda node_def: node_def.name in gone)
        del node_defs[-len(gone) :]
