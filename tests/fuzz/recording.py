"""A pytest plugin that makes calls.pb.xz: a few valid graphs for each op, as seeds for mutation.

    .venv-oracle/bin/python -m pytest -q -p tests.fuzz.recording tests/oracle

Each graph ends in one call that the oracle's tests make. Before it come constants, and the calls
that made its resources and variants.
"""

import itertools
import lzma
from collections import defaultdict

from csm import Error
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr
from csm.proto.tensors import encode_shape
from tests.fuzz.graphs import CALLS
from tests.graph.building import const
from tests.oracle import lockstep

GRAPHS_PER_OP = 3
MOST_NODES = 40
MOST_BYTES = 5000

graphs = defaultdict(list)
numbers = itertools.count()
compare_with_tensorflow = lockstep.Lockstep._run


def record(self, op, compare, arguments):
    results = compare_with_tensorflow(self, op, compare, arguments)
    given = [x for value in arguments.values() for x in as_list(value)]
    held = {id(x.ours): x for x in given if isinstance(x, lockstep.Paired)}
    if op.files or not isinstance(results, list | lockstep.Paired | lockstep.np.ndarray):
        return results
    try:
        nodes = graph_of(op, *lockstep.split_arguments(op, arguments), held)
    except (AttributeError, Error):  # a handle that was made in another way
        return results
    graph = messages.GraphDef(node=nodes)
    if len(nodes) <= MOST_NODES and graph.ByteSize() <= MOST_BYTES:
        graphs[op.name].append(graph)
        for handle in held.values() if not op.is_pure else ():
            handle.nodes = nodes
        for port, result in enumerate(as_list(results)):
            if isinstance(result, lockstep.Paired):
                result.nodes, result.tensor = nodes, f"{nodes[-1].name}:{port}"
    return results


def graph_of(op, inputs, attrs, held):
    nodes = {node.name: node for handle in held.values() for node in handle.nodes}
    names = []
    for array, dtype in zip(inputs, op.input_dtypes(attrs), strict=True):
        if id(array) in held:
            names.append(held[id(array)].tensor)
        else:
            names.append(f"n{next(numbers)}")
            nodes[names[-1]] = const(names[-1], array, dtype)
    names += [f"^{handle.nodes[-1].name}" for handle in held.values()]
    encoded = {name: encode(name, value) for name, value in attrs.items()}
    call = messages.NodeDef(name=f"n{next(numbers)}", op=op.name, input=names, attr=encoded)
    return [*nodes.values(), call]


def encode(name, value):
    if name.endswith("shapes"):
        return messages.AttrValue(list={"shape": map(encode_shape, value)})
    return encode_attr(name, value)


def as_list(value):
    return value if isinstance(value, list) else [value]


def pytest_configure():
    lockstep.Lockstep._run = record


def pytest_sessionfinish():
    chosen = [
        found[index]
        for _, found in sorted(graphs.items())
        for index in sorted({len(found) * n // GRAPHS_PER_OP for n in range(GRAPHS_PER_OP)})
    ]
    bundle = messages.SavedModel(meta_graphs=[{"graph_def": graph} for graph in chosen])
    CALLS.write_bytes(lzma.compress(bundle.SerializeToString(deterministic=True)))
