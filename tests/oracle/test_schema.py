"""The schemas in protos/ must put on the wire exactly what TensorFlow's do."""

import pytest
from google.protobuf import descriptor_pb2
from tensorflow.core.framework import variable_pb2
from tensorflow.core.protobuf import (
    fingerprint_pb2,
    queue_runner_pb2,
    saved_model_pb2,
    tensor_bundle_pb2,
    trackable_object_graph_pb2,
)
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from csm.proto import messages

ROOTS = [
    saved_model_pb2.SavedModel,
    fingerprint_pb2.FingerprintDef,
    queue_runner_pb2.QueueRunnerDef,
    variable_pb2.VariableDef,
    tensor_bundle_pb2.BundleHeaderProto,
    tensor_bundle_pb2.BundleEntryProto,
    trackable_object_graph_pb2.TrackableObjectGraph,
    uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr,
]
# An enum and an int32 are written alike, and this field never appears in text form.
HELD_AS_INTEGERS = {"queue_closed_exception_types"}
# Gone from TensorFlow's schema, but still in the files of its old releases.
RETIRED = {"optional_restore"}


def facts(field):
    oneof, enum = field.containing_oneof, field.enum_type
    as_integer = field.name in HELD_AS_INTEGERS
    return {
        "name": field.name,
        "type": descriptor_pb2.FieldDescriptorProto.TYPE_INT32 if as_integer else field.type,
        "repeated": field.is_repeated,
        "packed": field.is_packed,
        # A map's entry always writes its key and value.
        "presence": field.has_presence or field.containing_type.GetOptions().map_entry,
        "map": bool(field.message_type and field.message_type.GetOptions().map_entry),
        "excludes": {other.number for other in oneof.fields} - {field.number} if oneof else set(),
        "values": {v.name: v.number for v in enum.values} if enum and not as_integer else None,
    }


def mismatches(ours, theirs, seen):
    if (ours, theirs) in seen:
        return
    seen.add((ours, theirs))
    for number in sorted({*ours.fields_by_number, *theirs.fields_by_number}):
        our, their = ours.fields_by_number.get(number), theirs.fields_by_number.get(number)
        if their is None and our.name in RETIRED:
            continue
        if our is None or their is None:
            yield f"only one side has {(our or their).full_name}"
        elif facts(our) != facts(their):
            yield f"{our.full_name}: {facts(our)} should be {facts(their)}"
        elif our.message_type:
            yield from mismatches(our.message_type, their.message_type, seen)


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: root.__name__)
def test_fields_match(root):
    ours = getattr(messages, root.__name__).DESCRIPTOR
    found = list(mismatches(ours, root.DESCRIPTOR, set()))
    assert not found, "\n".join(found)
