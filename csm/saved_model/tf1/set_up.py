"""Choose the nodes that set a TF1 model up, once its variables are restored."""

from itertools import pairwise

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
    needed = graph.needed(numbers)
    skipped = {n for n in needed if _serves_absent_resource(graph, n, library)}
    skipped |= {n for n in needed if graph.nodes[n].op == "MakeIterator" and _defer(n, session)}
    if not skipped:
        return targets
    return [graph.nodes[n].name for n in _without(skipped, graph, numbers)]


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


def _defer(number: int, session: Session) -> bool:
    """Whether to leave an iterator unstarted, as the signatures often feed what it would give.

    If csm lacks its dataset, the iterator is made to wait for that, so a read is refused by name.
    """
    graph, name = session.graph.graph, session.graph.graph.nodes[number].name
    if session.is_supported(name):
        return session.lacks_feeds(name)
    for (dataset, _), (iterator, _) in pairwise(graph.inputs(number)):
        graph.connect(iterator, graph.inputs(iterator), {*graph.controls(iterator), dataset})
    return True


def _without(skipped: set[int], graph: Graph, numbers: list[int]) -> list[int]:
    """The other members of these groups of nodes."""
    kept, seen, pending = [], set(), list(numbers)
    while pending:
        if (number := pending.pop()) not in seen:
            seen.add(number)
            if graph.nodes[number].op == "NoOp" or number in skipped:
                pending += graph.controls(number)
            else:
                kept.append(number)
    return sorted(kept)


def _serves_absent_resource(graph: Graph, number: int, library: Library) -> bool:
    """Whether csm lacks its op, and the op of what it works on. Nothing that runs can see that."""

    def is_absent(node: int) -> bool:
        name = graph.nodes[node].op
        return name not in library.definitions and find_op(name) is None

    sources = [source for source, _ in graph.inputs(number)]
    return bool(sources) and is_absent(number) and is_absent(sources[0])
