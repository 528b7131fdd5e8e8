"""Contexts, and filling in and looking at eager ops. `eager_dispatch` runs them."""

from threading import local
from weakref import ref

from csm.c_api.binding.handles import Handle, Tensor
from csm.c_api.binding.ops import DEVICE, OpMaker, TFE_Op
from csm.c_api.functions.attributes import attrs_of_inputs
from csm.c_api.functions.definitions import attr_type, attr_type_number
from csm.c_api.functions.devices import absence_of, device_in, in_full
from csm.c_api.functions.eager_dispatch import Request, Runtime, runs_functions
from csm.c_api.functions.library import TF_Function
from csm.c_api.functions.settings import TFE_ContextOptions, options_of
from csm.errors import failed_precondition, invalid, not_found
from csm.ops.registry import find_op
from csm.proto import messages


class TFE_Context(OpMaker):
    def __init__(self, options: TFE_ContextOptions | None) -> None:
        self.options = options_of(options)
        self.runtime = Runtime(self.options, ref(self))
        self.placement_policy = (options or TFE_ContextOptions).placement_policy
        self.of_thread = local()
        super().__init__(self.runtime)


class TFE_TensorDebugInfo(Handle):
    def __init__(self, handle: Tensor) -> None:
        self.shape = handle.shape


TFE_NewContext = TFE_Context
TFE_TensorHandleTensorDebugInfo = TFE_TensorDebugInfo


def TFE_ContextClearCaches(context: TFE_Context) -> None:
    context.runtime.kernels.clear()


def TFE_ContextSetThreadLocalDevicePlacementPolicy(context: TFE_Context, policy: int) -> None:
    context.of_thread.placement_policy = policy


def TFE_ContextGetDevicePlacementPolicy(context: TFE_Context) -> int:
    return getattr(context.of_thread, "placement_policy", context.placement_policy)


def TFE_ContextStartStep(context: TFE_Context) -> None:
    """No resource belongs to a step."""


TFE_ContextEndStep = TFE_ContextStartStep


def TFE_ContextAddFunction(context: TFE_Context, function: TF_Function) -> None:
    TFE_ContextAddFunctionDef(context, function.definition.SerializeToString())


def TFE_ContextAddFunctionDef(context: TFE_Context, proto: bytes) -> None:
    context.runtime.add_function(TF_Function(proto).definition)


def TFE_ContextRemoveFunction(context: TFE_Context, name: str) -> None:
    context.runtime.remove_function(name)


def TFE_ContextHasFunction(context: TFE_Context, name: str) -> bool:
    return name in context.runtime.functions


def TFE_TensorHandleCopyToDevice(handle: Tensor, context: TFE_Context, device: str) -> Tensor:
    if error := absence_of(device):
        raise error
    return handle.shared(as_handle=True)


def TFE_TensorDebugInfoOnDeviceNumDims(info: TFE_TensorDebugInfo) -> int:
    return len(info.shape)


def TFE_TensorDebugInfoOnDeviceDim(info: TFE_TensorDebugInfo, axis: int) -> int:
    return info.shape[axis] if 0 <= axis < len(info.shape) else -1


def TFE_NewOp(context: TFE_Context, op_type: str) -> TFE_Op:
    if (op := find_op(op_type)) is None:
        context.runtime.function(op_type)
    elif not runs_functions(op):
        context.admit(op_type)
    return context.new_op(op_type)


def TFE_OpAddInput(op: TFE_Op, handle: Tensor) -> None:
    _runtime(op)
    op.add_inputs([handle], False)


def TFE_OpAddInputList(op: TFE_Op, handles: list[Tensor]) -> None:
    _runtime(op)
    op.add_inputs(handles, True)


def TFE_OpSetDevice(op: TFE_Op, device: str) -> None:
    op.note(DEVICE, in_full(device))


def TFE_OpSetAttrFunction(op: TFE_Op, name: str, value: TFE_Op) -> None:
    op.set_attr(name, messages.AttrValue(func={"name": TFE_OpGetName(value)}).SerializeToString())


def TFE_OpSetAttrFunctionList(op: TFE_Op, name: str, values: list[TFE_Op]) -> None:
    functions = [{"name": TFE_OpGetName(value)} for value in values]
    op.set_attr(name, messages.AttrValue(list={"func": functions}).SerializeToString())


def TFE_OpGetName(op: TFE_Op) -> str:
    _runtime(op)
    return Request(op.notes).op_type


def TFE_OpGetContext(op: TFE_Op) -> Handle:
    if (context := _runtime(op).context()) is None or context.is_deleted:
        raise failed_precondition("the op's context has been deleted")
    return context


def TFE_OpGetDevice(op: TFE_Op) -> str:
    return device_in(op.notes)


def TFE_OpGetInputLength(op: TFE_Op, argument: str) -> int:
    return _length(op, "input", argument)


def TFE_OpGetOutputLength(op: TFE_Op, argument: str) -> int:
    return _length(op, "output", argument)


def TFE_OpGetAttrType(op: TFE_Op, name: str) -> tuple[int, bool]:
    return _attr_type(_runtime(op), TFE_OpGetName(op), name)


def TFE_OpNameGetAttrType(context: TFE_Context, op_type: str, name: str) -> tuple[int, bool]:
    return _attr_type(context.runtime, op_type, name)


def _runtime(op: TFE_Op) -> Runtime:
    if not isinstance(op.subject, Runtime):
        raise invalid("the call op of a model's function is complete, and has no type or context")
    return op.subject


def _attr_type(runtime: Runtime, op_type: str, name: str) -> tuple[int, bool]:
    if op := find_op(op_type):
        return attr_type_number(attr_type(op, name))
    for attr in runtime.function(op_type).signature.attr:
        if attr.name == name:
            return attr_type_number(attr.type)
    raise invalid(f"the function {op_type!r} has no attribute {name!r}")


def _length(eager_op: TFE_Op, side: str, name: str) -> int:
    runtime, request = _runtime(eager_op), Request(eager_op.notes)
    op = find_op(request.op_type)
    if op is None:
        arguments = getattr(runtime.function(request.op_type).signature, f"{side}_arg")
    else:
        arguments = getattr(op.signature, f"{side}s")
    if (argument := next((each for each in arguments if each.name == name), None)) is None:
        raise invalid(f"{request.op_type} has no {side} {name!r}")
    if op is None or not argument.is_list:
        return 1
    attrs = request.attrs(op)
    if (counter := argument.count_attr or argument.type_attr) not in attrs and request.dtypes:
        attrs |= attrs_of_inputs(op, attrs, request.dtypes, request.list_lengths)
    if (count := (op.defaults | attrs).get(counter)) is None:
        raise not_found(f"the length of {name!r} needs the attribute {counter!r}, which is not set")
    return count if isinstance(count, int) else len(count)
