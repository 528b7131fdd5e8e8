from tensorflow.python.framework import op_def_registry

from csm.proto.attr_encoding import encode_attr
from csm.proto.attrs import decode_attr
from tests.oracle.ops.test_registry import OPS


def test_default_attributes_are_encoded_as_tensorflow_does():
    wrong = []
    for op in OPS:
        for attr in op_def_registry.get(op.name).attr:
            if attr.name in op.defaults:
                ours, theirs = encode_attr(attr.name, op.defaults[attr.name]), attr.default_value
                if attr.type == "tensor":  # which has several encodings
                    same = repr(decode_attr(ours)) == repr(decode_attr(theirs))
                else:
                    same = ours.SerializeToString() == theirs.SerializeToString()
                if not same:
                    wrong.append(f"{op.name}.{attr.name}")
    assert wrong == []
