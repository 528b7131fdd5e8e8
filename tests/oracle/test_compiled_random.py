"""Within `jit_compile=True`, seeded random ops give XLA's numbers."""

import numpy as np
import pytest
import tensorflow as tf

import csm

SHAPES = [(), (5,), (3, 4), (3, 7, 5), (0, 2)]
SEED = tf.TensorSpec([2], tf.int32)
random = tf.random


def agree(path, draw, module=None):
    module = module or tf.Module()
    module.draw = tf.function(draw, input_signature=[SEED])
    tf.saved_model.save(module, str(path))
    ours = csm.load(path)
    for seed in np.int32([[1, 2], [-3, 1 << 30]]):
        for mine, theirs in zip(ours.function("draw")(seed), module.draw(seed), strict=True):
            assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype.as_numpy_dtype)
            if theirs.dtype.is_integer:
                np.testing.assert_array_equal(mine, theirs)
            else:
                most = {2: 1e-2, 4: 1e-5, 8: 1e-12}[mine.itemsize]
                np.testing.assert_allclose(np.float64(mine), np.float64(theirs), most, most)


def compiled(function):
    return tf.function(function, jit_compile=True)


@pytest.mark.parametrize("alg", ["auto_select", "philox", "threefry"])
def test_stateless(tmp_path, alg):
    def draw(seed):
        floats = [(shape, tf.float32) for shape in SHAPES]
        floats += [((3, 3), dtype) for dtype in (tf.float16, tf.bfloat16, tf.float64)]
        return [
            *(random.stateless_uniform(s, seed, dtype=t, alg=alg) for s, t in floats),
            *(random.stateless_normal(s, seed, dtype=t, alg=alg) for s, t in floats),
            *(random.stateless_truncated_normal(s, seed, dtype=t, alg=alg) for s, t in floats),
            random.stateless_uniform([7], seed, -5, 90, tf.int32, alg=alg),
            random.stateless_uniform([7], tf.cast(seed, tf.int64), -5, 1 << 40, tf.int64, alg=alg),
            random.stateless_uniform([3, 5], seed, None, None, tf.uint64, alg=alg),
            random.split(seed, 3, alg=alg),
        ]

    agree(tmp_path, compiled(draw))


def test_ops_that_take_a_seed(tmp_path):
    logits = np.random.default_rng(0).normal(size=(3, 9)).astype(np.float32)

    def draw(seed):
        return [
            random.stateless_categorical(logits, 1, seed),
            random.stateless_categorical(logits, 6, seed, tf.int32),
            random.stateless_parameterized_truncated_normal([4, 2], seed, [0.0, 1], 2.0, -1.0, 3.0),
            tf.raw_ops.StatelessRandomUniform(shape=[5], seed=seed),
            tf.raw_ops.StatelessRandomNormal(shape=[3, 3], seed=seed),
            tf.raw_ops.StatelessTruncatedNormal(shape=[3, 3], seed=seed),
            tf.raw_ops.StatelessRandomUniformInt(shape=[5], seed=seed, minval=2, maxval=70),
        ]

    agree(tmp_path, compiled(draw))


@pytest.mark.parametrize("alg", ["philox", "threefry"])
def test_generators(tmp_path, alg):
    module = tf.Module()
    source = module.source = random.Generator.from_seed(7, alg)

    def draw(seed):
        state = {"resource": source.state.handle, "algorithm": source.algorithm}
        return [
            source.normal([3, 3]),
            tf.raw_ops.StatefulStandardNormalV2(shape=[5], **state),
            tf.raw_ops.StatefulUniformFullInt(shape=[3], **state),
            source.uniform([4], 0, 100, tf.int32),
        ]

    agree(tmp_path, compiled(draw), module)


def test_a_function_draws_as_its_caller_does(tmp_path):
    noise = tf.function(lambda seed: random.stateless_uniform([3], seed))

    def nested(seed):
        _, total = tf.while_loop(
            lambda step, _: step < 2,
            lambda step, total: (step + 1, total + noise(seed + step)),
            (0, tf.zeros(3)),
        )
        return tf.cond(seed[0] > 0, lambda: total + noise(-seed), lambda: total)

    inner = compiled(nested)
    agree(tmp_path, lambda seed: [noise(seed), inner(seed), nested(seed)])
