import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from csm import Code
from csm.ops.parsing.descriptors import LOCAL_TYPES
from csm.proto.pool import POOL
from tests.oracle.test_schema import mismatches

Field = descriptor_pb2.FieldDescriptorProto
# Each type of field, its dtypes and a default.
SCALARS = {
    "double": (["float64"], "1.5"),
    "float": (["float32", "float64"], "0.1"),
    "int32": (["int32", "int64"], "-3"),
    "sint32": (["int32", "int64"], "-4"),
    "sfixed32": (["int32", "int64"], "-5"),
    "uint32": (["uint32", "uint64"], "4000000000"),
    "fixed32": (["uint32", "uint64"], "7"),
    "int64": (["int64"], "-8"),
    "sint64": (["int64"], "-9"),
    "sfixed64": (["int64"], "-10"),
    "uint64": (["uint64"], "18446744073709551615"),
    "fixed64": (["uint64"], "12"),
    "bool": (["bool"], "true"),
    "enum": (["int32"], "BELOW"),
    "string": (["string"], "größe"),
    "bytes": (["string"], "\\000\\377\\000"),
}
TEXTS = ("string", "bytes", "message", "group")


def describe(syntax):
    """A file whose message `All` has each type of field once, repeated and packed."""
    file = descriptor_pb2.FileDescriptorProto(name="all.proto", package="t", syntax=syntax)
    first = 5 if syntax == "proto2" else 0
    values = [{"name": "FIRST", "number": first}, {"name": "BELOW", "number": -2}]
    file.enum_type.add(name="Choice", value=values)
    message = file.message_type.add(name="All")

    def add(fields, name, kind, label=Field.LABEL_OPTIONAL, **more):
        number = 1 + 7 * (len(message.field) + len(file.extension)) % 1009
        more |= {"type_name": ".t.Choice"} if kind == "enum" else {}
        fields.add(name=name, number=number, type=f"TYPE_{kind.upper()}", label=label, **more)

    for kind, (_, default) in SCALARS.items():
        extra = {"default_value": default} if syntax == "proto2" else {}
        add(message.field, f"one_{kind}", kind, **extra)
        add(message.field, f"many_{kind}", kind, Field.LABEL_REPEATED)
        if kind not in TEXTS:
            options = {"packed": syntax == "proto2"}
            add(message.field, f"other_{kind}", kind, Field.LABEL_REPEATED, options=options)
    add(message.field, "one_message", "message", type_name=".t.All")
    add(message.field, "many_message", "message", Field.LABEL_REPEATED, type_name=".t.All")
    if syntax == "proto2":
        member = {"name": "x", "number": 1, "type": Field.TYPE_INT32, "label": Field.LABEL_REQUIRED}
        message.nested_type.add(name="Many_group", field=[member])
        add(message.field, "many_group", "group", Field.LABEL_REPEATED, type_name="Many_group")
        message.extension_range.add(start=2000, end=3000)
        add(file.extension, "more_sint32", "sint32", extendee=".t.All")
        file.extension[0].number = 2000
    return file


class Schema:
    def __init__(self, syntax, widest=False):
        file, pool = describe(syntax), descriptor_pool.DescriptorPool()
        pool.Add(file)
        self.All = message_factory.GetMessageClass(pool.FindMessageTypeByName("t.All"))
        source = b"bytes://" + descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()
        self.attrs = {"descriptor_source": source, "message_type": "t.All"}
        self.names = [field.name for field in reversed(file.message_type[0].field)]
        self.dtypes = [
            tf.as_dtype(SCALARS.get(name.split("_")[1], [["string"]])[0][-widest])
            for name in self.names
        ]

    def decode(self, ops, records, **attrs):
        attrs = self.attrs | {"field_names": self.names, "output_types": self.dtypes} | attrs
        return ops.DecodeProtoV2(bytes=np.array(records, object), **attrs)

    def draw(self, rng, depth=1):
        message = self.All()
        for field in message.DESCRIPTOR.fields:
            many, kind = field.name.split("_")
            for _ in range(rng.integers(2 if many == "one" else 4)):
                if kind == "group":
                    message.many_group.add(x=rng.integers(500))
                elif kind == "message":
                    target = message.one_message if many == "one" else message.many_message.add()
                    target.MergeFrom(self.draw(rng, depth - 1) if depth else self.All())
                elif many == "one":
                    setattr(message, field.name, draw_value(rng, kind))
                else:
                    getattr(message, field.name).append(draw_value(rng, kind))
        return message


def draw_value(rng, kind):
    choices = {"string": ["", "é\0"], "bytes": [b"", b"\xff\0"], "enum": [-2, -2]}
    if kind in choices:
        return choices[kind][rng.integers(2)]
    return draw_numbers(rng, np.dtype(SCALARS[kind][0][0]), ()).item()


def draw_numbers(rng, dtype, shape):
    if dtype.kind == "f":
        return rng.choice(np.array([0.1, -0.0, 3e38, -np.inf, 7], dtype), shape)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    bounds = np.iinfo(dtype)
    numbers = rng.integers(bounds.min, bounds.max, shape, dtype, endpoint=True)
    return np.asarray(numbers >> rng.integers(0, bounds.bits, shape).astype(dtype))


