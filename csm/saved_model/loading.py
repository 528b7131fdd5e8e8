"""Load one MetaGraph: revive it, restore its state, then initialise its resources."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from csm.checkpoint import Checkpoint
from csm.checkpoint.index import index_path
from csm.dtypes import Array, box
from csm.errors import Code, Error, failed_precondition
from csm.graph.importing import Library, Tensor
from csm.model_files import locating, reading
from csm.model_files.budget import Budget
from csm.model_files.formats import refuse_lfs_pointer
from csm.model_files.source import HUB_MARKER, Source
from csm.ops.file_gate import AnyPath, FileGate
from csm.ops.resources import Variable
from csm.process.forking import cached_property, delaying_fork
from csm.process.limits import Limits
from csm.proto.messages import Message
from csm.proto.tensors import decode_tensor
from csm.runtime.engine import Engine, Options, check_options
from csm.runtime.execution.context import Context
from csm.saved_model.calling.lifetime import Lifetime
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.calling.structures import flat_specs
from csm.saved_model.tf1 import graph_mode
from csm.saved_model.tf2.objects import Objects
from csm.saved_model.tf2.state import StateMap, has_state, map_state, restore

# A TF2 model's first answer needs nothing of the top-level graph, which is imported on demand.
if TYPE_CHECKING:
    from csm.graph.feeding import NamedGraph
    from csm.saved_model.tf1.session import Session


class Loaded:
    """The parts of a model. `objects` is None for a TF1 model, and `source` for a bare graph.

    Making one reads no weights and runs nothing.
    """

    def __init__(self, meta_graph: Message, source: Source | None, options: Options) -> None:
        self.meta_graph = meta_graph
        self.source = source
        self.engine = Engine(Library(meta_graph.graph_def.library), options)
        self.lifetime = Lifetime(self.engine.environment.resources.lock)
        self.objects: Objects | None = None
        self.state = StateMap()
        self.has_checkpoint = False
        self.restored_keys: set[str] = set()
        self._budget = source.budget if source else Budget()
        self._edits_when_loaded = 0
        definitions = reading.asset_definitions(meta_graph)
        self.assets = [source.folder / "assets" / x.filename for x in definitions] if source else []
        if source and meta_graph.object_graph_def.nodes:
            self.objects = Objects(
                meta_graph, self.assets, self.engine, self.lifetime, self._budget
            )

    @cached_property
    def session(self) -> Session:
        with delaying_fork():
            from csm.saved_model.tf1.session import Session

        parts = self.meta_graph, self.assets, self.engine, self.objects, self.state.variables
        overrides = partial(_overrides, *parts)
        op_list = self.meta_graph.meta_info_def.stripped_op_list
        return Session(self.meta_graph.graph_def, self.engine, self.lifetime, overrides, op_list)

    @property
    def state_has_changed(self) -> bool:
        return bool(self.engine.environment.resources.edits.count != self._edits_when_loaded)

    def restore_model(self) -> None:
        assert self.source
        self._hold_files(self.source)
        self._restore_state(self.source)
        if self.objects:
            self.objects.initialize_resources()
        elif targets := self.set_up_targets():
            self.session.run_once({}, targets, self._context())
        self._budget.poll()
        self._budget.lift()
        self._edits_when_loaded = self.engine.environment.resources.edits.count

    def set_up_targets(self) -> list[str]:
        with delaying_fork():
            from csm.saved_model.tf1.set_up import set_up_targets

        return set_up_targets(self.meta_graph, self.session, self.engine.library)

    def run_saver(self, checkpoint: Checkpoint) -> None:
        for file in checkpoint.files:
            self.engine.environment.files.admit(file)
        saver_def = self.meta_graph.saver_def
        feeds = {saver_def.filename_tensor_name: os.fsencode(checkpoint.prefix)}
        self.session.run_once(feeds, [saver_def.restore_op_name], self._context())

    def saver_has_work(self) -> bool:
        if not (restore_op := self.meta_graph.saver_def.restore_op_name):
            return False
        graph = self.session.graph.cut([], [], [restore_op])
        return any(graph.nodes[number].op != "NoOp" for number in graph.needed())

    def signatures(self) -> dict[str, Signature]:
        definitions = self.meta_graph.signature_def
        saved = self.objects.signatures if self.objects else {}
        keys = {*definitions, *saved} - {graph_mode.INIT_SIGNATURE, graph_mode.TRAIN_SIGNATURE}
        return {
            key: self._function_signature(key, saved[key])
            if key in saved
            else self._graph_signature(key)
            for key in sorted(keys)
        }

    def _graph_signature(self, key: str) -> Signature:
        from csm.saved_model.tf1.graph_signatures import GraphSignature

        return GraphSignature(key, self.meta_graph.signature_def[key], self.session, self.lifetime)

    def _function_signature(self, key: str, number: int) -> Signature:
        assert self.objects
        saved = self.objects.tree.node(number).bare_concrete_function
        trace = self.objects.trace(saved.concrete_function_name)
        keywords = saved.argument_keywords[:]
        if len(set(keywords)) != len(trace.input_specs) or len(keywords) != len(set(keywords)):
            raise failed_precondition(f"signature {key!r} does not name each of its inputs once")
        outputs = trace.outputs
        if not isinstance(outputs, dict):
            outputs = {f"output_{n}": spec for n, spec in enumerate(flat_specs(outputs))}
        definitions = self.meta_graph.signature_def
        defaults = definitions[key].defaults if key in definitions else {}
        return Signature(
            key,
            dict(zip(keywords, trace.input_specs, strict=True)),
            outputs,
            {name: decode_tensor(tensor) for name, tensor in defaults.items()},
            trace.routine,
        )

    def _hold_files(self, source: Source) -> None:
        """An asset that leads out of the model is left alone, and refused when an op reads it."""
        files = self.engine.environment.files
        gate = partial(_gate, source.folder, files)
        source.hold_assets(self.assets, gate)
        source.hold_extras(gate)
        files.held = {os.fsencode(file): data for file, data in source.assets.items()}
        for file in {*self.assets, *source.assets}:
            if reading.is_own_file(source.folder, file):
                files.admit(file)

    def _restore_state(self, source: Source) -> None:
        if not (has_state(self.objects) if self.objects else self.saver_has_work()):
            with suppress(Error):  # only `save` has a use for the checkpoint, if there is one
                source.hold_other_tensors(self._open(source), ())
            return
        checkpoint = self._open(source)
        if not self.engine.options.mmap:
            sizes = [file.stat().st_size for file in checkpoint.files[1:] if file.is_file()]
            self._budget.spend(sum(sizes), "its weights")
        try:
            if self.objects:
                self._restore_objects(self.objects, checkpoint)
            else:
                self._restore_graph(checkpoint)
        except Error as error:
            for file in checkpoint.files if error.code is Code.DATA_LOSS else ():
                refuse_lfs_pointer(file)
            raise
        source.hold_other_tensors(checkpoint, self.restored_keys)

    def _restore_objects(self, objects: Objects, checkpoint: Checkpoint) -> None:
        state = map_state(objects, checkpoint)
        self.state.variables.update(state.variables)
        self.state.saveables.extend(state.saveables)
        self.restored_keys = restore(objects, self.state, checkpoint, self._while_reading)

    def _while_reading(self) -> None:
        """Other threads can read weights, but only this one can import what calls will need."""
        self._budget.poll()
        _ = self.engine.toolchain

    def _restore_graph(self, checkpoint: Checkpoint) -> None:
        from csm.saved_model.tf1 import saver

        if self.engine.options.mmap:
            self.engine.environment.files.mappable.add(checkpoint.prefix)
        self.run_saver(checkpoint)
        graph = self.session.reaching(self.meta_graph.saver_def.restore_op_name)
        self.restored_keys = set(saver.restored_keys(graph).values())

    def _open(self, source: Source) -> Checkpoint:
        environment, prefix = self.engine.environment, source.folder / locating.CHECKPOINT_PREFIX
        gate = partial(_gate, source.folder, environment.files)
        source.note_index(index_path(str(prefix)), gate)
        threads, mmap = environment.pool.threads, self.engine.options.mmap
        checkpoint = Checkpoint(prefix, mmap=mmap, threads=threads, gate=gate)
        for file in checkpoint.files:
            self._budget.poll()
            environment.files.admit(gate(file))
        source.watch(checkpoint.files)
        self.has_checkpoint = True
        return checkpoint

    def _context(self) -> Context:
        self._budget.poll()
        return Context(self.engine.environment, self._budget.seconds_left)


def load_model(path: AnyPath, tags: str | Iterable[str] | None, options: Options) -> Loaded:
    check_options(options)
    budget, location = Budget(options.timeout, options.memory_limit), locating.locate(path)
    with locating.opened(location, budget) as folder, Limits(options.timeout, options.memory_limit):
        source = Source(location, folder, budget)
        meta_graph = reading.choose_meta_graph(source.saved_model, tags)
        if graph_mode.lacks_saver(meta_graph) and _should_have_weights(folder):
            with delaying_fork():
                from csm.saved_model.tf1.default_saver import with_default_saver

            meta_graph = with_default_saver(meta_graph)
        loaded = Loaded(meta_graph, source, options)
        loaded.restore_model()
    return loaded


def read_source(path: AnyPath) -> Source:
    """A model's graph alone, for describing it."""
    budget, location = Budget(), locating.locate(path)
    with locating.opened(location, budget) as folder:
        return Source(location, folder, budget)


