"""Run the graph of a reducer or a comparator on whole arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import from_exception, invalid, unimplemented
from csm.graph.constants import branch_taken
from csm.graph.core import Graph, Node
from csm.graph.importing import Tensor
from csm.graph.inlining import body_names
from csm.graph.internal import FORWARD, label
from csm.ops.attr_kinds import check_attr_kinds
from csm.ops.context import Context, Site
from csm.ops.facts import broadcast, unchanged
from csm.ops.registry import BoundKernel, Op, find_op
from csm.ops.traits import Role
from csm.ops.xla.bodies import SECOND, UFUNCS, Body
from csm.proto.attrs import Attrs


def _picking(comparison: str) -> tuple[str, ...]:
    """The results of a function that keeps a NaN, or the better value, or the lower index."""
    wins = f"LogicalOr({comparison}(0 2) NotEqual(0 0))"
    return (
        f"SelectV2({wins} 0 2)",
        f"SelectV2(LogicalOr({wins} LogicalAnd(Equal(0 2) Less(1 3))) 1 3)",
    )


_PICKS = {_picking("Greater"): "Maximum", _picking("Less"): "Minimum"}


class _Step(NamedTuple):
    name: str
    kernel: BoundKernel
    inputs: list[int]
    outputs: range


class Computation(Body):
    """If all of its ops are elementwise on scalars, each runs once, and else once an element.

    The graph has no calls left. `inner` gives the functions that its control flow names.
    """

    def __init__(self, graph: Graph, inner: Callable[[str], Computation]) -> None:
        self._inner = inner
        self._dtypes: list[DType] = [graph.nodes[n].attrs["T"] for n in graph.arguments]
        self._arity = len(self._dtypes)
        self._constants: dict[int, Array] = {}
        self._steps: list[_Step] = []
        self._is_elementwise = True
        # Equal for two tensors that are the same function of either element of a comparator's.
        self._forms: list[int] = [n // 2 for n in range(self._arity)]
        self._sides: list[set[int]] = [{n % 2} for n in range(self._arity)]
        self._known_forms: dict[Hashable, int] = {}
        slots: dict[Tensor, int] = {(number, 0): n for n, number in enumerate(graph.arguments)}
        for number in graph.order():
            if (number, 0) not in slots:
                try:
                    outputs = self._add(
                        graph.nodes[number], [slots[x] for x in graph.inputs(number)]
                    )
                except Exception as cause:
                    raise from_exception(cause).within(label(graph, number)) from None
                slots |= {(number, port): slot for port, slot in enumerate(outputs)}
        self._results = [slots[tensor] for tensor in graph.results]
        self._recognise()

    def __repr__(self) -> str:
        return self.simple or "+".join(step.name for step in self._steps)

    def __call__(self, context: Context, *arguments: Array) -> list[Array]:
        shape = np.broadcast_shapes(*[x.shape for x in arguments])
        if self._is_elementwise:
            return [np.broadcast_to(x, shape) for x in self.run(context, arguments)]
        results = [np.empty(shape, self._dtypes[slot].numpy) for slot in self._results]
        spread = np.broadcast_arrays(*arguments)
        for index in np.ndindex(shape):
            context.poll()
            place: Any = (*index, ...)
            scalars = self.run(context, [x[place] for x in spread])
            for result, scalar in zip(results, scalars, strict=True):
                result[index] = scalar
        return results

    def key(self, context: Context, operands: Sequence[Array]) -> Array:
        values = self._values(context, [x for x in operands for _ in range(2)], skipping={1})
        compared = next(x for x in self._steps[-1].inputs if self._sides[x] == {0})
        return values[compared]

    def run(self, context: Context, arguments: Sequence[Array]) -> list[Array]:
        values = self._values(context, arguments)
        return [values[slot] for slot in self._results]

    def _values(
        self, context: Context, arguments: Sequence[Array], skipping: set[int] | None = None
    ) -> dict[int, Array]:
        if [x.dtype for x in arguments] != [x.numpy for x in self._dtypes[: self._arity]]:
            takes = ", ".join(map(str, self._dtypes[: self._arity]))
            raise invalid(f"its function takes ({takes}), which it is not given")
        values = self._constants | dict(enumerate(arguments))
        for _, kernel, inputs, outputs in self._steps:
            if not (skipping and skipping & self._sides[outputs.start]):
                results = kernel(context, [values[slot] for slot in inputs])
                values.update(zip(outputs, results, strict=True))
        return values

    def _add(self, node: Node, inputs: list[int]) -> Sequence[int]:
        if node.op in (FORWARD, "NoOp"):
            return inputs
        if (op := find_op(node.op)) is None:
            raise unimplemented(f"the op {node.op} is not supported")
        attrs = op.complete(node.attrs)
        if node.proto is not None:
            check_attr_kinds(op, node.attrs)
        if op.input_dtypes(attrs) != [self._dtypes[slot] for slot in inputs]:
            raise invalid("it is given tensors of other dtypes than it states")
        if op.role is Role.IDENTITY:
            return inputs
        if self._is_elementwise and self._only_reshapes_a_scalar(op, inputs):
            return inputs[:1]
        outputs = self._new_slots(op, attrs, inputs)
        if op.role is Role.CONSTANT:
            self._constants[outputs.start] = attrs["value"]
        elif outputs:
            self._is_elementwise &= _is_elementwise(op, attrs) and not any(
                self._constants[slot].ndim for slot in inputs if slot in self._constants
            )
            self._steps.append(_Step(op.name, self._kernel(op, attrs, node.name), inputs, outputs))
        return outputs

    def _only_reshapes_a_scalar(self, op: Op, inputs: list[int]) -> bool:
        if op.name not in ("Reshape", "BroadcastTo"):
            return False
        x, shape = map(self._constants.get, inputs)
        return shape is not None and not shape.size and (x is None or not x.ndim)

    def _new_slots(self, op: Op, attrs: Attrs, inputs: list[int]) -> range:
        first = len(self._dtypes)
        self._dtypes += op.output_dtypes(attrs)
        sides = set[int]().union(*[self._sides[slot] for slot in inputs])
        spelled = [(k, x.tobytes() if isinstance(x, np.ndarray) else x) for k, x in attrs.items()]
        for slot in range(first, len(self._dtypes)):
            form = op, slot - first, frozenset(spelled), *[self._forms[x] for x in inputs]
            self._forms.append(self._known_forms.setdefault(form, slot))
            self._sides.append(sides)
        return range(first, len(self._dtypes))

    def _kernel(self, op: Op, attrs: Attrs, name: str) -> BoundKernel:
        if not (parts := [self._inner(each) for each in body_names(op.name, attrs)]):
            if not op.is_pure:
                raise unimplemented(f"{op.name} in a reducer or a comparator is not supported")
            return op.bind(attrs, Site(name))

        def loop(context: Context, state: Sequence[Array]) -> list[Array]:
            while parts[0].run(context, state)[0]:
                context.poll()
                state = parts[1].run(context, state)
            return list(state)

        def branch(context: Context, inputs: Sequence[Array]) -> list[Array]:
            index = int(not inputs[0] if op.role is Role.IF else inputs[0])
            return parts[branch_taken(index, len(parts))].run(context, inputs[1:])

        return loop if op.role is Role.WHILE else branch

    def _spelled(self, slot: int) -> str:
        step = next((step for step in self._steps if slot in step.outputs), None)
        return f"{step.name}({' '.join(map(self._spelled, step.inputs))})" if step else str(slot)

    def _recognise(self) -> None:
        if (
            self._arity == 4
            and len(self._steps) < 12
            and all(len(x.inputs) < 4 for x in self._steps)
        ):
            self.pick = _PICKS.get(tuple(map(self._spelled, self._results[:3])))
        is_binary = self._arity == 2 and self._dtypes[0] is self._dtypes[1]
        if is_binary and self._results == [1]:
            self.simple = SECOND
        if not self._steps or self._results != list(self._steps[-1].outputs):
            return
        name, _, inputs, _ = self._steps[-1]
        if is_binary and sorted(inputs) == [0, 1]:
            name = "AddV2" if name == "Add" else name
            self.simple = name if name in UFUNCS else None
        if name in ("Less", "Greater") and self._is_elementwise:
            sides, forms = [self._sides[x] for x in inputs], {self._forms[x] for x in inputs}
            if len(forms) == 1 and sides in ([{0}, {1}], [{1}, {0}]):
                self.order = "Less" if (name == "Less") == (sides[0] == {0}) else "Greater"


def _is_elementwise(op: Op, attrs: Attrs) -> bool:
    """Given scalars, that is."""
    if op.name == "Bitcast":
        return bool(attrs["T"].numpy.itemsize == attrs["type"].numpy.itemsize)
    return op.shape_rule in (broadcast, unchanged) or op.name in ("Equal", "NotEqual")
