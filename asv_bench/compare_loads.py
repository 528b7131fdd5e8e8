"""Time csm under the loads that the race leaves out. Prints a ratio for each; lower is better.

    python compare_loads.py MODELS

MODELS is the folder that race/export.py filled. This needs TensorFlow beside csm.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import csm


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def side_by_side(name: str, folder: Path, inputs: dict[str, np.ndarray]) -> None:
    ours, loaded = csm.load(folder).signatures["serving_default"], tf.saved_model.load(folder)
    theirs = loaded.signatures["serving_default"]

    def in_tensorflow() -> list[np.ndarray]:
        results = theirs(**{key: tf.constant(value) for key, value in inputs.items()})
        return [result.numpy() for result in results.values()]

    calls = partial(ours, **inputs), in_tensorflow
    rounds = [[statistics.median(seconds(f) for _ in range(9)) for f in calls] for _ in range(7)]
    mine, other = np.median(rounds, axis=0) * 1e3
    print(f"{name}: {mine:.3f} ms, TensorFlow {other:.3f} ms, ratio {mine / other:.2f}")


def training(name: str, layers: list[keras.Layer], shape: tuple[int, ...]) -> None:
    model, optimizer = keras.Sequential([keras.Input(shape), *layers]), keras.optimizers.Adam()
    optimizer.build(model.trainable_variables)

    @tf.function(input_signature=[tf.TensorSpec((None, *shape)), tf.TensorSpec((None,), tf.int32)])
    def step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x)))
        weights = model.trainable_variables
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    root = tf.Module()
    root.state = [variable.value for variable in (*model.variables, *optimizer.variables)]
    x = np.random.default_rng(0).random((64, *shape), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(root, folder, signatures=step)
        side_by_side(name, Path(folder), {"x": x, "y": np.arange(64, dtype=np.int32) % 10})


def changing_lengths(folder: Path) -> None:
    signature = csm.load(folder, threads=2).signatures["serving_default"]
    signature(x=np.ones((1, 1), np.int32))
    calls = [partial(signature, x=np.ones((1, length), np.int32)) for length in range(8, 208)]
    first, warm = np.mean([[seconds(call), seconds(call)] for call in calls], axis=0) * 1e3
    print(f"200 new lengths: {first:.1f} ms, warm {warm:.1f} ms, ratio {first / warm:.2f}")


def two_callers(folder: Path) -> None:
    signature = csm.load(folder / "model", threads=1).signatures["serving_default"]
    call = partial(signature, **np.load(folder / "inputs.npz"))

    def calls_per_second(stop: float) -> float:
        began, count = time.perf_counter(), 0
        while time.perf_counter() < stop:
            call()
            count += 1
        return count / (time.perf_counter() - began)

    def throughput(callers: int) -> float:
        with ThreadPoolExecutor(callers) as pool:
            return sum(pool.map(calls_per_second, [time.perf_counter() + 0.25] * callers))

    speed_up = statistics.median(throughput(2) / throughput(1) for _ in range(25))
    print(f"two callers on {folder.name}: ratio {1 / speed_up:.2f}, a speed-up of {speed_up:.2f}")


def main(models: Path) -> None:
    changing_lengths(models / "any_length_encoder" / "model")
    two_callers(models / "mobilenet_v2")
    for name in ("text_classifier", "example_ranker"):
        inputs = dict(np.load(models / name / "inputs.npz", allow_pickle=True))
        side_by_side(name, models / name / "model", inputs)
    dense = [keras.layers.Dense(width, "relu") for width in (512, 256)]
    training("training a dense network", [*dense, keras.layers.Dense(10)], (784,))
    stages = [
        (keras.layers.Conv2D(n, 3, activation="relu"), keras.layers.MaxPool2D()) for n in (32, 64)
    ]
    head = [keras.layers.Flatten(), keras.layers.Dense(10)]
    training("training a convolutional network", [*stages[0], *stages[1], *head], (28, 28, 1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
