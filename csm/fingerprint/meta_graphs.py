"""The digests of a MetaGraph's parts: its signatures, functions, graph and objects."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from csm.fingerprint.programs import Body, Digests, Library, Outline, digest
from csm.fingerprint.run_details import remove_run_details
from csm.model_files.reading import ASSETS_COLLECTION, asset_definitions
from csm.proto.canonical import canonical_bytes
from csm.proto.messages import Message

# These record, in no fixed order, how TF1's Python built what the graph already holds.
_BUILDER_NOTES = ("cond_context", "while_context")


class MetaGraphDigests(NamedTuple):
    signatures: dict[str, Digests]
    functions: dict[str, Digests]
    graph: Digests
    objects: Digests

    def overall(self) -> str:
        signatures = sorted((name, each.whole) for name, each in self.signatures.items())
        functions = sorted({each.whole for each in self.functions.values()})
        return digest(signatures, functions, self.graph.whole, self.objects.whole)


def digest_meta_graph(meta_graph: Message, assets: Mapping[str, str]) -> MetaGraphDigests:
    """`assets` gives the digest of each asset by file name. Strips `meta_graph` of its names."""
    library = Library(meta_graph.graph_def.library)
    feeds = [(asset.tensor_info.name, asset.filename) for asset in asset_definitions(meta_graph)]
    fed = {tensor.partition(":")[0] for tensor, _ in feeds}
    body = Body(meta_graph.graph_def.node, library.functions, fed=fed)

    signatures, roots = {}, [tensor for tensor, _ in feeds]
    for name, signature in sorted(meta_graph.signature_def.items()):
        tensors = _take_signature_tensors(signature)
        interface = digest(canonical_bytes(signature))
        computation = library.resolve(body.outline(tensors, everything=False))
        signatures[name] = Digests(interface, digest(interface, computation.whole))
        roots += tensors

    collections, collected = _take_collections(meta_graph)
    objects, constants = _outline_objects(meta_graph.object_graph_def)
    saver = meta_graph.saver_def
    roots += [saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name]
    nodes = body.outline(roots + collected + constants, everything=True)
    own = digest(nodes.digest, collections)
    contents = [assets.get(file) for _, file in feeds]
    graph = Digests(
        own, digest(own, library.resolve(nodes).whole, library.sharing(nodes), contents)
    )
    return MetaGraphDigests(signatures, library.functions, graph, library.resolve(objects))


def _take_signature_tensors(signature: Message) -> list[str]:
    ends = [*sorted(signature.inputs.items()), *sorted(signature.outputs.items())]
    return [name for _, info in ends for name in _take_tensor_names(info)]


def _take_tensor_names(info: Message) -> Iterator[str]:
    if info.HasField("composite_tensor"):
        for component in info.composite_tensor.components:
            yield from _take_tensor_names(component)
    elif info.HasField("coo_sparse"):
        for part in ("values", "indices", "dense_shape"):
            yield _take(info.coo_sparse, f"{part}_tensor_name")
    else:
        yield _take(info, "name")


def _take_collections(meta_graph: Message) -> tuple[list[object], list[str]]:
    """A description of the collections, and apart from it the nodes that they name."""
    described: list[object] = []
    nodes: list[str] = []
    for name, collection in sorted(meta_graph.collection_def.items()):
        if collection.HasField("node_list"):
            nodes += collection.node_list.value
            described.append((name, len(collection.node_list.value)))
        elif name not in (*_BUILDER_NOTES, ASSETS_COLLECTION):
            described.append((name, canonical_bytes(collection)))
    return described, nodes


def _outline_objects(objects: Message) -> tuple[Outline, list[str]]:
    """The object graph's outline, and apart from it the nodes that hold its constants."""
    remove_run_details(objects)
    traces, constants, trace_counts = [], [], []
    for node in objects.nodes:
        trace_counts.append(len(node.function.concrete_functions))
        if node.HasField("function"):
            traces += node.function.concrete_functions
            node.function.ClearField("concrete_functions")
        elif node.HasField("bare_concrete_function"):
            traces.append(_take(node.bare_concrete_function, "concrete_function_name"))
        elif node.HasField("captured_tensor"):
            traces.append(_take(node.captured_tensor, "concrete_function"))
        elif node.HasField("constant"):
            constants.append(_take(node.constant, "operation"))
    saved = objects.concrete_functions
    structures = [canonical_bytes(saved[name]) if name in saved else None for name in traces]
    own = digest(list(map(canonical_bytes, objects.nodes)), trace_counts, structures)
    return Outline(own, traces, []), constants


def _take(message: Message, field: str) -> str:
    name: str = getattr(message, field)
    message.ClearField(field)
    return name
