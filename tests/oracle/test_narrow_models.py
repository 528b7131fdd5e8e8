"""Keras models of other dtypes, and quantised ones, run natively with TensorFlow's answers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import csm
from csm.runtime.profiling import summarize, trace
from tests.oracle.models.exporting import export, floats, ids


def convolutional(rng):
    stack = [
        layers.Conv2D(16, 3, 2, "same"),
        layers.BatchNormalization(),
        layers.ReLU(6),
        layers.ZeroPadding2D(),
        layers.DepthwiseConv2D(3, activation="swish"),
        layers.MaxPooling2D(),
        layers.Conv2DTranspose(8, 3, 2),
        layers.GlobalAveragePooling2D(),
        layers.Dense(40),
    ]
    return keras.Sequential([keras.Input((12, 12, 3)), *stack]), floats(rng, 4, 12, 12, 3)


def recurrent(rng):
    stack = [layers.LSTM(16, return_sequences=True), layers.GRU(16), layers.Dense(40)]
    return keras.Sequential([keras.Input((6, 5)), *stack]), floats(rng, 4, 6, 5)


def transformer(rng):
    tokens = keras.Input((10,), dtype="int32")
    x = layers.Embedding(50, 32)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x))
    x = layers.Dense(32)(layers.Dense(64, "gelu")(x))
    return keras.Model(tokens, x), ids(rng, 50, 2, 10)


@pytest.fixture
def _restored_policy():
    yield
    keras.config.set_dtype_policy("float32")
    tf.random.set_seed(None)


# The error is relative, and a few times the spacing of the dtype. With int8, a last bit may tip
# an activation to the next integer.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("_restored_policy")
@pytest.mark.parametrize(
    ("build", "policy", "error"),
    [
        (convolutional, "mixed_float16", 2e-3),
        (convolutional, "bfloat16", 2e-2),
        (convolutional, "float64", 1e-13),
        (recurrent, "float16", 3e-3),
        (recurrent, "mixed_bfloat16", 2e-2),
        (recurrent, "float64", 1e-13),
        (transformer, "mixed_bfloat16", 2e-2),
        (transformer, "float16", 3e-3),
        (transformer, "int8", 1e-3),
    ],
)
def test_model(build, policy, error, rng, tmp_path):
    keras.utils.set_random_seed(1)
    keras.config.set_dtype_policy("float32" if policy == "int8" else policy)
    model, x = build(rng)
    if policy == "int8":
        model.quantize("int8")
    functions = {"run": lambda x: {"y": model(x, training=False)}}
    export(tmp_path, [model], functions, [("run", {"x": x})])
    theirs = tf.saved_model.load(str(tmp_path)).signatures["run"](x=tf.constant(x))["y"].numpy()
    run = csm.load(tmp_path).signatures["run"]
    ours = run(x=x)["y"]
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    assert np.linalg.norm(ours - theirs) < error * np.linalg.norm(theirs)
    steps = summarize([trace(run.routine.get(), [x])])
    assert not [step.label for step in steps if step.reason]
