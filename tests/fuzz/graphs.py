"""Mutate a small graph that calls one op, and run it."""

import lzma
from contextlib import suppress
from functools import cache
from pathlib import Path

import csm
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.attrs import decode_attrs
from csm.proto.tensors import decode_tensor
from csm.runtime.lowering.rules import has_rule
from tests.fuzz.mutating import mutate_message, mutate_tensor
from tests.fuzz.verdicts import LIMITS, clear_errors_only

CALLS = Path(__file__).with_name("calls.pb.xz")


@cache
def seeds():
    """Ops with native kernels come up more often, since nothing checks their addresses."""
    bundle = messages.SavedModel.FromString(lzma.decompress(CALLS.read_bytes()))
    graphs = [meta_graph.graph_def for meta_graph in bundle.meta_graphs]
    return graphs + 2 * [x for x in graphs if has_rule(x.node[-1].op)]


def try_one(rng, folder, note):
    graph = messages.GraphDef()
    graph.CopyFrom(rng.choice(seeds()))
    call = graph.node[-1]
    op = find_op(call.op)
    count = len(op.output_dtypes(op.complete(decode_attrs(call.attr))))
    fetches = [f"{call.name}:{port}" for port in range(count)]
    constants = [node for node in graph.node if node.op == "Const"]
    settings = [call.attr[name] for name in sorted(call.attr) if not call.attr[name].type]
    for _ in range(rng.choice((1, 1, 2, 3))):
        target = rng.choice([call, *constants, *constants, *settings])
        if target.DESCRIPTOR.name == "NodeDef" and target is not call:
            mutate_tensor(rng, target.attr["value"].tensor)
        else:
            mutate_message(rng, target)
    note(call.op, graph)
    with clear_errors_only(), csm.load_graph(graph, **LIMITS) as model:
        model.run(fetches, _feeds(rng, constants), [call.name])


def _feeds(rng, constants):
    """What is fed is not folded, and so reaches the native kernels."""
    feeds = {}
    for node in constants:
        tensor = node.attr["value"].tensor
        is_likely_data = tensor.dtype not in (csm.DType.int32, csm.DType.int64)
        is_small = tensor.tensor_content or tensor.string_val
        if is_small and rng.random() < (0.8 if is_likely_data else 0.3):
            with suppress(csm.Error):
                feeds[f"{node.name}:0"] = decode_tensor(tensor)
    return feeds
