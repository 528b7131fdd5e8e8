"""Run any part of a top-level graph, as a v1 Session does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from csm.dtypes import Array
from csm.errors import Code, Error, invalid
from csm.graph.core import Graph
from csm.graph.feeding import NamedGraph
from csm.graph.importing import split_tensor_name
from csm.graph.inlining import inline_calls
from csm.ops.resources import Variable
from csm.process.forking import cached_property
from csm.proto.messages import Message
from csm.runtime.engine import Engine
from csm.runtime.execution.context import Context
from csm.runtime.execution.dispatch import Executable
from csm.runtime.frontend.compiler import named_variable
from csm.saved_model.calling.lifetime import Lifetime, Routine
from csm.saved_model.specs import TensorSpec

Names = tuple[str, ...]
_MAX_EXECUTABLES = 256


class Session:
    """`overrides` gives, once they are needed, the arrays and resources that replace tensors."""

    def __init__(
        self,
        graph_def: Message,
        engine: Engine,
        lifetime: Lifetime,
        overrides: Callable[[NamedGraph], Mapping[str, object]] = lambda _: {},
        op_list: Message | None = None,
    ) -> None:
        self._graph_def = graph_def
        self._op_list = op_list
        self._engine = engine
        self._lifetime = lifetime
        self._find_overrides = overrides
        self._executables: dict[tuple[Names, Names, Names], Executable] = {}
        self._specs: dict[str, TensorSpec] = {}

    @cached_property
    def graph(self) -> NamedGraph:
        return NamedGraph(self._graph_def, self._engine.library, self._op_list)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """By node name."""
        context = Context(self._engine.environment)
        named = {node.name: named_variable(node, context) for node in self.graph.graph.nodes}
        return {name: variable for name, variable in named.items() if variable}

    def run(
        self,
        fetches: str | Iterable[str] = (),
        feeds: Mapping[str, Any] | None = None,
        targets: str | Iterable[str] = (),
    ) -> list[Array]:
        if not isinstance(feeds := feeds or {}, Mapping):
            raise invalid(f"feeds must map tensor names to values, not be a {type(feeds).__name__}")
        key = _names(feeds, "feeds"), _names(fetches, "fetches"), _names(targets, "targets")
        return self._executable(*key).run([*map(self._feed, key[0], feeds.values())])

    def run_once(
        self, feeds: Mapping[str, Any], targets: Sequence[str], context: Context | None = None
    ) -> None:
        """Run set-up or saving, whose plan is not worth keeping."""
        executable = self._compile(tuple(feeds), (), tuple(targets))
        executable.run([self._feed(name, value) for name, value in feeds.items()], context)

    def routine(self, feeds: Names, fetches: Names, targets: Names) -> Routine:
        return self._lifetime.lend(partial(self._executable, feeds, fetches, targets))

    def follow(self, graph_def: Message) -> None:
        """Go on with a GraphDef that has the same nodes and functions, and more."""
        self._graph_def = graph_def
        functions = {function.signature.name: function for function in graph_def.library.function}
        self._engine.library.definitions |= functions
        vars(self).pop("graph", None)

    def reaching(self, target: str) -> Graph:
        """The graph that runs `target`, with its calls inlined, to be looked at."""
        graph = self.graph.cut([], [], [target])
        inline_calls(graph, self._engine.library)
        return graph

    def spec(self, tensor: str) -> TensorSpec:
        """What may be fed for a tensor."""
        if tensor not in self._specs:
            self._specs[tensor] = TensorSpec(*self.graph.accepted(tensor))
        return self._specs[tensor]

    def unfed(self, feeds: Names, fetches: Names) -> set[str]:
        """The placeholders that the fetches need and nothing supplies."""
        return _placeholders(self.graph.cut(feeds, fetches, ()))

    def lacks_feeds(self, target: str) -> bool:
        """Whether it needs a placeholder other than an asset's."""
        return bool(_placeholders(self.graph.cut(list(self._overrides), (), [target])))

    def is_supported(self, target: str) -> bool:
        try:
            self._engine.toolchain.program(self.graph.cut([], [], [target]))
        except Error as error:
            return error.code is not Code.UNIMPLEMENTED
        return True

    def _feed(self, name: str, value: Any) -> Array:
        try:
            return self.spec(name).convert(value)
        except Error as error:
            raise error.within(f"feed {name!r}") from None

    @cached_property
    def _overrides(self) -> Mapping[str, object]:
        return self._find_overrides(self.graph)

    def _executable(self, feeds: Names, fetches: Names, targets: Names) -> Executable:
        key = feeds, fetches, targets
        if (executable := self._executables.get(key)) is None:
            with self._engine.environment.resources.lock, self._engine.environment.limits():
                if len(self._executables) >= _MAX_EXECUTABLES:
                    self._executables.clear()
                executable = self._executables[key] = self._compile(*key)
        return executable

    def _compile(self, feeds: Names, fetches: Names, targets: Names) -> Executable:
        fed = set(map(split_tensor_name, feeds))
        fixed = {k: v for k, v in self._overrides.items() if split_tensor_name(k) not in fed}
        graph = self.graph.cut([*feeds, *fixed], fetches, targets)
        # Only what is needed stays an argument, since an override may be a resource's failure.
        needed, numbers = set(graph.needed()), graph.arguments[len(feeds) :]
        captures = {
            n: value for n, value in zip(numbers, fixed.values(), strict=True) if n in needed
        }
        graph.arguments[len(feeds) :] = captures
        for capture in captures.values():
            if isinstance(capture, Error):
                raise Error(capture.code, capture.message)
        toolchain = self._engine.toolchain
        return toolchain.executable(toolchain.program(graph), list(captures.values()))


def _placeholders(graph: Graph) -> set[str]:
    nodes = [graph.nodes[number] for number in graph.needed()]
    return {node.name for node in nodes if node.op in ("Placeholder", "PlaceholderV2")}


def _names(given: str | Iterable[str], role: str) -> Names:
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    names: Sequence[object] = tuple(given) if is_many else (given,)
    if not all(isinstance(name, str) for name in names):
        raise invalid(f"{role} must be given by name, not as {given!r}")
    return tuple(map(str, names))
