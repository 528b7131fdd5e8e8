"""Choose the kernel of an eager op, from what the host has said of it."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from csm.c_api.binding.handles import Handle
from csm.c_api.binding.ops import ATTR, INPUT, LIST, TYPE, first_failure, read_notes
from csm.c_api.functions.attributes import implied_attrs
from csm.c_api.functions.devices import check_device
from csm.c_api.functions.eager_kernels import Dispatcher, Kernel
from csm.c_api.functions.graphs import Known
from csm.c_api.functions.library import absent_from, check_call, dtypes_of
from csm.dtypes import Array, DType
from csm.errors import from_exception, invalid, not_found, unimplemented
from csm.graph.core import Graph, Node
from csm.graph.importing import Library, argument_node
from csm.ops.attr_kinds import check_attr_kinds
from csm.ops.context import Site
from csm.ops.file_gate import FileGate
from csm.ops.registry import Op, find_op, names_in
from csm.ops.traits import Effect, Role
from csm.process.forking import cached_property, delaying_fork, new_lock
from csm.proto import messages
from csm.proto.attrs import Attrs, decode_attrs
from csm.proto.messages import Message
from csm.runtime.engine import Engine, Options
from csm.runtime.execution.context import Environment

if TYPE_CHECKING:
    from csm.runtime.execution.dispatch import Executable
    from csm.runtime.toolchain import Toolchain

# On fewer elements, an op's shortcut is done before a plan has started.
_FEWEST_PLANNED = 4096
# An integer input of up to this many elements may be a shape, axes or paddings.
_MOST_IN_SHAPE = 64
_FLOATS = {DType.float32, DType.float64, DType.float16, DType.bfloat16}
_INDICES = DType.int32, DType.int64
_WITH_BODIES = Role.CALL, Role.IF, Role.CASE, Role.WHILE
# The shim's letters for an attribute's form, other than a string, a list and a whole AttrValue.
_FIELDS = {"B": "b", "q": "i", "f": "f", "i": "type"}


class Request:
    """An op's notes, read."""

    def __init__(self, notes: bytes) -> None:
        self.op_type = ""
        self.dtypes: list[DType] = []
        self.list_lengths: list[int] = []
        self._attrs: dict[str, tuple[str, bytes]] = {}
        self._late: set[str] = set()
        for topic, form, name, data in read_notes(notes):
            if topic == TYPE:
                self.op_type = name
            elif topic == LIST:
                self.list_lengths += struct.unpack("i", data)
            elif topic == INPUT:
                self.dtypes += map(DType.from_proto, struct.unpack("i", data))
            elif topic == ATTR:
                self._attrs[name] = form, data
                self._late |= {name} if self.dtypes else set()

    def attrs(self, op: Op) -> Attrs:
        """As in TensorFlow, a dtype that an input has settled stays. cppflow counts on it."""
        settled = {arg.type_attr for arg in op.signature.inputs if not arg.is_list} & self._late
        names = self._attrs.keys() - settled
        return decode_attrs({name: _attr_value(*self._attrs[name]) for name in names})


