"""Forms of loop whose time should grow in step with their passes, and their memory no faster.

Each takes a float32[steps, 8, 64], and makes one pass for each step.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

_RNG = np.random.default_rng(0)
SQUARE = _RNG.standard_normal((64, 64), np.float32) / 8
WIDE = _RNG.standard_normal((64, 2000), np.float32)


def _recur(x: tf.Tensor, take: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    h = tf.zeros((8, 64))
    for t in tf.range(len(x)):
        h = tf.tanh(tf.ensure_shape(take(t), h.shape) + h @ SQUARE)
    return h


def sliced(x: tf.Tensor) -> tf.Tensor:
    y = tf.tanh(tf.transpose(x, (1, 0, 2)) @ SQUARE)
    return _recur(x, lambda t: y[:, t])


def gathered_from_a_transpose(x: tf.Tensor) -> tf.Tensor:
    y = tf.transpose(tf.tanh(tf.reshape(x, (8, -1, 64))), (1, 0, 2))
    return _recur(x, lambda t: tf.gather(y, t))


def gathered_from_a_broadcast(x: tf.Tensor) -> tf.Tensor:
    y = tf.broadcast_to(x[:, :1], tf.shape(x))
    return _recur(x, lambda t: tf.gather(y, t))


def head_of_the_rest(x: tf.Tensor) -> tf.Tensor:
    y = tf.tanh(x)
    return _recur(x, lambda t: y[t:][0])


def sliced_in_a_branch(x: tf.Tensor) -> tf.Tensor:
    y = tf.tanh(x)
    return _recur(x, lambda t: tf.cond(t % 2 == 0, lambda: y[t], lambda: tf.gather_nd(y, [t])))


def mapped_product(x: tf.Tensor) -> tf.Tensor:
    return tf.map_fn(lambda rows: tf.reduce_max(rows @ WIDE, -1), x)


def scanned(x: tf.Tensor) -> tf.Tensor:
    return tf.scan(lambda h, rows: tf.tanh(rows @ SQUARE + h), x)


def nested(x: tf.Tensor) -> tf.Tensor:
    items = tf.TensorArray(tf.float32, len(x)).unstack(x)
    results = tf.TensorArray(tf.float32, len(x), element_shape=(8, 64))
    for first in tf.range(0, len(x), 4):
        for t in tf.range(first, tf.minimum(first + 4, len(x))):
            results = results.write(t, items.read(t) @ SQUARE)
    return results.stack()


def growing_list(x: tf.Tensor) -> tf.Tensor:
    results = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for t in tf.range(len(x)):
        results = results.write(t, tf.tanh(x[t]))
    return results.stack()


def seldom_changed(x: tf.Tensor) -> tf.Tensor:
    y, total = tf.tanh(x), tf.zeros((8, 64))
    for t in tf.range(len(x)):
        if t == 5:
            y = -y
        total += y[t]
    return total


def swapped(x: tf.Tensor) -> tf.Tensor:
    front, back, total = tf.tanh(x), -x, tf.zeros((8, 64))
    for t in tf.range(len(x)):
        front, back, total = back, front, total + tf.gather(front, t)
    return total


FORMS = (
    sliced,
    gathered_from_a_transpose,
    gathered_from_a_broadcast,
    head_of_the_rest,
    sliced_in_a_branch,
    mapped_product,
    scanned,
    nested,
    growing_list,
    seldom_changed,
    swapped,
)


def export(folder: str) -> None:
    module, spec = tf.Module(), tf.TensorSpec((None, 8, 64))
    for form in FORMS:
        setattr(module, form.__name__, tf.function(form, input_signature=[spec]))
    tf.saved_model.save(module, folder)
