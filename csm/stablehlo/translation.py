"""Go through a module's operations, and have a rule add each one's nodes to a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, Protocol, TypeAlias

import numpy as np

from csm.dtypes import MAX_DIMENSIONS, DType, shapes_agree
from csm.errors import Code, Error, invalid, unimplemented
from csm.graph.core import Graph
from csm.graph.inlining import BYTES_PER_NODE, MAX_CALL_DEPTH, MAX_NODES
from csm.ops.facts import merge_shapes
from csm.ops.xla.bodies import Body
from csm.process import limits
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.bytecode.reader import Block, Module, Operation
from csm.stablehlo.bytecode.tables import TensorType
from csm.stablehlo.quantization import ON_INTEGERS, dequantize, expressed, is_quantized, quantize

# A tensor, or a list of values for a tuple.
Value: TypeAlias = Any
Rule: TypeAlias = Callable[..., Value]
Scope: TypeAlias = dict[int, Value]

RULES: dict[str, Rule] = {}
TOKEN = constant(False, DType.bool)
# Their types are another dialect's, and they do nothing on one device.
_FORWARDING = {"builtin.unrealized_conversion_cast", "sdy.sharding_constraint", "sdy.reshard"}
# What a rule raises for an operation that has the wrong operands, regions or attributes.
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError, StopIteration)


def translates(*names: str) -> Callable[[Rule], Rule]:
    """A rule takes a `Call` and the operands. It gives a tensor, or a list with each result."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


class Host(Protocol):
    """The model that a module is a part of."""

    def add_function(self, graph: Graph) -> str: ...
    def computation(self, graph: Graph) -> Body: ...


class Translation:
    """Of one module. Its functions are inlined as they are met."""

    def __init__(
        self, module: Module, host: Host, functions: Sequence[str], checks_shapes: bool
    ) -> None:
        self.module, self.host = module, host
        self.tensorflow_functions, self.checks_shapes = functions, checks_shapes
        self._open: list[str] = []
        self._numbers = count()

    def call(self, build: Builder, name: str, arguments: Sequence[Value]) -> list[Value]:
        if name in self._open:
            raise unimplemented(f"the function {name!r} calls itself")
        if len(self._open) == MAX_CALL_DEPTH:
            raise Error(Code.RESOURCE_EXHAUSTED, f"it has {MAX_CALL_DEPTH} levels of calls")
        self._open.append(name)
        try:
            return self.block(build, self.module.function(name), arguments, {})
        finally:
            self._open.pop()

    def block(
        self, build: Builder, block: Block, arguments: Sequence[Value], scope: Scope
    ) -> list[Value]:
        if len(arguments) != len(block.arguments):
            raise invalid(f"{len(block.arguments)} arguments are needed, not {len(arguments)}")
        scope.update(zip(block.arguments, arguments, strict=True))
        for operation in block.operations:
            operands = [scope[number] for number in operation.operands]
            if operation.name == "return":
                return operands
            scope.update(self._results(build, operation, operands, scope))
        raise invalid("a function or a region does not return")

    def _results(
        self, build: Builder, operation: Operation, operands: list[Value], scope: Scope
    ) -> list[tuple[int, Value]]:
        name, number = operation.name, next(self._numbers)
        limits.poll(number * BYTES_PER_NODE)
        if number > MAX_NODES:
            raise Error(Code.RESOURCE_EXHAUSTED, f"its module has more than {MAX_NODES} ops")
        label = build.label = f"{self._open[-1][:100]}/{name}.{number}"
        try:
            if name in _FORWARDING:
                return list(zip(operation.results, operands, strict=True))
            if "." in name and not name.startswith("vhlo."):
                raise unimplemented(f"the op {name} is not supported")
            call = Call(self, build, operation, scope)
            if name not in RULES:
                given = call.missing(name if "." in name else f"stablehlo.{name}", operands)
            elif self.module.tables.has_met_quantization and name not in ON_INTEGERS:
                given = self._on_floats(call, operation, operands)
            else:
                given = RULES[name](call, *operands)
            results = given if isinstance(given, list) else [given]
            return list(zip(operation.results, _held_to(results, call.types), strict=True))
        except _MALFORMED as cause:
            raise invalid(f"{label} is malformed: {cause}") from None
        except Error as error:
            raise (error if name in ("call", "composite") else error.within(label)) from None

    def _on_floats(self, call: Call, operation: Operation, operands: list[Value]) -> Value:
        build, module, kinds = call.build, self.module, call.types
        given = [module.tables.type(module.value_types[value]) for value in operation.operands]
        if not any(map(is_quantized, given + kinds)):
            return RULES[call.name](call, *operands)
        call.types = list(map(expressed, kinds))
        floats = [dequantize(build, *pair) for pair in zip(operands, given, strict=True)]
        results = RULES[call.name](call, *floats)
        call.types = kinds
        pairs = zip(results if isinstance(results, list) else [results], kinds, strict=True)
        return [quantize(build, *pair) for pair in pairs]


