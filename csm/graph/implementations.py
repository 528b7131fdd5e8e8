"""Where several functions implement one interface, call the one that is meant for a CPU.

A function under a gradient tape comes as a pair. The forward one gives its intermediate values
after its results, and the backward one takes them last, so the two can only be swapped together.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

from csm.graph.constants import Selectors
from csm.graph.core import Graph, Node
from csm.graph.importing import Library, Tensor, must_compile
from csm.graph.internal import FORWARD
from csm.proto.messages import Message

Call: TypeAlias = tuple[int, str]

_BACKWARD, _FORWARD = "backward_function_name", "forward_function_name"


class Implementations:
    def __init__(self, library: Library) -> None:
        self._functions = library.definitions
        self._families: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, function in self._functions.items():
            if interface := _text(function, "api_implements"):
                self._families[interface, _role(function)].append(name)
        self._under_xla = _only_under_xla(self._functions)

    def choose(
        self, graph: Graph, calls: list[Call], callers: Mapping[int, tuple[str, ...]]
    ) -> list[Call]:
        """The calls to inline next. Pairs wait for the rest, which may hide one of their halves."""
        swaps = {call: self.for_cpu(name, callers.get(call, ())) for call, name in calls}
        paired = {c for c, name in calls if swaps[c] and _role(self._functions[name])}
        if plain := [(call, swaps[call] or name) for call, name in calls if call not in paired]:
            return plain
        names = dict(calls)
        for call, name in calls:
            if (other := swaps[call]) and _role(self._functions[name]) == _BACKWARD:
                self._swap_pair(graph, call, other, names)
        return list(names.items())

    def for_cpu(self, name: str, chain: tuple[str, ...] = ()) -> str | None:
        """Another function, if TensorFlow would call that. XLA compiles what it is given."""
        function = self._functions.get(name)
        if function is None or _is_for_cpu(function) or name in self._under_xla:
            return None
        if any(must_compile(self._functions[caller]) for caller in chain):
            return None
        role = _role(function)
        family = self._families.get((_text(function, "api_implements"), role), [])
        if len({_shared_dtypes(self._functions[each], role) for each in family}) != 1:
            return None
        return next((x for x in family if _is_for_cpu(self._functions[x]) and x not in chain), None)

    def _swap_pair(self, graph: Graph, call: int, other: str, names: dict[int, str]) -> None:
        """Unless something besides the backward function reads the intermediate values."""
        old, new = self._functions[names[call]], self._functions[other]
        plain = self._families.get((_text(old, "api_implements"), ""))
        if not plain or _text(new, _BACKWARD) not in self._functions:
            return
        first = len(self._functions[plain[0]].signature.output_arg)
        kept, given = [
            [(call, port) for port in range(first, len(x.signature.output_arg))] for x in (old, new)
        ]
        source, intermediates = Selectors(graph).source, set(kept)
        if not intermediates.isdisjoint(map(source, graph.results)):
            return
        takes = len(self._functions[_text(new, _BACKWARD)].signature.input_arg)
        copies: list[int] = []
        backward: dict[int, list[Tensor]] = {}
        for number in graph.needed():
            inputs = graph.inputs(number)
            sources, gradients = list(map(source, inputs)), len(inputs) - len(kept)
            if intermediates.isdisjoint(sources):
                continue
            if graph.nodes[number].op in ("Identity", FORWARD) and len(inputs) == 1:
                copies.append(number)
            elif names.get(number) == _text(old, _BACKWARD) and sources[gradients:] == kept:
                backward[number] = [*inputs[:gradients], *given]
            else:
                return
        if any(len(inputs) != takes for inputs in backward.values()):
            return
        for number in copies:
            graph.replace(number, Node(graph.nodes[number].name, "NoOp"))
            graph.connect(number, (), [graph.inputs(number)[0][0], *graph.controls(number)])
        for number, inputs in backward.items():
            graph.connect(number, inputs, graph.controls(number))
        names |= {call: other} | dict.fromkeys(backward, _text(new, _BACKWARD))


def _text(function: Message, attr: str) -> str:
    return str(function.attr[attr].s.decode(errors="replace")) if attr in function.attr else ""


def _role(function: Message) -> str:
    """The attribute that names the other half of its pair, if it has one."""
    return next((attr for attr in (_BACKWARD, _FORWARD) if attr in function.attr), "")


def _is_for_cpu(function: Message) -> bool:
    return _text(function, "api_preferred_device") == "CPU"


def _shared_dtypes(function: Message, role: str) -> tuple[tuple[int, ...], ...]:
    """What the implementations of an interface must agree on: all but the intermediate values."""
    inputs = () if role == _FORWARD else function.signature.input_arg
    outputs = () if role == _BACKWARD else function.signature.output_arg
    return tuple(tuple(arg.type for arg in args) for args in (inputs, outputs))


def _only_under_xla(functions: Mapping[str, Message]) -> set[str]:
    """The functions that nothing runs except within a `jit_compile=True` function."""
    compiled = {name for name, function in functions.items() if must_compile(function)}
    if not compiled:
        return set()
    callees = {name: _mentions(function) & functions.keys() for name, function in functions.items()}
    called = set[str]().union(*callees.values())
    reached, pending = set(), list(functions.keys() - called)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += () if name in compiled else callees[name]
    return functions.keys() - reached


def _mentions(function: Message) -> set[str]:
    attrs = [node.attr[name] for node in function.node_def for name in node.attr]
    named = [each.name for attr in attrs for each in (attr.func, *attr.list.func)]
    return {*named, *(node.op for node in function.node_def)}
