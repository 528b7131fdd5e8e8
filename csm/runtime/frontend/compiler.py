"""Make programs from graphs: inline, prune, order and check. Nothing runs until all is well."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from csm.dtypes import Array, DType, box, zeros
from csm.errors import Code, Error, from_exception, invalid, unimplemented
from csm.graph.constants import with_constants
from csm.graph.core import Graph, Node
from csm.graph.importing import Library
from csm.graph.inlining import MAX_NODES, expand_fused_ops
from csm.graph.internal import ABSENT, BODIES, FORWARD, MAX_NESTING, VALUE
from csm.graph.tf1 import structure
from csm.ops.context import Context, Site
from csm.ops.registry import Op, find_op
from csm.ops.resources import Variable, expect
from csm.ops.state.variables import ANONYMOUS_NAME
from csm.ops.traits import Role
from csm.process.limits import poll
from csm.proto.attrs import Attrs
from csm.runtime.frontend.calls import inline_all
from csm.runtime.frontend.node_types import NodeTypes, TensorType, supported_op
from csm.runtime.ir.program import Callee, Operation, Program
from csm.runtime.ir.record import replace
from csm.runtime.ir.values import Value, constant

_SELECTORS = (DType.bool, DType.int32)
# The tensor number of an ABSENT result, until another branch tells its dtype.
_NO_TENSOR = -1
_BYTES_PER_TENSOR = 200


def named_variable(node: Node, context: Context) -> Variable | None:
    """The variable that a node stands for, if it is the same one in every call."""
    op = find_op(node.op)
    if not op or op.role is not Role.VARIABLE or node.attrs.get("shared_name") == ANONYMOUS_NAME:
        return None
    (handle,) = op.bind(op.complete(node.attrs), Site(node.name))(context, ())
    return expect(handle.item(), Variable)


class Compiler:
    """Compiles the graphs of one model. `context` gives variables their names."""

    def __init__(
        self, library: Library, context: Context, callee: Callable[[Program], Callee]
    ) -> None:
        self.library = library
        self.context = context
        self.callee = callee
        self.node_types = NodeTypes()
        self._programs: dict[str, Program] = {}
        self._refusals: dict[str, str] = {}
        self._open: set[str] = set()
        self._depth = 0

    def function(self, name: str) -> Program:
        if name in self._refusals:
            raise unimplemented(self._refusals[name])
        if name not in self._programs:
            try:
                self._programs[name] = self._function(name, self.library.graph(name).copy())
            except Error as error:
                if error.code is Code.UNIMPLEMENTED:
                    self._refusals[name] = error.message
                raise
        return self._programs[name]

    def bodies(self, names: list[str], constants: dict[int, Array], is_loop: bool) -> list[Program]:
        """If one has an unsupported op, the `constants` among its arguments may rule that out."""
        try:
            return [self.function(name) for name in names]
        except Error as error:
            if error.code is not Code.UNIMPLEMENTED or not constants:
                raise
        graphs = with_constants([self.library.graph(name) for name in names], constants, is_loop)
        return [self._function(name, graph) for name, graph in zip(names, graphs, strict=True)]

    def _function(self, name: str, graph: Graph) -> Program:
        if name in self._open:
            raise unimplemented(f"the function {name!r} calls itself")
        self._open.add(name)
        try:
            return self.graph(graph)
        finally:
            self._open.remove(name)

    def graph(self, graph: Graph) -> Program:
        """`graph` is changed on the way."""
        kinds = [TensorType(graph.nodes[number].attrs["T"]) for number in graph.arguments]
        translation = self.translate(graph, kinds)
        translation.dereference_results()
        return translation.program()

    def translate(self, graph: Graph, arguments: list[TensorType]) -> _Translation:
        if self._depth > MAX_NESTING:
            problem = f"control flow is nested more than {MAX_NESTING} deep"
            raise Error(Code.RESOURCE_EXHAUSTED, problem)
        graph = structure(graph)
        inline_all(graph, self.library)
        expand_fused_ops(graph)
        self._depth += 1
        try:
            return _Translation(self, graph, arguments)
        finally:
            self._depth -= 1


class _Translation:
    def __init__(self, compiler: Compiler, graph: Graph, arguments: list[TensorType]) -> None:
        self._compiler = compiler
        self._graph = graph
        self._operations: list[Operation] = []
        self._dtypes: list[DType] = []
        self._known: dict[int, Value] = {}
        self._referents: dict[int, DType] = {}
        self._arguments = self._new_tensors(arguments)
        self._outputs: dict[int, Sequence[int]] = {
            number: [x] for number, x in zip(graph.arguments, self._arguments, strict=True)
        }
        for number in graph.order():
            node = graph.nodes[number]
            poll()
            if number not in self._outputs:
                try:
                    self._outputs[number] = self._translate(node, self._find(graph.inputs(number)))
                except Exception as cause:
                    raise from_exception(cause).within(f"{node.op} node {node.name!r}") from None
        self._results = self._find(graph.results)

    def dereference_results(self) -> None:
        self._results = [self._dereference(tensor, "result") for tensor in self._results]

    def program(self) -> Program:
        made = Program(self._arguments, self._operations, self._results, self._dtypes, self._known)
        if made.size > MAX_NODES:
            problem = f"with its branches and loops, it has more than {MAX_NODES} nodes"
            raise Error(Code.RESOURCE_EXHAUSTED, problem)
        return made

    def _find(self, tensors: list[tuple[int, int]]) -> list[int]:
        try:
            return [self._outputs[number][port] for number, port in tensors]
        except IndexError:
            number, port = next(t for t in tensors if t[1] >= len(self._outputs[t[0]]))
            raise invalid(f"node {self._graph.nodes[number].name!r} has no output {port}") from None

    def _translate(self, node: Node, inputs: list[int]) -> Sequence[int]:
        if node.op == FORWARD:
            return inputs
        if node.op == "NoOp":
            return ()
        if node.proto is None and node.op == VALUE:
            return [self._dereference(inputs[0], node.name)]
        if node.proto is None and node.op == ABSENT:
            return [_NO_TENSOR]
        if node.proto is None and BODIES in node.attrs:
            return self._add_untyped(node, supported_op(node), inputs)
        node_type = self._compiler.node_types.of(node)
        op, attrs, kinds = node_type.op, node_type.attrs, node_type.outputs
        self._check_dtypes([self._seen_dtype(x) for x in inputs], node_type.input_dtypes)
        if node_type.value:
            return self._new_known(node_type.value, kinds[0])
        if op.role is Role.IDENTITY:
            return inputs
        if self._referents or True in node_type.input_is_reference:
            inputs = self._dereference_inputs(node.name, inputs, node_type.input_is_reference)
        if op.role is Role.VARIABLE and (variable := named_variable(node, self._compiler.context)):
            return self._new_constant(box(variable), kinds[0])
        if op.calls:
            callees = {x: self._compiler.function(name) for x, name in op.callees(attrs).items()}
            attrs = attrs | {x: self._compiler.callee(each) for x, each in callees.items()}
        bodies = []
        if names := node_type.body_names:
            is_loop = op.role is Role.WHILE
            constants = self._selectors_among(inputs if is_loop else inputs[1:])
            bodies = self._compiler.bodies(names, constants, is_loop)
        return self._add(node.name, op, attrs, inputs, kinds, bodies)

    def _selectors_among(self, tensors: list[int]) -> dict[int, Array]:
        """By place, the constants that might decide a branch."""
        values = [self._known[x].value if x in self._known else None for x in tensors]
        return {
            place: value
            for place, value in enumerate(values)
            if value is not None and not value.ndim and self._dtypes[tensors[place]] in _SELECTORS
        }

    def _add_untyped(self, node: Node, op: Op, inputs: list[int]) -> Sequence[int]:
        """Control flow made by a pass. Its bodies take what they are given, references too."""
        is_loop = op.role is Role.WHILE
        arguments = inputs if is_loop else inputs[1:]
        kinds = list(map(self._kind, arguments))
        graphs = with_constants(node.attrs[BODIES], self._selectors_among(arguments), is_loop)
        parts = [self._compiler.translate(graph, kinds) for graph in graphs]
        if is_loop:
            self._check_dtypes(list(map(parts[1]._kind, parts[1]._results)), kinds)
        else:
            kinds = [_unify(parts, port) for port in range(len(parts[0]._results))]
        return self._add(node.name, op, {}, inputs, kinds, [part.program() for part in parts])

    def _dereference_inputs(self, name: str, inputs: list[int], refs: list[bool]) -> list[int]:
        if any(ref and x not in self._referents for x, ref in zip(inputs, refs, strict=True)):
            raise invalid("it needs a reference to a variable, but is given a value")
        return [
            x if ref else self._dereference(x, name) for x, ref in zip(inputs, refs, strict=True)
        ]

    def _seen_dtype(self, tensor: int) -> DType:
        return self._referents.get(tensor) or self._dtypes[tensor]

    def _kind(self, tensor: int) -> TensorType:
        return TensorType(self._seen_dtype(tensor), tensor in self._referents)

    def _check_dtypes(self, given: Sequence[object], wanted: Sequence[object]) -> None:
        if list(given) != list(wanted):
            spelled = [", ".join(map(str, dtypes)) for dtypes in (wanted, given)]
            raise invalid("expected tensors of the dtypes ({}), not ({})".format(*spelled))

    def _dereference(self, tensor: int, reader: str) -> int:
        if tensor not in self._referents:
            return tensor
        dtype, read = self._referents[tensor], find_op("ReadVariableOp")
        assert read
        return self._add(f"{reader}/read", read, {"dtype": dtype}, [tensor], [TensorType(dtype)])[0]

    def _add(
        self,
        name: str,
        op: Op,
        attrs: Attrs,
        inputs: list[int],
        kinds: list[TensorType],
        bodies: Sequence[Program] = (),
    ) -> Sequence[int]:
        outputs = self._new_tensors(kinds)
        dtypes = self._dtypes[outputs.start :]
        operation = Operation(Site(name), op, attrs, inputs, outputs, dtypes, bodies)
        self._operations.append(operation)
        if op.role is Role.WHILE:
            return self._close_loop(operation)
        for branch in bodies:
            self._check_body(branch, [self._dtypes[x] for x in inputs[1:]], dtypes)
        return outputs

    def _close_loop(self, loop: Operation) -> list[int]:
        """The loop's outputs, where one that the body never changes is simply the input."""
        condition, body = loop.bodies
        dropped = body.arguments[len(body.results) :]
        if dropped and all(body.dtypes[tensor] is DType.resource for tensor in dropped):
            # Rearranging a loop's arguments leaves its resources out of the body's results.
            body = replace(body, results=[*body.results, *dropped])
            loop.bodies = condition, body
        self._check_body(body, loop.dtypes, loop.dtypes)
        self._check_body(condition, loop.dtypes, [condition.dtypes[x] for x in condition.results])
        if len(condition.results) != 1:
            raise invalid(f"its condition has {len(condition.results)} results, not one")
        pairs = enumerate(zip(loop.inputs, loop.outputs, strict=True))
        return [before if body.passes_through(index) else after for index, (before, after) in pairs]

    def _check_body(self, body: Program, takes: Sequence[DType], gives: Sequence[DType]) -> None:
        self._check_dtypes([body.dtypes[tensor] for tensor in body.arguments], takes)
        self._check_dtypes([body.dtypes[tensor] for tensor in body.results], gives)

    def _new_tensors(self, kinds: list[TensorType]) -> range:
        first = len(self._dtypes)
        poll((first + len(kinds)) * _BYTES_PER_TENSOR)
        for kind in kinds:
            if kind.is_reference:
                self._referents[len(self._dtypes)] = kind.dtype
            self._dtypes.append(kind.held)
        return range(first, len(self._dtypes))

    def _new_constant(self, array: Array, kind: TensorType) -> Sequence[int]:
        return self._new_known(constant(array, kind.held), kind)

    def _new_known(self, value: Value, kind: TensorType) -> Sequence[int]:
        outputs = self._new_tensors([kind])
        self._known[outputs[0]] = value
        return outputs


def _unify(branches: list[_Translation], port: int) -> TensorType:
    """The kind of a result. A branch that lacks the result is given a stand-in."""
    kinds = {x._kind(x._results[port]) for x in branches if x._results[port] != _NO_TENSOR}
    if len(kinds) != 1:
        raise invalid(f"its branches give a {' and a '.join(sorted(map(str, kinds)))}")
    (kind,) = kinds
    for branch in branches:
        if branch._results[port] == _NO_TENSOR:
            is_object = kind.held in (DType.resource, DType.variant)
            stand_in = box(None) if is_object else zeros((), kind.held.numpy)
            (branch._results[port],) = branch._new_constant(stand_in, kind)
    return kind
