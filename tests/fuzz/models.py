"""Damage a copy of a whole SavedModel, then load it, call all that it offers, and describe it."""

import io
import math
import os
import shutil
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path

import numpy as np

import csm
from csm.checkpoint.table import decode_table, encode_table
from csm.cli import main
from csm.model_files.reading import read_saved_model
from csm.proto import messages
from csm.saved_model.calling.structures import flat_specs, rebuild
from tests.fuzz.mutating import mutate_bytes, mutate_message
from tests.fuzz.verdicts import LIMITS, clear_errors_only

MODELS = Path(os.environ.get("CSM_FUZZ_MODELS", Path(__file__).parents[1] / "fixtures" / "models"))
OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
LARGEST_GRAPH_BYTES = 300_000


@cache
def seeds():
    files = sorted(MODELS.rglob("saved_model.pb*"))
    return [file.parent for file in files if file.stat().st_size <= LARGEST_GRAPH_BYTES]


def try_one(rng, folder, note):
    original = rng.choice(seeds())
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(original, folder)
    damages = [partial(_damage_graph, original)] * 7 + [_damage_file]
    if (folder / "variables" / "variables.index").exists():
        damages += [_damage_index, _damage_object_graph]
    rng.choice(damages)(rng, folder)
    note(original.name, None)
    with clear_errors_only(), csm.load(folder, mmap=rng.random() < 0.2, **LIMITS) as model:
        _use(rng, model)
    if rng.random() < 0.15:
        assert_prints_plain_text(rng.choice(("show", "check", "verify", "fingerprint")), folder)


def assert_prints_plain_text(*arguments):
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        main(list(map(str, arguments)))
    text = printed.getvalue()
    assert text.replace("\n", "").isprintable(), ascii(text)
    assert "INTERNAL" not in text, text
    return text


@cache
def _graph_bytes(folder):
    return read_saved_model(folder).SerializeToString()


def _damage_graph(original, rng, folder):
    saved_model = messages.SavedModel.FromString(_graph_bytes(original))
    meta_graph = rng.choice(saved_model.meta_graphs)
    functions = meta_graph.graph_def.library.function[:]
    for _ in range(rng.choice((1, 1, 2, 4))):
        whole = rng.choice((meta_graph, meta_graph.graph_def, meta_graph.object_graph_def))
        is_local = functions and rng.random() < 0.5
        mutate_message(rng, rng.choice(functions) if is_local else whole)
    (folder / "saved_model.pbtxt").unlink(missing_ok=True)
    (folder / "saved_model.pb").write_bytes(saved_model.SerializeToString(deterministic=True))


def _damage_file(rng, folder):
    file = rng.choice(sorted(path for path in folder.rglob("*") if path.is_file()))
    file.write_bytes(mutate_bytes(rng, file.read_bytes()))


def _damage_index(rng, folder):
    """Behind valid checksums, as an attacker would."""
    index = folder / "variables" / "variables.index"
    entries = decode_table(index.read_bytes())
    key = rng.choice(list(entries))
    kind = messages.BundleEntryProto if key else messages.BundleHeaderProto
    mutate_message(rng, entry := kind.FromString(entries[key]))
    index.write_bytes(encode_table(entries | {key: entry.SerializeToString()}))


def _damage_object_graph(rng, folder):
    prefix = folder / "variables" / "variables"
    tensors = dict(csm.checkpoint.read(prefix))
    if OBJECT_GRAPH in tensors:
        objects = messages.TrackableObjectGraph.FromString(tensors[OBJECT_GRAPH].item())
        mutate_message(rng, objects)
        tensors[OBJECT_GRAPH] = np.array(objects.SerializeToString(), object)
    else:
        tensors[rng.choice(sorted(tensors))] = np.zeros(rng.randrange(4), np.float32)
    csm.checkpoint.write(prefix, tensors)


def _use(rng, model):
    for signature in model.signatures.values():
        with clear_errors_only():
            signature(_made_up(rng, signature.inputs))
    for path in model.function_paths()[:20]:
        with clear_errors_only():
            function = model.function(path)
            for trace in function.traces:
                positional, named = _made_up(rng, (trace.positional, trace.named))
                function(*positional, **named)
    for path in model.variable_paths()[:20]:
        with clear_errors_only():
            model.variable(path).numpy()


def _made_up(rng, structure):
    unknown = rng.choice((0, 1, 2, 2, 2))
    return rebuild(structure, (_tensor(spec, unknown) for spec in flat_specs(structure)))


def _tensor(spec, unknown):
    shape = [unknown if size is None else size for size in spec.shape or ()]
    if len(shape) > 8 or math.prod(filter(None, shape)) > 1 << 18:
        shape = []
    dtype = spec.dtype.numpy
    return np.full(shape, b"", object) if dtype.kind == "O" else np.ones(shape, dtype)
