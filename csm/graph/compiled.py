"""Mark the random ops that run within `jit_compile=True`, where a seed gives other numbers."""

from collections.abc import Callable, Mapping

from csm.graph.core import Graph, Node
from csm.ops.registry import find_op, names_in
from csm.proto.messages import Message

_FUNCTION_ATTRS = ("f", "then_branch", "else_branch", "cond", "body", "branches")


def mark(graph: Graph, definitions: Mapping[str, Message], twin: Callable[[str], str]) -> None:
    """`twin` names the copy of a function that is marked in its turn."""
    random = names_in("csm.ops.random")
    for number, node in enumerate(graph.nodes):
        op, changes = node.op, dict[str, object]()
        if op in definitions:
            op = twin(op)
        elif op in random:
            if (found := find_op(op)) and "_compiled" in found.attr_names:
                changes["_compiled"] = True
        elif op in names_in("csm.ops.control"):
            for name in _FUNCTION_ATTRS:
                if type(named := node.attrs.get(name)) is tuple:
                    changes[name] = tuple(map(twin, named))
                elif type(named) is str:
                    changes[name] = twin(named)
        if changes or op != node.op:
            graph.replace(number, Node(node.name, op, node.attrs | changes, node.proto))


def draws(name: str, definitions: Mapping[str, Message]) -> bool:
    """Whether the function, or any that it mentions, has a random op."""
    random, control = names_in("csm.ops.random"), names_in("csm.ops.control")
    seen, pending = set(), [name]
    while pending:
        if (name := pending.pop()) in seen or name not in definitions:
            continue
        seen.add(name)
        for node in definitions[name].node_def:
            if node.op in random:
                return True
            pending.append(node.op)
            if node.op in control:
                attrs = [node.attr[key] for key in _FUNCTION_ATTRS if key in node.attr]
                pending += [each.name for attr in attrs for each in (attr.func, *attr.list.func)]
    return False
