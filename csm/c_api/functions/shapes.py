"""What is known of a graph's tensors before it runs, worked out when a host asks."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from csm.c_api.functions.graphs import Known, Port, TF_Graph, TF_Operation, checked
from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree
from csm.errors import Code, Error, from_exception, invalid
from csm.ops.context import Site
from csm.proto.tensors import decode_shape

# Shape arithmetic is carried out, on tensors of up to this many elements.
_MOST_ELEMENTS = 256
_DECLARING = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault", "Variable", "VariableV2")
# Up to this version, an empty shape in such a node meant an unknown one.
LAST_VERSION_WITHOUT_SCALARS = 21


def from_dims(dims: list[int] | None) -> Shape:
    return None if dims is None else tuple(None if size < 0 else size for size in dims)


def to_dims(shape: Shape) -> list[int] | None:
    return None if shape is None else [-1 if size is None else size for size in shape]


def infer(operation: TF_Operation) -> list[Known]:
    """From what is known of its inputs. Raises if the op refuses those."""
    for source in upstream(operation, is_wanted=lambda each: each.outputs_known is None)[:-1]:
        try:
            source.outputs_known = _apply_rule(source)
        except Error:
            source.outputs_known = _as_recorded(source)  # running it will say what is wrong
    return _apply_rule(operation)


def TF_GraphGetTensorShape(graph: TF_Graph, output: Port) -> list[int] | None:
    return to_dims(_outputs(graph, output)[output[1]].shape)


def TF_GraphGetTensorNumDims(graph: TF_Graph, output: Port) -> int:
    dims = TF_GraphGetTensorShape(graph, output)
    return -1 if dims is None else len(dims)


def TF_GraphSetTensorShape(graph: TF_Graph, output: Port, dims: list[int] | None) -> None:
    outputs, index = _outputs(graph, output), output[1]
    outputs[index] = outputs[index]._replace(shape=_merged(outputs[index].shape, from_dims(dims)))


def TF_SetRequireShapeInferenceFns(graph: TF_Graph, require: bool) -> None:
    """An op with no rule has outputs of unknown shape either way."""


def _outputs(graph: TF_Graph, output: Port) -> list[Known]:
    operation = checked(output)[0]
    graph.own(operation)
    if operation.outputs_known is None:
        try:
            operation.outputs_known = infer(operation)
        except Error:
            operation.outputs_known = _as_recorded(operation)
    return operation.outputs_known


def upstream(
    operation: TF_Operation,
    looks_past: Callable[[TF_Operation], bool] = bool,
    is_wanted: Callable[[TF_Operation], bool] = bool,
) -> list[TF_Operation]:
    """It and what it reads, each after its inputs. An edge that closes a loop is not followed."""

    def entry(each: TF_Operation) -> tuple[TF_Operation, Iterator[Port]]:
        return each, iter(each.inputs if looks_past(each) else ())

    order, seen, stack = [], {operation}, [entry(operation)]
    while stack:
        for source, _ in stack[-1][1]:
            if source not in seen and is_wanted(source):
                seen.add(source)
                stack.append(entry(source))
                break
        else:
            order.append(stack.pop()[0])
    return order


def _as_recorded(operation: TF_Operation) -> list[Known]:
    """By the exporter, which could see into functions."""
    try:
        dtypes = list(map(DType.from_proto, operation.output_types))
    except (Error, KeyError):
        return []
    attrs = operation.node.attr
    recorded = attrs["_output_shapes"].list.shape if "_output_shapes" in attrs else ()
    shapes = map(decode_shape, recorded) if len(recorded) == len(dtypes) else [None] * len(dtypes)
    return list(map(Known, dtypes, shapes))


def _apply_rule(operation: TF_Operation) -> list[Known]:
    recorded = _as_recorded(operation)
    try:
        op, inputs = operation.op, [_known(*source) for source in operation.inputs]
        attrs = op.complete(operation.attrs)
        shapes = _declared(operation) or _routed(op.name, inputs) or op.infer_shapes(inputs, attrs)
        pairs = zip(recorded, shapes, strict=True)
        outputs = [Known(known.dtype, _merged(known.shape, shape)) for known, shape in pairs]
    except Exception as cause:
        if (error := from_exception(cause)).code is not Code.INVALID_ARGUMENT:
            return recorded
        raise error from None
    if len(outputs) == 1 and _is_small(outputs[0].shape) and op.is_pure:
        with suppress(Exception):  # the value only sharpens later shapes
            return [outputs[0]._replace(value=_value(operation, inputs))]
    return outputs


def _known(operation: TF_Operation, index: int) -> Known:
    outputs = operation.outputs_known or _as_recorded(operation)
    return outputs[index] if index < len(outputs) else Known(DType.variant, None)


def _declared(operation: TF_Operation) -> list[Shape] | None:
    """The shape of a placeholder or of a variable's value."""
    if operation.node.op == "ReadVariableOp" and operation.inputs[0].oper.node.op == "VarHandleOp":
        return [operation.inputs[0].oper.attrs["shape"]]
    if operation.node.op not in _DECLARING:
        return None
    is_old = operation.graph.graph_def.versions.producer <= LAST_VERSION_WITHOUT_SCALARS
    shape = operation.attrs["shape"]
    return [None if shape == () and is_old and operation.node.op == "Placeholder" else shape]


def _routed(op_name: str, inputs: list[Known]) -> list[Shape] | None:
    """TF1's branches have no rules, since the planner never sees them."""
    if op_name in ("Switch", "RefSwitch"):
        return [inputs[0].shape] * 2
    if op_name not in ("Merge", "RefMerge"):
        return None
    shapes = [known.shape for known in inputs if known.shape is not None]
    if len(shapes) < len(inputs) or len(set(map(len, shapes))) != 1:
        return [None, ()]
    return [tuple(x[0] if len(set(x)) == 1 else None for x in zip(*shapes, strict=True)), ()]


def _value(operation: TF_Operation, inputs: list[Known]) -> Array | None:
    attrs, values = operation.attrs, [known.value for known in inputs]
    if operation.node.op == "Shape":
        return np.array(inputs[0].shape, attrs["out_type"].numpy)
    if operation.node.op in _DECLARING or any(value is None for value in values):
        return None
    with np.errstate(all="ignore"):
        return operation.op.bind(attrs, Site(operation.name))(None, values)[0]  # type: ignore[arg-type]


def _is_small(shape: Shape) -> bool:
    return shape is not None and None not in shape and math.prod(shape) <= _MOST_ELEMENTS  # type: ignore[arg-type]


def _merged(first: Shape, second: Shape) -> Shape:
    if not shapes_agree(first, second):
        raise invalid(f"the shapes {format_shape(first)} and {format_shape(second)} disagree")
    if first is None or second is None:
        return second if first is None else first
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))
