"""Functions with several implementations. Each gives another answer here, to show which one ran."""

import uuid

import numpy as np
import pytest
import tensorflow as tf

import csm
from tests.oracle.lockstep import assert_same

X = np.float32([0.5, 1, 2])
SPEC = tf.TensorSpec([3])


def implementations(devices):
    """The first is the one that is called."""
    interface = str(uuid.uuid4())
    bodies = lambda x: tf.exp(x) * x, lambda x: tf.sin(x) * tf.cos(x) * x, tf.tanh
    functions = []
    for body, device in zip(bodies, devices, strict=False):
        attrs = {"api_implements": interface} | ({"api_preferred_device": device} if device else {})
        functions.append(tf.function(body, experimental_attributes=attrs))

    def call(x):
        for function in functions[1:]:
            concrete = function.get_concrete_function(x)
            concrete.add_to_graph()
            concrete.add_gradient_functions_to_graph()
        return functions[0](x)

    return call


def with_gradient(call):
    def differentiate(x):
        y = call(x)
        return y + 100 * tf.gradients(y, x)[0]

    return differentiate


def in_a_loop(call):
    return lambda x: tf.while_loop(lambda n, _: n < 2, lambda n, y: (n + 1, call(y / 9)), (0, x))[1]


USES = {
    "plain": lambda call: call,
    "gradient": with_gradient,
    "loop": in_a_loop,
    "xla": lambda call: tf.function(call, jit_compile=True),
    "xla loop": lambda call: tf.function(in_a_loop(call), jit_compile=True),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("devices", [("", "GPU", "CPU"), ("GPU", "CPU"), ("CPU", "GPU")], ids=str)
def test_the_implementation_that_runs(tmp_path, devices, use):
    call, module = USES[use](implementations(devices)), tf.Module()
    module.f = tf.function(lambda x: {"y": call(x + 1) * 2}, input_signature=[SPEC])
    tf.saved_model.save(module, str(tmp_path), module.f)
    theirs = tf.saved_model.load(str(tmp_path)).signatures["serving_default"](x=tf.constant(X))
    assert_same(csm.load(tmp_path).signatures["serving_default"](x=X)["y"], theirs["y"].numpy())


def test_an_implementation_that_the_host_calls(tmp_path):
    module, attrs = tf.Module(), {"api_implements": "direct"}
    module.any = tf.function(lambda x: tf.exp(x) * x + x, [SPEC], experimental_attributes=attrs)
    attrs = attrs | {"api_preferred_device": "CPU"}
    module.cpu = tf.function(lambda x: tf.tanh(x) * x + x, [SPEC], experimental_attributes=attrs)
    tf.saved_model.save(module, str(tmp_path), {})
    theirs = tf.saved_model.load(str(tmp_path)).any(X)
    assert_same(csm.load(tmp_path).function("any")(X), theirs.numpy())
