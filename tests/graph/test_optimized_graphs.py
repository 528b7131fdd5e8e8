"""Graphs as optimisers and converters leave them: fused ops, `_Arg` nodes and dangling inputs."""

import numpy as np
import pytest

import csm
from csm import c_api as tf
from csm.dtypes import DType
from tests.graph.building import FLOAT, INT, const, function, graph, node
from tests.saved_model.helpers import refused

X = node("x", "Placeholder", dtype=FLOAT)
WEIGHTS, BIAS = const("w", [[1, -1], [2, 0]]), const("b", [1, -3])


def fused_matmul(*inputs, **attrs):
    attrs = {"T": FLOAT, "num_args": 1, "fused_ops": ("BiasAdd", "Relu")} | attrs
    return node("y", "_FusedMatMul", *inputs, **attrs)


def call(name, callee, *inputs):
    return node(name, "PartitionedCall", *inputs, f=callee, Tin=(FLOAT,), Tout=(FLOAT,))


def answer(*parts, x=((1, 2),), fetch="y"):
    return csm.load_graph(graph(*parts)).run(fetch, {"x": x})[0].tolist()


def test_a_fused_op_in_a_function():
    nodes = WEIGHTS, BIAS, fused_matmul("x", "w:output:0", "b:output:0")
    dense = function("dense", {"x": FLOAT}, {"y:product:0": FLOAT}, *nodes)
    assert answer(X, dense, call("y", "dense", "x")) == [[6, 0]]


def test_a_fused_convolution_from_before_it_had_the_attribute_of_its_arguments_types():
    attrs = {"T": FLOAT, "strides": (1,) * 4, "padding": "SAME", "num_args": 1}
    convolution = node("y", "_FusedConv2D", "x", "w", "b", fused_ops=("BiasAdd",), **attrs)
    parts = X, const("w", [[[[1, -1]]]]), BIAS, convolution
    assert answer(*parts, x=[[[[2]]]]) == [[[[3, -5]]]]


def test_a_fused_op_keeps_its_control_inputs():
    failing = node("unfed", "Placeholder", dtype=FLOAT)
    with refused("INVALID_ARGUMENT", "unfed"):
        answer(X, WEIGHTS, BIAS, failing, fused_matmul("x", "w", "b", "^unfed"))


@pytest.mark.parametrize(
    ("inputs", "fused_ops", "code", "problem"),
    [
        ("xwb", ("BiasAdd", "Cube"), "UNIMPLEMENTED", "'Cube'"),
        ("xwb", ("BiasAdd", "Add"), "INVALID_ARGUMENT", "too few"),
        ("xwbb", ("BiasAdd",), "INVALID_ARGUMENT", "too many"),
        ("x", (), "INVALID_ARGUMENT", "takes 2 inputs"),
        ("xwb", (1, 2), "INVALID_ARGUMENT", "list of str"),
    ],
)
def test_a_malformed_fused_op_fails_only_what_needs_it(inputs, fused_ops, code, problem):
    parts = X, WEIGHTS, BIAS, fused_matmul(*inputs, fused_ops=fused_ops)
    assert answer(*parts, fetch="b") == [1, -3]
    with refused(code, "_FusedMatMul node 'y'", problem):
        answer(*parts)


def test_arguments_and_results_at_the_top_level():
    parts = node("x", "_Arg", T=FLOAT, index=0), node("neg", "Neg", "x", T=FLOAT)
    parts += (node("y", "_Retval", "neg", T=FLOAT, index=0),)
    assert answer(*parts) == [[-1, -2]]
    with refused("INVALID_ARGUMENT", "'x'", "must be fed"):
        csm.load_graph(graph(*parts)).run("y")


def implementation(name, op, device=None):
    made = function(name, {"x": FLOAT}, {"y:y:0": FLOAT}, node("y", op, "x", T=FLOAT))
    made.attr["api_implements"].s = b"interface"
    if device:
        made.attr["api_preferred_device"].s = device
    return made


def test_a_call_goes_to_the_implementation_for_a_cpu():
    parts = X, call("y", "any", "x"), implementation("any", "Neg")
    assert answer(*parts, implementation("gpu", "Square", b"GPU")) == [[-1, -2]]
    assert answer(*parts, implementation("cpu", "Square", b"CPU")) == [[1, 4]]


NEGATED = node("y", "Neg", "x:1", T=FLOAT)
SOURCES = [
    node("x", "MultiDeviceIteratorGetNextFromShard", output_types=(INT, FLOAT)),
    node("x", "QueueDequeueManyV2", component_types=(INT, FLOAT)),
    node("x", "PyFunc", Tout=(INT, FLOAT), token="pyfunc_0"),
    node("x", "Unpack", T=FLOAT, num=2, from_the_future=True),
    node("x", "SomeLibrarysOp"),
]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.op)
def test_a_node_that_cannot_run_can_be_fed(source):
    model = csm.load_graph(graph(source, NEGATED))
    np.testing.assert_array_equal(model.run("y", {"x:1": [2]})[0], np.float32([-2]), strict=True)
    with refused("UNIMPLEMENTED", source.op):
        model.run("y")
    with refused("OUT_OF_RANGE"):
        model.run("y", {"x:2": [2]})


def test_a_node_that_misstates_its_dtypes():
    with refused("INVALID_ARGUMENT", "PyFunc node 'x'"):
        csm.load_graph(graph(node("x", "PyFunc", Tout=(1, 1)), NEGATED)).run("y", {"x:1": 2})


@pytest.mark.parametrize(
    ("source", "port"), [(SOURCES[0], 1), (node("x", "_Arg", T=FLOAT, index=0), 0)]
)
def test_a_session_of_the_c_api_feeds_such_nodes(source, port):
    status, theirs = tf.TF_NewStatus(), tf.TF_NewGraph()
    data = graph(source, WEIGHTS, BIAS, fused_matmul(f"x:{port}", "w", "b")).SerializeToString()
    tf.TF_GraphImportGraphDef(theirs, tf.TF_NewBufferFromString(data), None, status)
    x, y = [tf.TF_GraphOperationByName(theirs, name) for name in "xy"]
    assert tf.TF_OperationNumOutputs(x) == port + 1
    assert tf.TF_OperationOutputType((x, port)) == DType.float32
    session, value = tf.TF_NewSession(theirs, None, status), np.float32([[1, 2]])
    feeds = [(x, port)], [tf.tensor_from_numpy(value)]
    results = tf.TF_SessionRun(session, None, *feeds, [(y, 0)], [], None, status)
    assert tf.TF_GetCode(status) == tf.TF_OK, tf.TF_Message(status)
    assert tf.tensor_to_numpy(results[0]).tolist() == [[6, 0]]
