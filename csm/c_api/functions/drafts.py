"""Add operations to a graph one at a time."""

from csm.c_api.binding.handles import Handle
from csm.c_api.functions.attributes import implied_attrs
from csm.c_api.functions.graphs import REFERENCE, Port, TF_Graph, TF_Operation, dtype_of
from csm.c_api.functions.library import check_call
from csm.c_api.functions.shapes import infer
from csm.errors import Error, invalid
from csm.graph.importing import split_tensor_name
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr
from csm.proto.attrs import decode_attrs
from csm.proto.messages import Message


class TF_OperationDescription(Handle):
    def __init__(self, graph: TF_Graph, op_type: str, name: str) -> None:
        self.graph = graph
        self.op_type = op_type
        self.name = name
        self.device = ""
        self.inputs: list[Port] = []
        self.list_lengths: list[int] = []
        self.controls: list[TF_Operation] = []
        self.places: set[bytes] = set()
        self.attrs: dict[str, bytes] = {}
        self.failure: Error | None = None

    def set_attr(self, name: str, attr_value: bytes) -> None:
        self.attrs[name] = attr_value

    def note_failure(self, error: Error) -> None:
        self.failure = self.failure or Error(error.code, error.message)


TF_NewOperation = TF_NewOperationLocked = TF_OperationDescription


def TF_AddInput(draft: TF_OperationDescription, source: Port) -> None:
    draft.inputs.append(source)


def TF_AddInputList(draft: TF_OperationDescription, sources: list[Port]) -> None:
    draft.inputs += sources
    draft.list_lengths.append(len(sources))


def TF_AddControlInput(draft: TF_OperationDescription, source: TF_Operation) -> None:
    draft.controls.append(source)


def TF_SetDevice(draft: TF_OperationDescription, device: str) -> None:
    draft.device = device


def TF_ColocateWith(draft: TF_OperationDescription, other: TF_Operation) -> None:
    draft.places.add(f"loc:@{other.name}".encode())


def TF_FinishOperation(draft: TF_OperationDescription) -> TF_Operation:
    graph, known = draft.graph, None
    try:
        node = _node(draft)
        if node.op in graph.functions:
            check_call(graph.functions[node.op], list(map(dtype_of, draft.inputs)))
        elif not any(value.HasField("placeholder") for value in node.attr.values()):
            known = infer(_checked(TF_Operation(graph, node), draft))
    except Error as error:
        raise error.within(f"{draft.op_type} node {draft.name!r}") from None
    graph.extend([node])
    operation = graph.by_name[node.name]
    operation.outputs_known = known
    return operation


TF_FinishOperationLocked = TF_FinishOperation


def _node(draft: TF_OperationDescription) -> Message:
    if draft.failure:
        raise Error(draft.failure.code, draft.failure.message)
    if draft.name[:1] in ("", "^") or split_tensor_name(draft.name)[0] != draft.name:
        raise invalid("its name is empty, or reads as that of a tensor or a control edge")
    inputs = [draft.graph.tensor_name(source).removesuffix(":0") for source in draft.inputs]
    inputs += [f"^{draft.graph.own(source)}" for source in draft.controls]
    attrs = {name: messages.AttrValue.FromString(data) for name, data in draft.attrs.items()}
    if draft.places:
        places = attrs.setdefault("_class", messages.AttrValue()).list.s
        places[:] = sorted({*places, *draft.places})
    return messages.NodeDef(
        name=draft.name, op=draft.op_type, input=inputs, device=draft.device, attr=attrs
    )


def _checked(operation: TF_Operation, draft: TF_OperationDescription) -> TF_Operation:
    """Its node gains the attributes that follow from its inputs."""
    if (op := find_op(draft.op_type)) is None:
        raise invalid("csm does not know this op")
    attrs, dtypes = operation.node.attr, list(map(dtype_of, draft.inputs))
    for name, value in implied_attrs(op, decode_attrs(attrs), dtypes, draft.list_lengths).items():
        attrs[name].CopyFrom(encode_attr(name, value))
    wanted = operation.types_of(op.signature.inputs)
    for kind, (source, index) in zip(wanted, draft.inputs, strict=True):
        if kind > REFERENCE > source.output_types[index]:
            raise invalid(f"it needs a reference to a variable, which {source.name!r} is not")
    return operation
