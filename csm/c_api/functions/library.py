"""Functions, as a host holds them and as a graph's library does."""

from collections.abc import Iterable, Mapping, Sequence

from csm.c_api.binding.handles import Handle, TF_Buffer
from csm.c_api.functions.graphs import TF_Graph
from csm.dtypes import DType
from csm.errors import invalid, unimplemented
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import copy_of


class TF_Function(Handle):
    def __init__(self, definition: Message | bytes) -> None:
        self.definition = copy_of(messages.FunctionDef, definition, "the proto")


class TF_FunctionOptions(Handle):
    """No function makes one."""


def absent_from(library: Mapping[str, Message], functions: Iterable[Message]) -> list[Message]:
    """Those that the library lacks. It must not have a different function by one of their names."""
    absent: dict[str, Message] = {}
    for function in functions:
        name = function.signature.name
        if find_op(name):
            raise invalid(f"a function cannot be named {name!r}, as an op is")
        if (known := library.get(name) or absent.get(name)) is None:
            absent[name] = function
        elif copy_of(messages.FunctionDef, known, name) != function:
            raise invalid(f"there is already a different function named {name!r}")
    return list(absent.values())


def dtypes_of(arguments: Iterable[Message]) -> list[DType]:
    if not all(argument.type and not argument.number_attr for argument in arguments):
        raise unimplemented("a function whose dtypes come from attributes is not supported")
    return [DType.from_proto(argument.type) for argument in arguments]


def check_call(function: Message, dtypes: Sequence[DType]) -> None:
    check_dtypes(dtypes_of(function.signature.input_arg), dtypes)


def check_dtypes(wanted: list[DType], dtypes: Sequence[DType]) -> None:
    if list(dtypes) != wanted:
        spelled = [", ".join(map(str, each)) for each in (wanted, dtypes)]
        raise invalid("expected inputs of the dtypes ({}), not ({})".format(*spelled))


TF_FunctionImportFunctionDef = TF_Function


def TF_FunctionName(function: TF_Function) -> str:
    return str(function.definition.signature.name)


def TF_FunctionToFunctionDef(function: TF_Function, buffer: TF_Buffer) -> None:
    buffer.fill(function.definition.SerializeToString())


def TF_FunctionSetAttrValueProto(function: TF_Function, name: str, proto: bytes) -> None:
    value = copy_of(messages.AttrValue, proto, "the proto")
    function.definition.attr[name].CopyFrom(value)


def TF_FunctionGetAttrValueProto(function: TF_Function, name: str, buffer: TF_Buffer) -> None:
    if name not in function.definition.attr:
        raise invalid(f"the function {TF_FunctionName(function)!r} has no attribute {name!r}")
    buffer.fill(function.definition.attr[name].SerializeToString())


def TF_GraphCopyFunction(
    graph: TF_Graph, function: TF_Function, gradient: TF_Function | None
) -> None:
    given = [TF_Function(each.definition).definition for each in (function, gradient) if each]
    with graph.lock:
        absent, name = absent_from(graph.functions, given), TF_FunctionName(function)
        known = [x for x in graph.graph_def.library.gradient if x.function_name == name]
        if gradient and known and known[0].gradient_func != TF_FunctionName(gradient):
            raise invalid(f"the function {name!r} has the gradient {known[0].gradient_func!r}")
        graph.extend([], absent)
        if gradient and not known:
            gradients = graph.graph_def.library.gradient
            gradients.add(function_name=name, gradient_func=TF_FunctionName(gradient))


def TF_GraphNumFunctions(graph: TF_Graph) -> int:
    return len(graph.functions)


def TF_GraphGetFunctions(graph: TF_Graph, room: int | None = None) -> list[TF_Function]:
    return list(map(TF_Function, list(graph.functions.values())[:room]))