def _held_to(values: list[Value], types: list[Any]) -> list[Value]:
    """The values, which learn their shapes. Effects keep their order without tokens."""
    return [_as_type(value, kind) for value, kind in zip(values, types, strict=True)]


def _as_type(value: Value, kind: Any) -> Value:
    if isinstance(kind, list):
        limits.poll()
        return _held_to(value, kind)
    if kind.is_token:
        return TOKEN
    if value.dtype is not kind.dtype or not shapes_agree(value.shape, kind.shape):
        raise invalid("its result is not of the type that it states")
    value.shape = merge_shapes(value.shape, kind.shape, "the results")
    return value


def leaves(values: Sequence[Any]) -> list[Any]:
    """The tensors, or their types, with tuples opened."""
    found = []
    for value in values:
        if isinstance(value, list):
            found += leaves(value)
            if len(found) > MAX_NODES // 20:
                raise Error(Code.RESOURCE_EXHAUSTED, "a tuple is too large")
            limits.poll()
        else:
            found.append(value)
    return found


def nested_like(types: Sequence[Any], tensors: Iterator[Tensor]) -> list[Value]:
    return [nested_like(x, tensors) if isinstance(x, list) else next(tensors) for x in types]


class Call:
    """One operation, as its rule sees it. Indexing it gives an attribute."""

    def __init__(
        self, translation: Translation, build: Builder, operation: Operation, scope: Scope
    ) -> None:
        self.translation, self.build, self.scope = translation, build, scope
        self.name, self.regions = operation.name, operation.regions
        self._tables, self._attributes = translation.module.tables, operation.attributes
        self.types: list[Any] = list(map(self._tables.type, operation.types))

    def __getitem__(self, name: str) -> Any:
        return self._tables.attribute(self._attributes[name])

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._attributes else default

    def integer(self, name: str) -> int:
        if type(value := self[name]) is not int:
            raise invalid(f"attribute {name!r} must be an integer")
        return value

    def integers(self, name: str) -> tuple[int, ...]:
        """In order, whatever the attribute's shape. One that the op's version lacks is empty."""
        value = self.get(name, np.zeros(0, int))
        if value.dtype.kind not in "iub" or value.size > 2 * MAX_DIMENSIONS:
            raise invalid(f"attribute {name!r} must be a short list of integers")
        return tuple(value.ravel().tolist())

    @property
    def result(self) -> TensorType:
        kind: TensorType = self.types[0]
        return kind

    def argument_types(self, block: Block) -> list[Any]:
        return list(map(self._tables.type, block.types))

    def subgraph(self, block: Block) -> Builder:
        """A region as a graph of its own, whose captures are not yet among its arguments."""
        build, types, label = Builder(), self.argument_types(block), self.build.label
        tensors = [build.argument(kind.dtype, kind.shape) for kind in leaves(types)]
        results = self.translation.block(
            build, block, nested_like(types, iter(tensors)), self.scope
        )
        build.label = label
        build.finish(leaves(results))
        return build

    def body(self, block: Block) -> Body:
        build = self.subgraph(block)
        if build.captures:
            raise unimplemented(
                f"a region of {self.name} that reads a variable value is not supported"
            )
        return self.translation.host.computation(build.graph)

    def node(self, op: str, attrs: dict[str, Any], inputs: Sequence[Value]) -> list[Value]:
        """One node that gives all of the operation's results."""
        dtypes = [kind.dtype for kind in leaves(self.types)]
        return nested_like(self.types, iter(self.build.node(op, attrs, leaves(inputs), dtypes)))

    def missing(self, name: str, operands: Sequence[Value]) -> list[Value]:
        """A node that is refused by this name, if anything needs it."""
        results = self.node(name, {}, operands)
        kinds = leaves(self.types)
        if self.get("has_side_effect") or not kinds or any(kind.is_token for kind in kinds):
            self.build.keep_last()
        return results
