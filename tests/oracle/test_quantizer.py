"""Models that have been through TensorFlow's quantizer, in each of its methods and op sets."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.mlir.quantization.tensorflow import quantization_options_pb2 as options
from tensorflow.compiler.mlir.quantization.tensorflow.python import quantize_model

import csm


class Network(tf.Module):
    def __init__(self, rng):
        shapes = (3, 3, 8, 16), (3, 3, 16, 8), (128, 16), (128,), (100, 16)
        self.weights = [np.float32(rng.normal(0, 0.1, shape)) for shape in shapes]

    @tf.function(input_signature=[tf.TensorSpec([2, 8, 8, 8]), tf.TensorSpec([2], tf.int32)])
    def serve(self, x, ids):
        filters, depthwise, dense, bias, table = map(tf.constant, self.weights)
        x = tf.nn.relu6(tf.nn.bias_add(tf.nn.conv2d(x, filters, 2, "SAME"), bias[:16]))
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.depthwise_conv2d(x, depthwise, [1] * 4, "SAME"), bias))
        x = tf.reshape(tf.nn.max_pool2d(x, 4, 4, "VALID"), [2, 128])
        return {"y": tf.matmul(x, dense) + tf.gather(table, ids)}


@pytest.mark.parametrize(
    ("method", "op_set"),
    [
        *[("STATIC_RANGE", name) for name in ("TF", "XLA", "UNIFORM_QUANTIZED", "STABLEHLO")],
        *[("DYNAMIC_RANGE", name) for name in ("TF", "XLA", "UNIFORM_QUANTIZED")],
        *[("STATIC_RANGE_WEIGHT_ONLY", name) for name in ("XLA", "STABLEHLO")],
    ],
)
def test_quantized_model(tmp_path, rng, method, op_set):
    plain, quantized, network = str(tmp_path / "plain"), str(tmp_path / "quantized"), Network(rng)
    tf.saved_model.save(network, plain, network.serve)
    samples = [
        {"x": np.float32(rng.normal(size=(2, 8, 8, 8))), "ids": rng.integers(0, 100, 2, np.int32)}
        for _ in range(4)
    ]
    settings = options.QuantizationOptions(
        quantization_method={"preset_method": f"METHOD_{method}_INT8"}, op_set=op_set
    )
    calibration = samples if method == "STATIC_RANGE" else None
    theirs = quantize_model.quantize(plain, quantized, settings, calibration)
    expected = theirs.signatures["serving_default"](**samples[0])["y"].numpy()
    actual = csm.load(quantized).signatures["serving_default"](**samples[0])["y"]
    np.testing.assert_allclose(actual, expected, 1e-4, 1e-5)
