"""A model's current state, as the tensors of a checkpoint."""

from collections.abc import Iterator

from csm.checkpoint.index import decode_key, encode_key
from csm.checkpoint.values import as_tensor
from csm.checkpoint.writer import Part
from csm.dtypes import Array, DType
from csm.errors import failed_precondition, listing, unimplemented
from csm.graph.core import Graph
from csm.graph.importing import Tensor
from csm.ops.state.restoring import parse_slice
from csm.saved_model.loading import Loaded
from csm.saved_model.tf1 import saver
from csm.saved_model.tf2.objects import Objects


def current_parts(loaded: Loaded) -> Iterator[Part]:
    """One tensor at a time, since a packed weight is copied to be read."""
    assert loaded.source
    written = set()
    for part in _object_parts(loaded, loaded.objects) if loaded.objects else _saver_parts(loaded):
        written.add(decode_key(part.key))
        yield part
    if unsaved := loaded.restored_keys - written:
        raise unimplemented(f"the model restores {listing(sorted(unsaved))}, but cannot save that")
    for key, (array, dtype) in loaded.source.other_tensors().items():
        if key not in written:
            yield _whole(key, array, dtype)


def _object_parts(loaded: Loaded, objects: Objects) -> Iterator[Part]:
    placed = set(loaded.state.variables.values())
    for variable in objects.variables.values():
        if variable.is_initialized and variable not in placed:
            raise failed_precondition(f"the checkpoint has no place for variable {variable.name!r}")
    for key, variable in loaded.state.variables.items():
        if variable.is_initialized:
            yield _whole(key, variable.peek(), variable.dtype)
    for saveable in loaded.state.saveables:
        for key, array in saveable.export(objects).items():
            yield _whole(key, array, None)


def _saver_parts(loaded: Loaded) -> Iterator[Part]:
    """What the Saver would hand to its SaveV2 nodes. Those do not run, so no op writes a file."""
    if not loaded.restored_keys:
        return
    graph = loaded.session.reaching(loaded.meta_graph.saver_def.save_tensor_name)
    entries = [
        entry
        for number, (_, keys, slices, *tensors) in saver.inputs_of_each(graph, "SaveV2")
        for entry in zip(
            saver.constant_strings(graph, keys),
            saver.constant_strings(graph, slices),
            graph.nodes[number].attrs["dtypes"],
            tensors,
            strict=True,
        )
    ]
    arrays = _values(loaded, graph, [tensor for *_, tensor in entries])
    for (key, text, dtype, _), array in zip(entries, arrays, strict=True):
        shape, extents = parse_slice(text) if text else (array.shape, None)
        yield Part(key, dtype, as_tensor(array, dtype)[0], shape, extents)


def _values(loaded: Loaded, graph: Graph, tensors: list[Tensor]) -> Iterator[Array]:
    """Variables are read directly. The rest, such as tables' contents, come from one run."""
    sources = [graph.nodes[saver.origin(graph, x, ("ReadVariableOp",))[0]] for x in tensors]
    variables = [loaded.session.variables.get(node.name) for node in sources]
    graph.results = [x for x, variable in zip(tensors, variables, strict=True) if variable is None]
    graph.effects = []
    toolchain = loaded.engine.toolchain
    computed = iter(toolchain.executable(toolchain.program(graph)).run([]))
    return (next(computed) if variable is None else variable.peek() for variable in variables)


def _whole(key: str, array: Array, dtype: DType | None) -> Part:
    array, dtype = as_tensor(array, dtype)
    return Part(encode_key(key), dtype, array, array.shape)
