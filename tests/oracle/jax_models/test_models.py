"""Whole models, and what surrounds a module: platforms, checks and calls back into TensorFlow."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from jax.experimental import jax2tf

import csm
from tests.oracle.jax_models.exporting import assert_answers, compare, load, specs_of

X = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)


class Network(nn.Module):
    @nn.compact
    def __call__(self, images):
        x = nn.relu(nn.BatchNorm(True)(nn.Conv(8, (3, 3))(images)))
        x = nn.avg_pool(nn.ConvTranspose(4, (3, 3), (2, 2))(nn.max_pool(x, (2, 2), (2, 2))), (2, 2))
        x = nn.LayerNorm()(x.reshape(x.shape[0], -1, 4))
        x = nn.RNN(nn.GRUCell(4))(x + nn.MultiHeadDotProductAttention(2)(x))
        return nn.softmax(nn.Dense(3)(nn.gelu(x.mean(1), approximate=False)))


def test_flax_model_is_saved_again(tmp_path, rng):
    images = rng.standard_normal((5, 6, 6, 2)).astype(np.float32)
    weights = jax.jit(Network().init)(jax.random.key(0), images)
    module = tf.Module()
    module.weights, structure = jax.tree.flatten(jax.tree.map(tf.Variable, weights))
    converted = jax2tf.convert(Network().apply, polymorphic_shapes=[None, "b, 6, 6, 2"])
    module.call = tf.function(
        lambda x: converted(structure.unflatten(list(module.weights)), x),
        [tf.TensorSpec([None, 6, 6, 2])],
        autograph=False,
    )
    tf.saved_model.save(module, str(tmp_path / "first"))
    csm.load(tmp_path / "first").save(tmp_path / "second")
    call, expected = csm.load(tmp_path / "second").function("call"), jax.jit(Network().apply)
    np.testing.assert_allclose(call(images), expected(weights, images), 1e-4, 1e-6)
    np.testing.assert_allclose(call(images[:1]), call(images)[:1], 1e-4, 1e-6)


def test_several_platforms(monkeypatch):
    def function(x):
        return jnp.linalg.eigvalsh(x @ x.T), jax.lax.platform_dependent(x, cpu=abs, default=jnp.sin)

    platforms = "tpu", "cpu", "cuda"
    compare(function, [X], monkeypatch, slack=10, native_serialization_platforms=platforms)


def test_another_platform(monkeypatch):
    def function(x):
        square = x @ x.T + jnp.eye(3)
        solution = jax.lax.linalg.triangular_solve(square, x, left_side=True)
        linalg = jnp.linalg
        return linalg.cholesky(square), linalg.qr(square), linalg.eigvalsh(square), solution

    with pytest.raises(csm.Error, match=r"NOT_FOUND.*is for TPU"):
        compare(function, [X], monkeypatch, native_serialization_platforms=["tpu"])
    unchecked = {"native_serialization_disabled_checks": [jax2tf.DisabledSafetyCheck.platform()]}
    compare(function, [X], monkeypatch, native_serialization_platforms=["tpu"], **unchecked)


def test_shape_assertions(monkeypatch):
    converted = jax2tf.convert(lambda x: x.reshape(2, -1, 4), polymorphic_shapes=["2 * b, 4"])
    loaded = load(converted, [tf.TensorSpec([None, 4])])
    assert_answers(loaded, [X[:2]], [X[:2, None]], monkeypatch)
    graph, (feed,), fetches = loaded
    for optimize in "10":
        monkeypatch.setenv("CSM_OPTIMIZE", optimize)
        with pytest.raises(csm.Error, match=r"INVALID_ARGUMENT.*remainder 1 when computing"):
            csm.load_graph(graph).run(fetches, {feed: X})


def test_calls_back_into_tensorflow(monkeypatch):
    def digits(x):
        return tf.strings.length(tf.strings.as_string(tf.cast(x * 100, tf.int32)))

    def function(x):
        call = jax2tf.call_tf(
            digits, output_shape_dtype=jax.ShapeDtypeStruct(x.shape, np.int32), call_tf_graph=True
        )
        return jax.lax.fori_loop(0, 2, lambda _, total: total + call(x), call(x + 1))

    loaded = load(jax2tf.convert(function, with_gradient=False), specs_of([X]))
    assert_answers(loaded, [X], [digits(X + 1) + 2 * digits(X)], monkeypatch)


def test_sharding_is_ignored(monkeypatch):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ["rows"])
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
    compare(lambda x: jax.lax.with_sharding_constraint(x * 2, sharding) + 1, [X], monkeypatch)
