"""What a MetaGraph says in terms of its top-level graph: its variables, set-up and signatures."""

from csm.dtypes import DType
from csm.errors import failed_precondition, invalid
from csm.graph.importing import split_tensor_name
from csm.proto.messages import Message
from csm.proto.tensors import decode_shape
from csm.proto.views import view_of
from csm.saved_model.calling.structures import decode_type_spec
from csm.saved_model.specs import Spec, TensorSpec, components_of, sparse_spec

INIT_SIGNATURE = "__saved_model_init_op"
TRAIN_SIGNATURE = "__saved_model_train_op"


def collection(meta_graph: Message, name: str, kind: str) -> list[Message]:
    if name not in meta_graph.collection_def:
        return []
    return list(getattr(meta_graph.collection_def[name], kind).value)


def variable_definitions(meta_graph: Message, name: str) -> dict[str, Message]:
    """A collection's variables, by node."""
    source = f"a variable in the collection {name!r}"
    listed = [view_of("VariableDef", x, source) for x in collection(meta_graph, name, "bytes_list")]
    return {split_tensor_name(each.variable_name)[0]: each for each in listed}


def lacks_saver(meta_graph: Message) -> bool:
    """Whether it lists variables, and has nothing that restores them."""
    has_own_way = meta_graph.saver_def.restore_op_name or meta_graph.object_graph_def.nodes
    return not has_own_way and "variables" in meta_graph.collection_def


def init_ops(meta_graph: Message) -> list[str]:
    if INIT_SIGNATURE in meta_graph.signature_def:
        return [info.name for info in meta_graph.signature_def[INIT_SIGNATURE].outputs.values()]
    for name in ("saved_model_main_op", "legacy_init_op"):
        if name in meta_graph.collection_def:
            if len(nodes := collection(meta_graph, name, "node_list")) != 1:
                raise failed_precondition(f"the collection {name!r} must name exactly one op")
            return nodes
    return []


def describe(info: Message) -> tuple[Spec, list[str]]:
    """A signature's TensorInfo as a spec, and the graph's tensors for its components."""
    spec: Spec
    if info.HasField("composite_tensor"):
        spec = decode_type_spec(info.composite_tensor.type_spec)
        names = [component.name for component in info.composite_tensor.components]
        if len(names) != len(components_of(spec)):
            raise invalid(f"{spec!r} cannot be made of {len(names)} tensors")
        return spec, names
    dtype, shape = DType.from_proto(info.dtype), decode_shape(info.tensor_shape)
    if info.HasField("coo_sparse"):
        coo = info.coo_sparse
        names = [coo.indices_tensor_name, coo.values_tensor_name, coo.dense_shape_tensor_name]
        return sparse_spec(dtype, shape), names
    return TensorSpec(dtype, shape), [info.name]
