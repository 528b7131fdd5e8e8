import math
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.unknown_fields import UnknownFieldSet

import csm
from csm.proto import messages
from csm.proto.schema import MESSAGES
from csm.proto.views import view_of

ROOT = Path(__file__).parents[2]
GRAPHS = sorted((ROOT / "tests/fixtures/models").rglob("saved_model.pb"))


def assert_same(view, message):
    if isinstance(message, float):
        assert view == message or (math.isnan(view) and math.isnan(message))
    elif isinstance(message, int | str | bytes):
        assert (type(view), view) == (type(message), message)
    elif isinstance(view, dict):
        assert view.keys() == set(message)
        for key in message:
            assert_same(view[key], message[key])
    elif isinstance(view, list):
        for pair in zip(view, message, strict=True):
            assert_same(*pair)
    else:
        assert_same_fields(view, message)


def assert_same_fields(view, message):
    set_aside = {field.field_number for field in UnknownFieldSet(message)}
    for oneof in message.DESCRIPTOR.oneofs:
        assert view.WhichOneof(oneof.name) == message.WhichOneof(oneof.name)
    for field in message.DESCRIPTOR.fields:
        if field.has_presence:
            assert view.HasField(field.name) == message.HasField(field.name)
        own, theirs = getattr(view, field.name), getattr(message, field.name)
        # Protobuf sets a map's entry with unknown fields aside, where TensorFlow's C++ keeps it.
        if isinstance(own, dict) and field.number in set_aside:
            assert own.keys() >= set(theirs)
        elif not (field.message_type and field.has_presence) or message.HasField(field.name):
            assert_same(own, theirs)


def assert_reads_as_protobuf_does(data, type_name="SavedModel"):
    view = view_of(type_name, data, "the input")
    assert_same(view, getattr(messages, type_name).FromString(data))
    return view


@pytest.mark.parametrize("file", GRAPHS, ids=lambda file: file.parent.name)
def test_models(file):
    view = assert_reads_as_protobuf_does(file.read_bytes())
    assert view.SerializeToString() == file.read_bytes()
    parsed = messages.SavedModel.FromString(file.read_bytes())
    for own, theirs in zip(view.meta_graphs, parsed.meta_graphs, strict=True):
        assert own.signature_def.keys() == set(theirs.signature_def)
        assert messages.MetaGraphDef.FromString(own.SerializeToString()) == theirs


def encoded(type_name, *parts):
    return b"".join(getattr(messages, type_name)(**part).SerializeToString() for part in parts)


def test_what_occurs_again_replaces_merges_or_displaces():
    first, second = {"shape": {"dim": [{"size": 1}]}}, {"shape": {"dim": [{"size": -2}]}}
    for parts, sizes in [((first, second), [1, -2]), ((first, {"i": 3}, second), [-2])]:
        view = assert_reads_as_protobuf_does(encoded("AttrValue", *parts), "AttrValue")
        assert ([dim.size for dim in view.shape.dim], view.i) == (sizes, 0)
    values = {"a": messages.AttrValue(i=1), "é": messages.AttrValue(f=0.1)}
    nodes = [{"name": name, "attr": {"n": value}} for name, value in values.items()]
    view = assert_reads_as_protobuf_does(encoded("NodeDef", *nodes), "NodeDef")
    assert (view.name, view.attr["n"].WhichOneof("value"), view.attr["absent"].s) == ("é", "f", b"")


def test_a_map_s_last_entry_counts_even_with_an_unknown_field():
    entry = b"\x0a\x01n" + b"\x12\x02\x18\x02" + b"\x58\x00"
    data = encoded("NodeDef", {"attr": {"n": messages.AttrValue(i=1)}})
    data += bytes([0x2A, len(entry)]) + entry
    assert assert_reads_as_protobuf_does(data, "NodeDef").attr["n"].i == 2


def test_numbers_packed_or_not_at_their_limits():
    extremes = {
        "int_val": [-(2**31), 2**31 - 1],
        "int64_val": [-(2**63)],
        "uint32_val": [2**32 - 1],
        "uint64_val": [2**64 - 1],
        "double_val": [-math.inf],
        "bool_val": [True, False],
    }
    unpacked, unknown, misencoded = b"\x38\x05", b"\xf8\x07\x01", b"\x0d\0\0\0\0"
    data = encoded("TensorProto", extremes) + unpacked + unknown + misencoded
    assert assert_reads_as_protobuf_does(data, "TensorProto").int_val == [*extremes["int_val"], 5]
    signed = encoded("StructuredValue", {"int64_value": -(2**63)})
    assert view_of("StructuredValue", signed, "it").int64_value == -(2**63)


def test_every_kind_of_field_in_the_schemas_is_one_that_views_decode():
    kinds = {kind for fields, _, _ in MESSAGES.values() for _, kind, *_ in fields.values()}
    assert kinds <= {*range(1, 10), *range(11, 15), 18}


def nested(depth):
    structure = innermost = messages.StructuredValue()
    for _ in range(depth):
        innermost = innermost.list_value.values.add()
    return structure.SerializeToString()


@pytest.mark.parametrize(
    ("type_name", "data"),
    [
        ("NodeDef", b"\x0a\x05abc"),
        ("NodeDef", b"\x0a\x01\xff"),
        ("NodeDef", b"\x00\x00"),
        ("NodeDef", b"\x08" + b"\x80" * 10 + b"\x01"),
        ("GraphDef", b"\x0a\x01\x0a"),
        ("TensorProto", b"\x2a\x03abc"),
        ("StructuredValue", nested(60)),
    ],
)
def test_damage_is_found_at_once(type_name, data):
    with pytest.raises(csm.Error, match=f"DATA_LOSS: it is damaged.* {type_name}"):
        view_of(type_name, data, "it")


def test_a_first_answer_needs_no_import_of_protobuf():
    demo = "import runpy, sys; runpy.run_path('examples/digits/demo.py', run_name='__main__');"
    check = "sys.exit('google.protobuf' in sys.modules)"
    subprocess.run([sys.executable, "-c", demo + check], cwd=ROOT, check=True)
