"""Export the benchmark models, and convert the raced ones for the peers.

    python export.py OUT [NAME...]

Each OUT/NAME gets model/ and inputs.npz. A raced one also gets expected.npy and, where conversion
works, model.onnx, model.tflite and their int8 forms. Without names, OUT/loops gets the model of
`loops.py` too.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import loops
import numpy as np
import tensorflow as tf
from models import RACED, TRACKED
from onnxruntime.quantization import quantize_dynamic


def export(folder: Path, model: keras.Model, x: np.ndarray) -> None:
    archive = keras.export.ExportArchive()
    # Tracking the variables alone stores each weight once.
    archive._tf_trackable.weights = [variable.value for variable in model.variables]
    archive._tf_trackable.tables = [
        layer._lookup_layer.lookup_table
        for layer in model.layers
        if isinstance(layer, keras.layers.TextVectorization)
    ]
    is_text = x.dtype.kind in "OS"
    sizes = () if is_text else model.input_shape[1:]
    spec = tf.TensorSpec((None, *sizes), tf.string if is_text else x.dtype, name="x")
    archive.add_endpoint("serve", lambda x: model(x, training=False), input_signature=[spec])
    archive.write_out(str(folder / "model"), verbose=False)
    np.savez(folder / "inputs.npz", x=x.astype(object) if is_text else x)


def convert(folder: Path) -> None:
    saved = str(folder / "model")
    to_onnx = ["-m", "tf2onnx.convert", "--opset", "18", "--saved-model", saved, "--output"]
    done = subprocess.run([sys.executable, *to_onnx, folder / "model.onnx"], capture_output=True)
    print(folder.name, "onnx:", "failed" if done.returncode else "ok", flush=True)
    with reporting(folder / "int8.onnx") as file:
        # Convolutions are left out, because ONNX Runtime runs them faster in float32.
        quantize_dynamic(folder / "model.onnx", file, ["MatMul", "Gemm", "LSTM"], per_channel=True)
    for name, optimizations in {"model": [], "int8": [tf.lite.Optimize.DEFAULT]}.items():
        with reporting(folder / f"{name}.tflite") as file:
            converter = tf.lite.TFLiteConverter.from_saved_model(saved)
            converter.optimizations = optimizations
            file.write_bytes(converter.convert())


@contextmanager
def reporting(file: Path) -> Iterator[Path]:
    """A peer whose converter fails has no result, and the race goes on."""
    try:
        yield file
    except Exception as error:
        print(file, "failed:", type(error).__name__, flush=True)


def main() -> None:
    if not sys.argv[2:]:
        loops.export(f"{sys.argv[1]}/loops/model")
    for name in sys.argv[2:] or RACED | TRACKED:
        keras.utils.set_random_seed(0)
        folder, (model, x) = Path(sys.argv[1], name), (RACED | TRACKED)[name]()
        export(folder, model, x)
        if name in RACED:
            answers = [model(given, training=False) for given in (x, x[..., ::-1].copy())]
            np.save(folder / "expected.npy", answers)
            convert(folder)


if __name__ == "__main__":
    main()
