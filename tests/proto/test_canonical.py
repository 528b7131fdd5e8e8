import random

import pytest

from csm import Code, Error
from csm.proto import messages
from csm.proto.canonical import canonical_bytes, canonicalize
from csm.proto.parsing import parse_binary


def delimited(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def entry(number, key, value):
    return delimited(number, key + delimited(2, value))


def test_a_key_comes_before_the_keys_that_it_begins():
    keys = ["", "T", "Tin", "Tout", "a", "ab", "é"]
    function = messages.FunctionDef(ret=dict.fromkeys(reversed(keys), ""))
    expected = b"".join(entry(4, delimited(1, key.encode()), b"") for key in keys)
    assert canonical_bytes(function) == expected


def test_integer_keys_ascend():
    function = messages.FunctionDef()
    for key in (256, 1, 0, 129):
        function.arg_attr.get_or_create(key)
    keys = [b"\x08\x00", b"\x08\x01", b"\x08\x81\x01", b"\x08\x80\x02"]
    assert canonical_bytes(function) == b"".join(entry(7, key, b"") for key in keys)
    ids = [1, 256, 2**63]
    info = messages.GraphDebugInfo()
    for key in ids:
        info.frames_by_id.get_or_create(key)
    expected = b"".join(entry(4, b"\x09" + key.to_bytes(8, "little"), b"") for key in ids)
    assert canonical_bytes(info) == expected


def test_unknown_fields_go_last_in_their_own_order():
    # The group holds what would be two unsorted entries of `attr`, were it not a group.
    unsorted = entry(5, delimited(1, b"b"), b"") + entry(5, delimited(1, b"a"), b"")
    unknown, name = b"\x78\x01" + b"\x73" + unsorted + b"\x74", delimited(1, b"n")
    assert canonicalize(messages.NodeDef, unknown + name, "a node") == name + unknown


@pytest.mark.parametrize(
    ("kind", "data", "expected"),
    [
        ("VersionDef", b"\x10\x02\x08\x01", b"\x08\x01\x10\x02"),  # out of order
        ("VersionDef", b"\x08\x01\x08\x02", b"\x08\x02"),  # given twice
        ("VersionDef", b"\x08\x00", b""),  # a default
        ("VersionDef", b"\x08\x81\x00", b"\x08\x01"),  # padded
        ("VersionDef", b"\x08\x81\x80\x80\x80\x10", b"\x08\x01"),  # too wide
        ("VersionDef", b"\x18\x01\x18\x02", b"\x1a\x02\x01\x02"),  # not packed
        ("VersionDef", b"\x1a\x01\x01\x1a\x01\x02", b"\x1a\x02\x01\x02"),  # packed in two runs
        ("VersionDef", b"\x1a\x00", b""),
        ("AttrValue", b"\x18\x01\x28\x07", b"\x28\x01"),  # two of a oneof, and a wide bool
        ("FunctionDef", b"\x22\x00", b"\x22\x04\x0a\x00\x12\x00"),  # no key or value
        ("FunctionDef", b"\x42\x02\x08\x01", b"\x42\x04\x08\x01\x10\x00"),
        ("FunctionDef", b"\x42\x04\x08\x01\x10\x01" * 2, b"\x42\x04\x08\x01\x10\x01"),
    ],
)
def test_unusual_encodings(kind, data, expected):
    assert canonicalize(getattr(messages, kind), data, kind) == expected


def test_endless_nesting_is_refused():
    data = b""
    for _ in range(5000):
        length = bytes([len(data) & 0x7F | 0x80, len(data) >> 7 & 0x7F | 0x80, len(data) >> 14])
        data = b"\x12" + length + data
    with pytest.raises(Error) as raised:
        canonicalize(messages.FullTypeDef, data, "a type")
    assert raised.value.code is Code.DATA_LOSS


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Error as error:
        return error.code


def test_skipping_the_parse_never_changes_the_result():
    value = messages.AttrValue
    attrs = {
        "T": {"type": 1},
        "Tin": {"list": {"type": [1, 3], "f": [0.5], "b": [True], "i": [-1, 300]}},
        "f": {"func": {"name": "é", "attr": {"b": value(f=0.0), "a": value(b=False)}}},
        "value": {"tensor": {"double_val": [1.0], "uint32_val": [7], "int_val": [-2]}},
    }
    node = {"name": "n", "input": ["a", ""], "attr": {k: value(**v) for k, v in attrs.items()}}
    function = messages.FunctionDef(node_def=[node], resource_arg_unique_id={1: 0, 2: 5})
    original, rng = function.SerializeToString(deterministic=True), random.Random(0)

    def by_parsing(data):
        return canonical_bytes(parse_binary(messages.FunctionDef, data, "it"))

    for _ in range(20_000):
        data = bytearray(original)
        for _ in range(rng.randint(1, 2)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 8, 18, 128, rng.randrange(256)])
        direct = outcome(canonicalize, messages.FunctionDef, bytes(data), "it")
        assert direct == outcome(by_parsing, bytes(data)), data
