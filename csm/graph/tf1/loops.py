"""Replace a frame by one While node in its parent.

Each variable of a TF1 loop has this form, where all the Switches test one LoopCond:

    Enter -> Merge -> Switch:1 -> ... -> NextIteration -> (the Merge)
                      Switch:0 -> Exit
"""

from csm.dtypes import DType
from csm.errors import invalid, unimplemented
from csm.graph.constants import IDENTITIES, SWITCHES
from csm.graph.core import Graph, Node
from csm.graph.importing import ARGUMENT, Tensor
from csm.graph.internal import (
    BODIES,
    FORWARD,
    add_argument,
    add_constant,
    add_scalar_check,
    add_value,
    forward,
    label,
)
from csm.graph.tf1.frames import Frame, plain_op
from csm.ops.registry import find_op


def collapse_frame(graph: Graph, frame: Frame) -> None:
    """The frames inside this one must have been collapsed."""
    assert frame.parent
    if frame.back_edges:
        _Loop(graph, frame).collapse()
    else:
        frame.parent.members += frame.members
        for number in frame.exits:
            forward(graph, number, graph.inputs(number))
    for number in frame.enters:
        forward(graph, number, graph.inputs(number))


class _Loop:
    """`step` is a copy of the frame, with an argument for each tensor of the loop's state."""

    def __init__(self, graph: Graph, frame: Frame) -> None:
        self._graph, self._frame = graph, frame
        self._step = Graph()
        self._places: dict[int, int] = {}
        # For each tensor of the state, its first value (in `graph`) and its next (in `step`).
        self._initial: list[Tensor] = []
        self._next: list[Tensor] = []
        self._state_index: dict[Tensor, int] = {}
        self._condition = self._find_condition()
        self._switches = {n for n in frame.members if self._is_loop_switch(n)}

    def collapse(self) -> None:
        graph, frame = self._graph, self._frame
        self._copy_members()
        self._add_state()
        exits = {number: self._exit_index(number) for number in frame.exits}
        loop = graph.add(Node(frame.name, "While", {BODIES: self._bodies()}))
        graph.connect(loop, self._initial, frame.enters)
        assert frame.parent
        frame.parent.members.append(loop)
        for number, index in exits.items():
            graph.connect(number, ())
            forward(graph, number, [(loop, index)])

    def _find_condition(self) -> int:
        found = [n for n in self._frame.members if self._graph.nodes[n].op == "LoopCond"]
        if len(found) != 1:
            raise invalid(f"{self._frame} must have one LoopCond, but has {len(found)}")
        return found[0]

    def _is_loop_switch(self, number: int) -> bool:
        if plain_op(self._graph, number) != "Switch":
            return False
        inputs = self._graph.inputs(number)
        return len(inputs) == 2 and self._behind_identities(inputs[1]) == (self._condition, 0)

    def _behind_identities(self, tensor: Tensor) -> Tensor:
        while self._graph.nodes[tensor[0]].op in IDENTITIES:
            if tensor[1] >= len(inputs := self._graph.inputs(tensor[0])):
                break
            tensor = inputs[tensor[1]]
        return tensor

    def _copy_members(self) -> None:
        graph, step, frame, places = self._graph, self._step, self._frame, self._places
        for number in frame.enters:
            places[number] = step.add(Node(graph.nodes[number].name, FORWARD))
        for number in sorted(frame.members):
            places[number] = step.add(graph.nodes[number])
        first_only = {n for n in frame.enters if not graph.nodes[n].attrs.get("is_constant")}
        for number in frame.members:
            inputs = graph.inputs(number)
            if number not in frame.back_edges and any(n in first_only for n, _ in inputs):
                raise unimplemented(
                    f"{label(graph, number)} reads an Enter that only the first pass of {frame} has"
                )
            controls = [places[source] for source in graph.controls(number)]
            step.connect(places[number], [(places[n], port) for n, port in inputs], controls)

    def _add_state(self) -> None:
        graph, step, frame, places = self._graph, self._step, self._frame, self._places
        indexed = {n for member in frame.members for n, port in graph.inputs(member) if port == 1}
        for merge, (place, next_iteration) in frame.back_edges.items():
            name, (first,) = graph.nodes[merge].name, graph.inputs(merge)
            following = places[next_iteration], 0
            forward(step, following[0], step.inputs(following[0]))
            if graph.nodes[merge].op != "RefMerge":
                first = self._outside(add_value(graph, name, first))
                following = add_value(step, name, following)
            outputs = [self._carry((merge, 0), first, following)]
            if merge in indexed:
                first = self._outside(add_constant(graph, name, 1 - place))
                outputs.append(self._carry((merge, 1), first, add_constant(step, name, place)))
            forward(step, places[merge], outputs)
        for enter in frame.enters:
            if graph.nodes[enter].attrs.get("is_constant"):
                step.connect(places[enter], [self._carry((enter, 0), (enter, 0), None)])

    def _outside(self, tensor: Tensor) -> Tensor:
        assert self._frame.parent
        self._frame.parent.members.append(tensor[0])
        return tensor

    def _carry(self, tensor: Tensor, first: Tensor, following: Tensor | None) -> Tensor:
        argument = add_argument(self._step, self._graph.nodes[tensor[0]].name)
        self._state_index[tensor] = len(self._initial)
        self._initial.append(first)
        self._next.append(following or argument)
        return argument

    def _exit_index(self, number: int) -> int:
        graph = self._graph
        switch, port = self._behind_identities(graph.inputs(number)[0])
        if switch not in self._switches or port:
            raise invalid(f"{label(graph, number)} must read output 0 of a Switch on its LoopCond")
        data = graph.inputs(switch)[0]
        if (index := self._state_index.get(self._behind_identities(data))) is None:
            raise unimplemented(f"{label(graph, number)} gives something that is no loop variable")
        waits = [data[0], *graph.controls(switch), *graph.controls(number)]
        self._step.effects += [self._places[source] for source in waits]
        return index

    def _bodies(self) -> tuple[Graph, Graph]:
        step, name = self._step, self._frame.name
        switches = {self._places[number] for number in self._switches}
        verdict = add_scalar_check(step, name, (self._places[self._condition], 0), DType.bool)
        condition, body = step.copy(), step.copy()
        condition.results, body.results, body.effects = [verdict], self._next, []
        for switch in switches:
            forward(body, switch, [step.inputs(switch)[0]] * 2)
        in_condition, in_body = set(condition.needed()), body.needed()
        after_end = {(switch, 0) for switch in switches}
        if switches & in_condition or any(after_end & {*body.inputs(n)} for n in in_body):
            raise unimplemented(f"{self._frame} does work between its last test and its Exits")
        if any(_may_not_repeat(step.nodes[n]) for n in in_condition.intersection(in_body)):
            return self._tested_in_body(verdict)
        return condition, body

    def _tested_in_body(self, verdict: Tensor) -> tuple[Graph, Graph]:
        """For a condition that shares stateful work with the body: a flag carries its verdict."""
        body, condition, name = self._step, Graph(), self._frame.name
        for argument, following in zip(body.arguments, self._next, strict=True):
            if following != (argument, 0):
                kept = body.add(Node(name, "Switch"), [(argument, 0), verdict])
                changed = body.add(Node(name, "Switch"), [following, verdict])
                following = body.add(Node(name, "RefMerge"), [(kept, 0), (changed, 1)]), 0
            body.results.append(following)
        add_argument(body, name)
        body.results.append(verdict)
        self._initial.append(self._outside(add_constant(self._graph, name, True)))
        condition.results = [add_argument(condition, name) for _ in body.arguments][-1:]
        return condition, body


def _may_not_repeat(node: Node) -> bool:
    if node.op in (FORWARD, ARGUMENT) or node.op in SWITCHES:
        return False
    op = find_op(node.op)
    return op is None or not op.is_pure