@pytest.mark.parametrize("widest", [False, True])
@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_decode_every_type(ops, rng, syntax, widest):
    schema = Schema(syntax, widest)
    records = [schema.draw(rng).SerializeToString() for _ in range(5)]
    records[3] += records[4]  # fields out of order, and single ones given twice
    for shaped in (records[0], [records[:3], [*records[3:], b""]]):
        sizes, *_ = schema.decode(ops, shaped)
        assert sizes.max() > 1
    assert len(schema.decode(ops, records, sanitize=True)) == len(schema.names) + 1


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_decode_text(ops, rng, syntax):
    schema = Schema(syntax)
    texts = [str(schema.draw(rng)).encode() for _ in range(3)]
    assert schema.decode(ops, texts, message_format="text")[0].max() > 1
    for text in (b"one_bool: 7", b"absent: 1", b"one_int32: 1 one_int32: 2", b"one_message {"):
        assert schema.decode(ops, [text], message_format="text") == Code.DATA_LOSS


def test_decode_chosen_fields(ops, rng):
    schema = Schema("proto2")
    record = schema.draw(rng).SerializeToString() + b"\x80\x7d\x03"  # the extension, as -2
    for names in ([], ["many_int32", "many_int32"], ["t.more_sint32"]):
        answer = schema.decode(
            ops, [record], field_names=names, output_types=[tf.int32] * len(names)
        )
    assert answer[1].tolist() == [[-2]]


def test_decode_damaged_messages(ops, rng):
    schema, outcomes = Schema("proto2"), set()
    sound = [schema.draw(rng, depth=0).SerializeToString() for _ in range(4)]
    roomy = sound[0] * 3  # TensorFlow refuses an empty run of packed values if its row is full
    for _ in range(150):
        record = bytearray(sound[rng.integers(4)])
        record[rng.integers(len(record))] = rng.integers(256)
        names = [name for name in schema.names if not name.startswith("one")][rng.integers(2) :: 2]
        dtypes = [schema.dtypes[schema.names.index(name)] for name in names]
        answer = schema.decode(ops, [roomy, bytes(record)], field_names=names, output_types=dtypes)
        outcomes.add(answer == Code.DATA_LOSS if isinstance(answer, Code) else None)
    assert outcomes == {True, None}
    for record in (b"\0", b"\x0c", b"\x1b" * 200 + b"\x1c" * 200, b"\x1b\x24", b"\x0f", b"\x80"):
        assert schema.decode(ops, [record]) == Code.DATA_LOSS
    # A group that lacks its required field, and a single double that is packed.
    group = schema.All(many_group=[{}]).SerializePartialToString()
    assert schema.decode(ops, [group], sanitize=True) == Code.DATA_LOSS
    assert schema.decode(ops, [group + b"\x0a\x08" + bytes(8)])[0].sum() == 2


@pytest.mark.parametrize(
    "wrong",
    [
        {"message_type": "t.None"},
        {"field_names": ["absent"], "output_types": [tf.int32]},
        {"field_names": ["one_int64"], "output_types": [tf.int32]},
        {"descriptor_source": b"bytes://\n"},
        {"descriptor_source": b"bytes://\n\x06\n\x01a\x1a\x01b"},  # it imports a missing file
        {"message_format": "json"},
    ],
)
def test_decode_refuses(ops, wrong):
    assert Schema("proto3").decode(ops, [b""], **wrong) == Code.INVALID_ARGUMENT


def test_decode_needs_a_message(ops):
    assert Schema("proto3").decode(ops, []) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("widest", [False, True])
@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_encode_every_type(ops, rng, syntax, widest):
    schema, texts = Schema(syntax, widest), np.array([b"", b"\x08\x01", b"a" * 200], object)
    for batch in ((2, 3), (0,)):
        values = [
            rng.choice(texts, (*batch, 3))
            if dtype == tf.string
            else draw_numbers(rng, np.dtype(dtype.name), (*batch, 3))
            for dtype in schema.dtypes
        ]
        sizes = rng.integers(0, 4, (*batch, len(values)), np.int32)
        records = ops.EncodeProto(
            sizes=sizes, values=values, field_names=schema.names, **schema.attrs
        )
        assert records.shape == batch


@pytest.mark.parametrize(
    "wrong",
    [
        {"sizes": np.int32([[3]])},
        {"sizes": np.int32([[1, 1]])},
        {"sizes": np.int32([[1], [1]])},
        {"sizes": np.int32([1]), "values": [np.int32([1])]},
        {"values": [np.float32([[1]])]},
        {"field_names": ["absent"]},
        {"field_names": ["one_int32", "many_int32"]},
    ],
)
def test_encode_refuses(ops, wrong):
    sound = {"sizes": np.int32([[1]]), "values": [np.int32([[1, 2]])], "field_names": ["one_int32"]}
    assert ops.EncodeProto(**Schema("proto3").attrs | sound | wrong) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("name", LOCAL_TYPES)
def test_local_descriptors_are_whole(name):
    theirs = descriptor_pool.Default().FindMessageTypeByName(name)
    assert list(mismatches(POOL.FindMessageTypeByName(name), theirs, set())) == []


def test_local_descriptors(ops):
    attrs = {"message_type": "tensorflow.FloatList", "field_names": ["value"]}
    values = np.float32([[1, 2], [3, 4]])
    records = ops.EncodeProto(sizes=np.int32([[2], [1]]), values=[values], **attrs)
    _, decoded = ops.DecodeProtoV2(bytes=records, output_types=[tf.float32], **attrs)
    assert decoded.tolist() == [[1, 2], [3, 0]]