def _should_have_weights(folder: Path) -> bool:
    """Without a Saver or a checkpoint, a model may be one that initialises its own variables."""
    index = index_path(str(folder / locating.CHECKPOINT_PREFIX))
    return os.path.lexists(index) or os.path.lexists(folder / HUB_MARKER)


def _gate(folder: Path, files: FileGate, file: Path) -> Path:
    return file if reading.is_own_file(folder, file) else files.readable(file)


def _overrides(
    meta_graph: Message,
    assets: list[Path],
    engine: Engine,
    objects: Objects | None,
    variables: Mapping[str, Variable],
    graph: NamedGraph,
) -> dict[str, object]:
    """The graph holds the paths that its assets had when it was exported."""
    paths: dict[Tensor, Array] = {}
    for definition, file in zip(reading.asset_definitions(meta_graph), assets, strict=False):
        with suppress(Error):  # the tensor was pruned from this MetaGraph
            paths[graph.tensor(definition.tensor_info.name)] = box(os.fsencode(file))
    overrides: dict[Tensor, object] = dict(paths)
    if objects:
        from csm.saved_model.tf2.bridging import object_overrides

        overrides |= object_overrides(graph, meta_graph, engine.library, objects, variables, paths)
    return {f"{graph.graph.nodes[n].name}:{port}": x for (n, port), x in overrides.items()}
