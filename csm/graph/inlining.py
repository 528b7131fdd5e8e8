"""Replace calls by the bodies of the functions that they call."""

from typing import TYPE_CHECKING

from csm.errors import Code, Error, invalid, unimplemented
from csm.graph.constants import Selectors, branch_taken
from csm.graph.core import Graph, Node
from csm.graph.importing import Library, Tensor
from csm.graph.internal import BODIES, FORWARD
from csm.graph.tf1 import structure
from csm.ops.registry import control_ops, names_in
from csm.ops.traits import Role
from csm.process import limits
from csm.process.forking import delaying_fork
from csm.proto.attrs import Attrs
from csm.proto.messages import Message

if TYPE_CHECKING:
    from csm.graph.implementations import Implementations

MAX_NODES = 2_000_000
MAX_CALL_DEPTH = 200
# Roughly what a node costs in Python objects, for holding a graph to a memory limit.
BYTES_PER_NODE = 500
# Beyond this size, it is worth working out how large a graph will become.
_LARGE = 20_000
_CALL_OPS = control_ops(Role.CALL)
_BRANCH_OPS = control_ops(Role.IF, Role.CASE)
_BODY_ATTRS = {
    **dict.fromkeys(control_ops(Role.IF), ("then_branch", "else_branch")),
    **dict.fromkeys(control_ops(Role.WHILE), ("cond", "body")),
    **dict.fromkeys(control_ops(Role.CASE), ("branches",)),
}


def body_names(op_name: str, attrs: Attrs) -> list[str]:
    """The functions that a node of control flow runs."""
    if not (body_attrs := _BODY_ATTRS.get(op_name)):
        return []
    named = [attrs[name] for name in body_attrs]
    names = list(named[0]) if len(named) == 1 and isinstance(named[0], tuple) else named
    if not all(isinstance(name, str) for name in names):
        raise invalid("its attributes do not name its functions")
    return names


def callee(node: Node, library: Library) -> str | None:
    """The function that a node calls. An old graph uses a function's name as an op."""
    if node.op not in _CALL_OPS:
        return node.op if node.op in library.definitions else None
    if not isinstance(name := node.attrs.get("f"), str):
        raise invalid(f"call {node.name!r} names no function")
    return name


def inline_calls(graph: Graph, library: Library) -> None:
    """Inline, to any depth, the calls that the graph's results and effects need.

    An If or Case with a constant selector is a call of one branch, so the others may hold any op.
    """
    bodies: dict[str, Graph] = {}
    callers: dict[int, tuple[str, ...]] = {}
    sizes: dict[str, int] = {}
    implementations = None
    while calls := _needed_calls(graph, library):
        if any(_may_have_cpu_twin(library.definitions.get(name)) for _, name in calls):
            implementations = implementations or _implementations(library)
            calls = implementations.choose(graph, calls, callers)
        tensors: dict[Tensor, Tensor] = {}
        coming = _inlined_size([x for _, x in calls], library, sizes) if len(graph) > _LARGE else 0
        for call, name in calls:
            chain, first = callers.get(call, ()), len(graph)
            if name in chain:
                raise unimplemented(f"the function {name!r} calls itself")
            if len(chain) == MAX_CALL_DEPTH or max(first, coming) > MAX_NODES:
                most = f"{MAX_CALL_DEPTH} levels of calls or {MAX_NODES} nodes"
                raise Error(Code.RESOURCE_EXHAUSTED, f"inlining {name!r} would pass {most}")
            limits.poll(first * BYTES_PER_NODE)
            if name not in bodies:
                bodies[name] = structure(library.graph(name))
            results = _inline(graph, call, bodies[name])
            tensors |= {(call, port): result for port, result in enumerate(results)}
            callers |= dict.fromkeys(range(first, len(graph)), (*chain, name))
        graph.redirect(tensors)


def expand_fused_ops(graph: Graph) -> None:
    """Inline, as it were, the needed ops that an optimiser made of several."""
    nodes, fused = graph.nodes, names_in("csm.ops.fused")
    if not fused.isdisjoint([node.op for node in nodes]):
        with delaying_fork():
            from csm.graph.expanding import expand

        for number in graph.needed():
            if nodes[number].op in fused:
                expand(graph, number)


def implementation_of(name: str, library: Library) -> str:
    """The function that runs when the host calls this one."""
    if not _may_have_cpu_twin(library.definitions.get(name)):
        return name
    return _implementations(library).for_cpu(name) or name


def _implementations(library: Library) -> "Implementations":
    with delaying_fork():
        from csm.graph.implementations import Implementations

    return Implementations(library)


def _may_have_cpu_twin(function: Message | None) -> bool:
    if function is None or "api_implements" not in (attrs := function.attr):
        return False
    return "api_preferred_device" not in attrs or attrs["api_preferred_device"].s != b"CPU"


def _inlined_size(names: list[str], library: Library, sizes: dict[str, int]) -> int:
    """The nodes of these functions and of all that they call. `sizes` remembers each one's."""
    for name in names:
        if name not in sizes:
            sizes[name] = 0
            nodes = library.definitions[name].node_def if name in library.definitions else ()
            called = [
                node.attr["f"].func.name if node.op in _CALL_OPS and "f" in node.attr else node.op
                for node in nodes
            ]
            sizes[name] = len(nodes) + _inlined_size(called, library, sizes)
    return sum(sizes[name] for name in names)


def _needed_calls(graph: Graph, library: Library) -> list[tuple[int, str]]:
    nodes, functions = graph.nodes, {*_CALL_OPS, *_BRANCH_OPS, *library.definitions}
    selectors = Selectors(graph)
    names = {
        number: _settle_branch(graph, number, selectors)
        if nodes[number].op in _BRANCH_OPS
        else callee(nodes[number], library)
        for number in graph.needed()
        if nodes[number].op in functions
    }
    return [(number, name) for number, name in names.items() if name is not None]


def _settle_branch(graph: Graph, number: int, selectors: Selectors) -> str | None:
    """If the node always takes one branch, leave it that branch's inputs and name the branch."""
    node, inputs = graph.nodes[number], graph.inputs(number)
    if not inputs or BODIES in node.attrs or (value := selectors.constant(inputs[0])) is None:
        return None
    try:
        names = body_names(node.op, node.attrs)
        is_if = node.op in control_ops(Role.IF)
        name = names[value == 0 if is_if else branch_taken(value, len(names))]
    except (KeyError, IndexError):
        raise invalid(f"{node.op} node {node.name!r} does not name its branches") from None
    graph.connect(number, inputs[1:], [inputs[0][0], *graph.controls(number)])
    return name


def _inline(graph: Graph, call: int, body: Graph) -> list[Tensor]:
    """Turn the call into a NoOp that follows the function's effects, and give its results."""
    name, waits = graph.nodes[call].name, graph.controls(call)
    gate = graph.add(Node(f"{name}/gate", "NoOp"), (), waits) if waits else -1
    try:
        results, effects = graph.splice(body, f"{name}/", graph.inputs(call), gate)
    except Error as error:
        raise error.within(f"the function that {name!r} calls") from None
    follows = [*effects, *waits]
    # A function that declares no effects is done when its results are.
    graph.replace(call, Node(name, "NoOp"))
    graph.connect(call, (), follows if effects else [*waits, *(node for node, _ in results)])
    return [
        (graph.add(Node(f"{name}:{port}", FORWARD), [result], [call] if effects else follows), 0)
        for port, result in enumerate(results)
    ]
