"""A loaded model, and the two ways to get one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from csm.dtypes import Array
from csm.errors import listing, not_found
from csm.model_files.reading import tags_of
from csm.ops.file_gate import AnyPath
from csm.process.collector import CollectorPaused
from csm.runtime.engine import Options
from csm.saved_model.calling.lifetime import closed, public
from csm.saved_model.calling.signatures import Signatures
from csm.saved_model.calling.variables import Variable
from csm.saved_model.loading import Loaded, load_model
from csm.saved_model.tf2.functions import Function
from csm.saved_model.tf2.objects import FUNCTION_KINDS
from csm.saved_model.tf2.paths import Names, ObjectPath, parse_path, spell_path

if TYPE_CHECKING:
    from csm.saved_model.pickling import Reference

Folders = AnyPath | Iterable[AnyPath]


class Model:
    """Any number of threads may use one model at once."""

    def __init__(self, loaded: Loaded) -> None:
        self.tags = tags_of(loaded.meta_graph)
        self.signatures = Signatures(loaded.signatures())
        self._loaded: Loaded | None = loaded
        self._functions: dict[Names, Function] = {}

    def __repr__(self) -> str:
        if (loaded := self._loaded) is None:
            return "<Model, closed>"
        home = repr(str(loaded.source.location)) if loaded.source else "of a graph"
        return f"<Model {home}; signatures: {listing(self.signatures)}>"

    @public
    def __reduce__(self) -> tuple[Any, ...]:
        from csm.saved_model.pickling import Reference

        return _unpickle, (Reference.to(self.loaded),)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def loaded(self) -> Loaded:
        """The model's parts, for csm's own tools."""
        if self._loaded is None:
            raise closed()
        return self._loaded

    @public
    def function(self, path: ObjectPath) -> Function:
        """A tf.function by its path from the root, or an object's `__call__`."""
        objects, names = self.loaded.objects, parse_path(path)
        if objects is None:
            raise not_found(f"a TF1 model has no function {path!r}, only signatures and tensors")
        if names not in self._functions:
            number = objects.tree.find(names)
            if objects.kind(number) not in FUNCTION_KINDS:
                number = objects.tree.children(number).get("__call__", number)
            if objects.kind(number) not in FUNCTION_KINDS:
                offered = listing(map(str, self.function_paths()))
                raise not_found(f"{path!r} is not a function; the functions are {offered}")
            self._functions[names] = objects.function(number, ".".join(names))
        return self._functions[names]

    @public
    def variable(self, path: ObjectPath) -> Variable:
        """A variable by its path from the root or, in a TF1 model, by its name."""
        loaded, names = self.loaded, parse_path(path)
        if loaded.objects:
            variable = loaded.objects.variables.get(loaded.objects.tree.find(names))
        else:
            variable = loaded.session.variables.get(".".join(names).removesuffix(":0"))
        if variable is None:
            offered = listing(map(str, self.variable_paths()))
            raise not_found(f"{path!r} is not a variable; the variables are {offered}")
        return Variable(".".join(names), variable, loaded.lifetime)

    @public
    def function_paths(self) -> list[str | Names]:
        objects = self.loaded.objects
        return list(map(spell_path, objects.offered_functions().values())) if objects else []

    @public
    def variable_paths(self) -> list[str | Names]:
        if (objects := self.loaded.objects) is None:
            return list(self.loaded.session.variables)
        return [
            spell_path(names) for n, names in objects.tree.paths.items() if n in objects.variables
        ]

    @public
    def run(
        self,
        fetches: str | Iterable[str] = (),
        feeds: Mapping[str, Any] | None = None,
        targets: str | Iterable[str] = (),
    ) -> list[Array]:
        """The values of the tensors `fetches`, having also run the nodes `targets`."""
        return self.loaded.session.run(fetches, feeds, targets)

    @public
    def save(self, folder: AnyPath) -> None:
        """Write a SavedModel that has this one's current state."""
        from csm.saved_model.saving.save import save

        save(self.loaded, folder)

    def close(self) -> None:
        """Free the model's memory and threads. A call that is under way still finishes."""
        loaded, self._loaded = self._loaded, None
        if loaded:
            loaded.lifetime.end()
            self._functions.clear()
            for signature in self.signatures.values():
                signature.close()


@public
def load(
    path: AnyPath,
    tags: str | Iterable[str] | None = None,
    threads: int | None = None,
    mmap: bool = False,
    allow_read: Folders = (),
    allow_write: Folders = (),
    timeout: float | None = None,
    memory_limit: int | None = None,
    precision: str = "float32",
) -> Model:
    """Load the SavedModel in the folder or archive `path`. See docs/python.md for the options."""
    options = Options(threads, mmap, allow_read, allow_write, timeout, memory_limit, precision)
    with CollectorPaused():
        return Model(load_model(path, tags, options))


@public
def load_graph(
    path: AnyPath | Any,
    checkpoint: AnyPath | None = None,
    threads: int | None = None,
    allow_read: Folders = (),
    allow_write: Folders = (),
    timeout: float | None = None,
    memory_limit: int | None = None,
    precision: str = "float32",
) -> Model:
    """Load a GraphDef or a `.meta` file, binary or text, or a GraphDef message.

    A `.meta` file's variables are restored from `checkpoint`, or from the one that lies beside it.
    """
    from csm.saved_model.bare_graphs import load_bare_graph

    options = Options(threads, False, allow_read, allow_write, timeout, memory_limit, precision)
    return Model(load_bare_graph(path, checkpoint, options))


@public
def _unpickle(reference: Reference) -> Model:
    return Model(reference.load())
