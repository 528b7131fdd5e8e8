"""Choose the nodes that set a TF1 model up, once its variables are restored."""

from csm.graph.core import Graph
from csm.graph.importing import Library, split_tensor_name
from csm.ops.registry import find_op
from csm.proto.messages import Message
from csm.saved_model.tf1 import graph_mode
from csm.saved_model.tf1.session import Session


def set_up_targets(meta_graph: Message, session: Session, library: Library) -> list[str]:
    targets = graph_mode.init_ops(meta_graph) or _default_targets(meta_graph, session)
    if not targets:
        return []
    graph = session.graph.graph
    numbers = [session.graph.node(split_tensor_name(name)[0]) for name in targets]
    if not any(_serves_absent_resource(graph, n, library) for n in graph.needed(numbers)):
        return targets
    return [graph.nodes[n].name for n in _without_absent_resources(graph, numbers, library)]


def _default_targets(meta_graph: Message, session: Session) -> list[str]:
    """What `tf.saved_model.load` runs for a model with no init op.

    As in a Session, the caller is left the initializers that need a feed, and the local variables
    that only other fetches than the signatures' read.
    """
    names = graph_mode.collection(meta_graph, "table_initializer", "node_list")
    if local := graph_mode.variable_definitions(meta_graph, "local_variables"):
        infos = [x for each in meta_graph.signature_def.values() for x in each.outputs.values()]
        outputs = [tensor for info in infos for tensor in graph_mode.describe(info)[1]]
        graph = session.graph.graph
        for number in graph.needed(_present([*outputs, *names], session).values()):
            variable = session.variables.get(name := graph.nodes[number].name)
            if name in local and variable and not variable.is_initialized:
                names.append(local[name].initializer_name)
    return [name for name in _present(names, session) if not session.lacks_feeds(name)]


def _present(names: list[str], session: Session) -> dict[str, int]:
    """Pruning a graph leaves its collections as they were."""
    numbers, nodes = session.graph.numbers, [split_tensor_name(name)[0] for name in names]
    return {node: numbers[node] for node in nodes if node in numbers}


def _without_absent_resources(graph: Graph, numbers: list[int], library: Library) -> list[int]:
    """The members of these groups of nodes, but for those that start an iterator or the like."""
    kept, seen, pending = [], set(), list(numbers)
    while pending:
        if (number := pending.pop()) not in seen:
            seen.add(number)
            if graph.nodes[number].op == "NoOp" or _serves_absent_resource(graph, number, library):
                pending += graph.controls(number)
            else:
                kept.append(number)
    return sorted(kept)


def _serves_absent_resource(graph: Graph, number: int, library: Library) -> bool:
    """Whether csm lacks its op, and the op of what it works on. Nothing that runs can see that."""

    def is_absent(node: int) -> bool:
        name = graph.nodes[node].op
        return name not in library.definitions and find_op(name) is None

    node, sources = graph.nodes[number], [source for source, _ in graph.inputs(number)]
    worked_on = sources[1:2] if node.op == "MakeIterator" else sources[:1]
    return bool(worked_on) and is_absent(number) and is_absent(worked_on[0])
