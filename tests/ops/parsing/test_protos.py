import numpy as np
import pytest
from google.protobuf import descriptor_pb2

from csm import Code, DType, Error
from csm.native.core.kernel import Pool
from csm.ops.context import Site
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore
from csm.proto import messages
from csm.proto.pool import POOL
from csm.runtime.execution.context import Context, Environment

FILE = descriptor_pb2.FileDescriptorProto.FromString(
    POOL.FindFileByName("tensor.proto").serialized_pb
)
DESCRIPTORS = descriptor_pb2.FileDescriptorSet(file=[FILE]).SerializeToString()
FIELDS = {
    "string_val": DType.string,
    "dtype": DType.int32,
    "float_val": DType.float64,
    "int64_val": DType.int64,
    "bool_val": DType.bool,
    "tensor_shape": DType.string,
}
RECORD = messages.TensorProto(
    dtype=3, tensor_shape={}, float_val=[0.5], int64_val=[-1, 300], string_val=[b"a", b""]
).SerializeToString()


def run(name, inputs, descriptors, memory_limit=None, **attrs):
    source = (b"bytes://" + descriptors).decode(errors="surrogateescape")
    attrs = {"descriptor_source": source, "message_type": "tensorflow.TensorProto"} | attrs
    op = find_op(name)
    kernel = op.bind(op.complete(attrs | {"field_names": tuple(FIELDS)}), Site(name))
    environment = Environment(ResourceStore(), FileGate(), Pool(1), memory_limit=memory_limit)
    return kernel(Context(environment), inputs)


def decode(records, descriptors=DESCRIPTORS, **attrs):
    inputs = [np.array(records, object)]
    return run("DecodeProtoV2", inputs, descriptors, output_types=tuple(FIELDS.values()), **attrs)


def encode(decoded, descriptors=DESCRIPTORS):
    return run("EncodeProto", decoded, descriptors, Tinput_types=tuple(FIELDS.values()))[0]


def test_there_and_back():
    decoded = decode([RECORD, b""])
    assert decoded[0].tolist() == [[2, 1, 1, 2, 0, 1], [0] * 6]
    assert decoded[4].tolist() == [[-1, 300], [0, 0]]
    assert encode(decoded).tolist() == [RECORD, b""]


def test_one_long_row_cannot_pad_the_rest_past_the_limit():
    long = messages.TensorProto(int64_val=[1] * 10_000).SerializeToString()
    with pytest.raises(Error) as caught:
        decode([long, *[b""] * 10_000], memory_limit=1 << 24)
    assert caught.value.code is Code.RESOURCE_EXHAUSTED


def test_a_negative_size_is_refused():
    sizes, *values = decode([RECORD])
    with pytest.raises(Error, match="a size of 'string_val'"):
        encode([-sizes, *values])


@pytest.mark.parametrize(
    "attrs",
    [
        {"descriptor_source": "descriptors.pb"},
        {"descriptor_source": "local://", "message_type": "tensorflow.ConfigProto"},
    ],
)
def test_descriptors_that_are_not_in_the_graph(attrs):
    with pytest.raises(Error, match="put the descriptors in the graph") as caught:
        decode([b""], **attrs)
    assert caught.value.code is Code.UNIMPLEMENTED