class Runtime(Dispatcher):
    """What a context is to its ops, which may outlive it."""

    def __init__(self, options: Options, context: Callable[[], Handle | None]) -> None:
        self.options, self.context = options, context
        self.functions: dict[str, Message] = {}
        self._additions: Counter[str] = Counter()
        self._lock = new_lock()

    def add_function(self, function: Message) -> None:
        with self._lock:
            if absent_from(self.functions, [function]):
                self.functions[function.signature.name] = function
                self._forget_functions()
            self._additions[function.signature.name] += 1

    def remove_function(self, name: str) -> None:
        with self._lock:
            if name not in self.functions:
                raise invalid(f"the context has no function named {name!r}")
            self._additions[name] -= 1
            if not self._additions[name]:
                del self._additions[name], self.functions[name]
                self._forget_functions()

    def function(self, name: str) -> Message:
        if (function := self.functions.get(name)) is None:
            raise not_found(
                f"{name!r} is neither an op that csm knows nor a function of the context"
            )
        return function

    def bind(self, notes: bytes) -> Kernel:
        op_type = read_notes(notes)[0][2]
        check_device(notes)
        try:
            if failure := first_failure(notes):
                raise failure
            with self._lock:
                request, op = Request(notes), find_op(op_type)
                return self._bind_op(op, request) if op else self._bind_function(request)
        except Exception as cause:
            raise from_exception(cause).within(op_type) from None

    def _bind_function(self, request: Request) -> Kernel:
        function = self.function(request.op_type)
        check_call(function, request.dtypes)
        results = dtypes_of(function.signature.output_arg)
        return self._calling(request, {}, results)

    def _bind_op(self, op: Op, request: Request) -> Kernel:
        if any(argument.is_ref for argument in (*op.signature.inputs, *op.signature.outputs)):
            raise unimplemented("an op on references runs only in a graph")
        attrs = request.attrs(op)
        check_attr_kinds(op, attrs)
        attrs = op.complete(attrs | implied_attrs(op, attrs, request.dtypes, request.list_lengths))
        results = op.output_dtypes(attrs)
        if runs_functions(op):
            return self._calling(request, attrs, results)
        run = (op.bind_fast if self._engine.optimize else op.bind)(attrs, Site(op.name))
        keeps_inputs = not op.is_pure or DType.variant in results
        has_shortcut = op.shortcut(attrs) is not None
        # The choice rests on the op and its shapes alone, so earlier calls cannot change a result.
        is_planned = (
            self._engine.optimize
            and not keeps_inputs
            and not _FLOATS.isdisjoint(request.dtypes)
            and not (has_shortcut and op.name in names_in("csm.ops.arrays"))
            and _has_rule(op.name)
        )
        plan = _Planning(self._engine, op, attrs, request.dtypes) if is_planned else None
        # NumPy takes longer to start on a reduction than a plan does.
        is_quick = has_shortcut and op.name not in names_in("csm.ops.math.reductions")
        fewest = _FEWEST_PLANNED if is_quick else 0
        return Kernel(op.name, self._for_host, results, run, keeps_inputs, plan, fewest)

    def _calling(self, request: Request, attrs: Attrs, results: list[DType]) -> Kernel:
        toolchain, node = self._toolchain, Node(request.op_type, request.op_type, attrs)
        graph = _graph_of(node, request.dtypes, len(results))
        graph.effects = [len(graph) - 1]
        executable = toolchain.executable(toolchain.program(graph))
        return Kernel(request.op_type, self._engine.environment, results, plan=lambda _: executable)

    def _forget_functions(self) -> None:
        vars(self).pop("_toolchain", None)
        for notes, kernel in list(self.kernels.items()):
            if kernel.calls_functions:
                self.kernels.pop(notes, None)

    @cached_property
    def _engine(self) -> Engine:
        return Engine(Library(messages.FunctionDefLibrary()), self.options)

    @cached_property
    def _for_host(self) -> Environment:
        """A single op is the host's own request, so it may use any file. A function may not."""
        shared, options = self._engine.environment, self.options
        files = FileGate(["/"], ["/"])
        return Environment(
            shared.resources, files, shared.pool, options.timeout, options.memory_limit
        )

    @cached_property
    def _toolchain(self) -> Toolchain:
        library = Library(messages.FunctionDefLibrary())
        library.definitions = dict(self.functions)
        return self._engine.toolchain_for(library)


class _Planning:
    """Gives what runs one op, on native kernels if it can, for inputs of some shapes."""

    def __init__(self, engine: Engine, op: Op, attrs: Attrs, dtypes: list[DType]) -> None:
        self._engine, self._op, self._attrs, self._dtypes = engine, op, attrs, dtypes
        self._executables: dict[tuple[int, ...], Executable] = {}

    def __call__(self, arrays: list[Array]) -> Executable:
        positions, op = self._shaping(arrays), self._op
        if positions not in self._executables:
            toolchain, count = self._engine.toolchain, len(op.output_dtypes(self._attrs))
            graph = _graph_of(Node(op.name, op.name, self._attrs), self._dtypes, count)
            self._executables[positions] = toolchain.by_values(toolchain.program(graph), positions)
        return self._executables[positions]

    def _shaping(self, arrays: list[Array]) -> tuple[int, ...]:
        """The inputs whose values decide the results' shapes, and so call for a plan each."""
        positions = [
            n
            for n, x in enumerate(arrays)
            if self._dtypes[n] in _INDICES and x.size <= _MOST_IN_SHAPE
        ]
        for position in positions[:]:
            if self._shapes_follow(arrays, {*positions} - {position}):
                positions.remove(position)
        return tuple(positions)

    def _shapes_follow(self, arrays: list[Array], given: set[int]) -> bool:
        facts = [
            Known(self._dtypes[n], x.shape, x if n in given else None) for n, x in enumerate(arrays)
        ]
        shapes = self._op.infer_shapes(facts, self._attrs)
        return all(shape is not None and None not in shape for shape in shapes)


def runs_functions(op: Op) -> bool:
    """A dataset keeps its functions, so any op that iterates may run some."""
    has_bodies = op.role in _WITH_BODIES or op.name == "XlaCallModule"
    return has_bodies or bool(op.calls) or op.effect is Effect.ITERATES


def _attr_value(form: str, data: bytes) -> Message:
    if form == "p":
        return messages.AttrValue.FromString(data)
    if form == "l":
        return messages.AttrValue(list={"i": struct.unpack(f"{len(data) // 8}q", data)})
    if form == "s":
        return messages.AttrValue(s=data)
    (value,) = struct.unpack(form, data)
    return messages.AttrValue(**{_FIELDS[form]: bool(value) if form == "B" else value})


def _graph_of(node: Node, dtypes: Sequence[DType], result_count: int) -> Graph:
    graph = Graph()
    graph.arguments = [graph.add(argument_node(f"input_{n}", x)) for n, x in enumerate(dtypes)]
    number = graph.add(node, [(argument, 0) for argument in graph.arguments])
    graph.results = [(number, port) for port in range(result_count)]
    return graph


def _has_rule(op_name: str) -> bool:
    with delaying_fork():
        from csm.runtime.lowering.rules import has_rule

    return has_rule(op_name)
