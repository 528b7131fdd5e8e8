"""Revive a TF2 model's objects, each when it is first needed."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from csm.dtypes import Array, DType, box
from csm.errors import Code, Error, failed_precondition, unimplemented
from csm.model_files.budget import Budget
from csm.ops.resources import Variable
from csm.process.collector import CollectorPaused
from csm.process.forking import cached_property, delaying_fork
from csm.proto.messages import Message
from csm.proto.tensors import decode_shape, decode_tensor
from csm.runtime.engine import Engine
from csm.runtime.execution.context import Context
from csm.runtime.execution.dispatch import Executable
from csm.saved_model.calling.lifetime import Lifetime, Routine
from csm.saved_model.calling.structures import decode_structure, flat_specs, split_signature
from csm.saved_model.specs import TensorSpec
from csm.saved_model.tf2.functions import Function, Parameters, Trace
from csm.saved_model.tf2.paths import Names, ObjectTree

if TYPE_CHECKING:
    from csm.runtime.ir.program import Program

FUNCTION_KINDS = ("function", "bare_concrete_function")
_SET_UP = frozenset({"_create_resource", "_initialize", "_destroy_resource"})


class Objects:
    """`assets` has the file of each of the MetaGraph's asset definitions."""

    def __init__(
        self,
        meta_graph: Message,
        assets: list[Path],
        engine: Engine,
        lifetime: Lifetime,
        budget: Budget,
    ) -> None:
        self.tree = ObjectTree(meta_graph.object_graph_def.nodes[:])
        self.kinds = [node.WhichOneof("kind") for node in self.tree.nodes]
        self.variables = {
            number: _new_variable(self.tree.nodes[number].variable, engine)
            for number, kind in enumerate(self.kinds)
            if kind == "variable"
        }
        self._meta_graph = meta_graph
        self._assets = assets
        self._engine = engine
        self._lifetime = lifetime
        self._budget = budget
        self._routines: WeakValueDictionary[str, Routine] = WeakValueDictionary()
        # A resource that needs an unsupported op is that error, for whatever captures it.
        self._revived: dict[int, object] = dict(self.variables)

    def kind(self, number: int) -> str | None:
        self.tree.node(number)
        return self.kinds[number]  # type: ignore[no-any-return]

    def function(self, number: int, path: str = "") -> Function:
        kind, node = self.kind(number), self.tree.node(number)
        if kind not in FUNCTION_KINDS:
            raise failed_precondition(f"object {number} should be a function, but is a {kind}")
        saved = getattr(node, kind)
        spec = saved.function_spec
        with self._engine.environment.limits():
            parameters = Parameters.from_argspec(decode_structure(spec.fullargspec), spec.is_method)
        if kind == "function":
            return Function(
                path, parameters, [self.trace(name) for name in saved.concrete_functions]
            )
        trace = self.trace(saved.concrete_function_name)
        if not saved.HasField("function_spec") or self.is_signature(number):
            # It is called with its tensors alone, each of which has a keyword.
            keywords = saved.argument_keywords[:]
            flat = Trace(trace.name, tuple(trace.input_specs), {}, trace.outputs, trace.routine)
            return Function(path, Parameters(keywords, {}), [flat])
        return Function(path, parameters, [trace])

    def offered_functions(self) -> dict[int, Names]:
        """Those meant for a caller, with their paths: no signature, single trace or set-up."""
        return {
            number: names
            for number, names in self.tree.paths.items()
            if self.kind(number) in FUNCTION_KINDS
            and names[:1] != ("signatures",)
            and _SET_UP.isdisjoint(names[-1:])
            and self.kind(self.tree.find(names[:-1])) != "function"
        }

    def is_signature(self, number: int) -> bool:
        return number in self.signatures.values()

    @cached_property
    def signatures(self) -> dict[str, int]:
        container = self.tree.children(0).get("signatures")
        children = {} if container is None else self.tree.children(container)
        return {key: n for key, n in children.items() if self.kind(n) == "bare_concrete_function"}

    def trace(self, name: str) -> Trace:
        saved = self._saved_function(name)
        with self._engine.environment.limits():
            arguments = decode_structure(saved.canonicalized_input_signature)
            outputs = decode_structure(saved.output_signature)
        if arguments is None:
            arguments = self._plain_arguments(name, len(saved.bound_inputs)), {}
        routine = self._routines.setdefault(name, self._lifetime.lend(partial(self._compile, name)))
        return Trace(name, *split_signature(arguments), outputs, routine)

    def call(self, number: int, role: str, *arguments: object) -> Any:
        """Call a function that sets up or saves state. While loading, that is on its clock."""
        return self.run(*self.function(number, role).choose(arguments, {}))

    def run(self, trace: Trace, tensors: list[Array]) -> Any:
        self._budget.poll()
        return trace.call(tensors, Context(self._engine.environment, self._budget.seconds_left))

    def program(self, name: str) -> Program:
        """A trace's function, checked against its description. Nothing is revived or run."""
        trace, program = self.trace(name), self._engine.toolchain.program(self._body_of(name))
        counts = len(trace.input_specs) + len(self.captures(name)), len(flat_specs(trace.outputs))
        pairs = zip(trace.input_specs, program.arguments, strict=False)
        if counts != (len(program.arguments), len(program.results)) or any(
            spec.dtype.numpy != program.dtypes[tensor].numpy for spec, tensor in pairs
        ):
            raise failed_precondition(f"function {name!r} does not match its saved description")
        return program

    def captures(self, name: str) -> list[int]:
        return list(self._saved_function(name).bound_inputs)

    def value(self, number: int) -> object:
        """What a function that captures the object is given: an array or a resource."""
        if number not in self._revived:
            self._revived[number] = failed_precondition(f"object {number} is made from itself")
            try:
                self._revived[number] = self._revive(number)
            except Error as error:
                self._revived[number] = Error(error.code, error.message)  # without its frames
                if error.code is Code.DEADLINE_EXCEEDED:  # the next try may be in time
                    del self._revived[number]
                    raise
            except BaseException:
                del self._revived[number]
                raise
        if isinstance(revived := self._revived[number], Error):
            raise Error(revived.code, revived.message)
        return revived

    def initialize_resources(self) -> None:
        for number, kind in enumerate(self.kinds):
            initializer = (
                self.tree.children(number).get("_initialize") if kind == "resource" else None
            )
            if initializer is not None:
                # TensorFlow makes a resource only for a function that captures it. Up to 2.8, it
                # saved a loaded TF1 model's set-up as a resource that cannot be made.
                with suppress(Error):
                    self.value(number)
                try:
                    self.call(initializer, "_initialize")
                except Error as error:
                    self.excuse(number, error)

    def excuse(self, number: int, error: Error) -> None:
        """Let a model load though one resource cannot be set up, if that is csm's shortcoming."""
        place = f"resource {'.'.join(self.tree.paths.get(number, ()))!r}"
        if error.code is not Code.UNIMPLEMENTED:
            raise error.within(place) from None
        self._revived[number] = error.within(place)

    def _revive(self, number: int) -> object:
        kind, node = self.kind(number), self.tree.node(number)
        if kind == "asset" and 0 <= node.asset.asset_file_def_index < len(self._assets):
            return box(os.fsencode(self._assets[node.asset.asset_file_def_index]))
        if kind == "constant" and node.constant.operation in self._constants:
            array = decode_tensor(self._constants[node.constant.operation].attr["value"].tensor)
            array.flags.writeable = False
            return array
        if kind == "resource" and "_create_resource" in (children := self.tree.children(number)):
            handle = self.call(children["_create_resource"], "_create_resource")
            return handle.item() if getattr(handle, "shape", None) == () else handle
        if kind in ("asset", "constant", "resource"):
            raise failed_precondition(f"the {kind} that is object {number} is not in the model")
        raise unimplemented(f"a function captures object {number}, which is a {kind}")

    @cached_property
    def _constants(self) -> dict[str, Message]:
        return {node.name: node for node in self._meta_graph.graph_def.node if node.op == "Const"}

    def _body_of(self, name: str) -> str:
        """A signature's wrapper copies the attributes of its function, but implements nothing."""
        with delaying_fork():
            from csm.graph.inlining import implementation_of

        if (chosen := implementation_of(name, self._engine.library)) == name:
            return name
        wrappers = [self.tree.node(n).bare_concrete_function for n in self.signatures.values()]
        return name if any(x.concrete_function_name == name for x in wrappers) else chosen

    def _saved_function(self, name: str) -> Message:
        saved = self._meta_graph.object_graph_def.concrete_functions
        if name not in saved or name not in self._engine.library.definitions:
            raise failed_precondition(f"the object graph refers to a missing function, {name!r}")
        return saved[name]

    def _plain_arguments(self, name: str, captures: int) -> tuple[TensorSpec, ...]:
        """A function wrapped from a TF1 graph has no saved structure, only tensors."""
        arguments = self._engine.library.definitions[name].signature.input_arg[:]
        own = arguments[: len(arguments) - captures]
        return tuple(TensorSpec(DType.from_proto(argument.type), None) for argument in own)

    def _compile(self, name: str) -> Executable:
        with CollectorPaused():
            program = self.program(name)
            with self._engine.environment.limits():
                captures = [self.value(number) for number in self.captures(name)]
            return self._engine.toolchain.executable(program, captures)


def _new_variable(saved: Message, engine: Engine) -> Variable:
    dtype, shape = DType.from_proto(saved.dtype), decode_shape(saved.shape)
    return Variable(saved.name, dtype, shape, engine.environment.resources)
