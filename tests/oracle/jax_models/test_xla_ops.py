"""The ops that older jax2tf wrote, against TensorFlow's compiler."""

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as ops
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as data

from tests.oracle.jax_models.exporting import assert_answers, load, specs_of
from tests.stablehlo.calling import CALLS, bytecode


def scalars(function, *dtypes):
    specs = [tf.TensorSpec([], dtype) for dtype in dtypes or [tf.float32] * 2]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def general_ops(x, at):
    dot = data.DotDimensionNumbers(
        lhs_contracting_dimensions=[2],
        rhs_contracting_dimensions=[2],
        lhs_batch_dimensions=[1],
        rhs_batch_dimensions=[1],
    )
    conv = data.ConvolutionDimensionNumbers(
        input_feature_dimension=1,
        input_spatial_dimensions=[2],
        kernel_input_feature_dimension=1,
        kernel_spatial_dimensions=[2],
        output_batch_dimension=2,
        output_spatial_dimensions=[1],
    )
    gather = data.GatherDimensionNumbers(
        offset_dims=[0, 2], collapsed_slice_dims=[1], start_index_map=[2, 1], index_vector_dim=1
    )
    scatter = data.ScatterDimensionNumbers(
        update_window_dims=[1, 2],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0, 2],
        index_vector_dim=1,
    )
    add, odd = scalars(tf.add), scalars(lambda a, b: tf.maximum(a, b) + 0 * b)
    both = scalars(lambda a, b, c, d: (a + c, tf.minimum(b, d)), *[tf.float32] * 4)
    before = scalars(lambda a, b, c, d: tf.round(a) > tf.round(b), *[tf.float32] * 4)
    sliding, window = ([2], [[1, 2]], [2], [1], conv), ([1, 2, 3], [1, 2, 1])
    padding, state = [[0, 0], [1, 0], [1, 1]], tf.constant([7, 2**63 + 5], tf.uint64)
    return [
        [xla.dot_general(x, x, dot), xla.dot_general(x, x, dot, None, tf.float64, use_v2=True)],
        [xla.conv(x, x, *sliding), xla.conv(x, x, *sliding, use_v2=True)],
        [xla.gather(x, at, gather, [2, 1, 3]), xla.scatter(x, at, x[:, :, :2], odd, scatter)],
        [xla.pad(x, 2.0, [1, -1, 0], [0, 2, -1], [0, 1, 2]), xla.reduce(x, -9.0, [0, 2], odd)],
        [xla.variadic_reduce([x, x], [0.0, 9.0], [1], both), xla.reduce_precision(x, 3, 2)],
        ops.xla_variadic_reduce([x, x], [0.0, 9.0], [2], both),
        [xla.reduce_window(x, 0.0, add, *window, padding=padding), xla.sort(x)],
        xla.select_and_scatter(x, *window, padding, x[:, :2], 0.0, scalars(tf.greater_equal), add),
        [xla.key_value_sort(x, x * 2), xla.variadic_sort([x, x + 1], 1, before, True)],
        [ops.xla_sharding(x), xla.optimization_barrier(x, at)],
        [ops.xla_rng_bit_generator(n, state, [3, 3], tf.uint32) for n in (1, 2, 3)],
    ]


def test_general_ops(monkeypatch, rng):
    arguments = [
        rng.standard_normal((3, 4, 5)).astype(np.float32),
        np.int32([[0, 1], [2, 4], [0, 2]]),
    ]
    expected = tf.function(general_ops, jit_compile=True, autograph=False)(*arguments)
    loaded = load(general_ops, specs_of(arguments))
    assert_answers(loaded, arguments, tf.nest.flatten(expected), monkeypatch)


def test_ops_that_jax_does_not_write(monkeypatch):
    def function(*inputs):
        types = {"Tout": [tf.int32] * 4, "Sout": [[6]] * 4, "platforms": ["CPU"]}
        return xla.call_module(inputs, version=9, module=bytecode("mapping"), **types)

    arguments = CALLS["mapping"][0]
    expected = tf.function(function, autograph=False)(*arguments)
    assert_answers(load(function, specs_of(arguments)), arguments, expected, monkeypatch)
