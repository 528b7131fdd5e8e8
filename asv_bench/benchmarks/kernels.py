"""Each kind of native kernel, as a graph of one op."""

import numpy as np

import csm
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr

SAME = {"padding": "SAME", "strides": (1, 1, 1, 1)}
HALVING = {"padding": "SAME", "strides": (1, 2, 2, 1)}


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def integers(*values):
    return np.array(values, np.int32)


# The op, the shape of its fed input, its constant inputs, and its attributes.
CASES = {
    "matrix by vector": lambda: ("MatMul", (1, 1024), [floats(1024, 1024)], {}),
    "matrix product": lambda: ("MatMul", (256, 1024), [floats(1024, 512)], {}),
    "first convolution": lambda: ("Conv2D", (1, 224, 224, 3), [floats(3, 3, 3, 32)], HALVING),
    "strided convolution": lambda: ("Conv2D", (1, 56, 56, 64), [floats(3, 3, 64, 128)], HALVING),
    "Winograd": lambda: ("Conv2D", (1, 56, 56, 64), [floats(3, 3, 64, 64)], SAME),
    "depthwise": lambda: ("DepthwiseConv2dNative", (1, 56, 56, 144), [floats(3, 3, 144, 1)], SAME),
    "pooling": lambda: ("MaxPool", (1, 112, 112, 64), [], HALVING | {"ksize": (1, 3, 3, 1)}),
    "broadcast add": lambda: ("AddV2", (4096, 256), [floats(256)], {}),
    "erf": lambda: ("Erf", (512, 1024), [], {}),
    "softmax": lambda: ("Softmax", (768, 128), [], {}),
    "column sums": lambda: ("Sum", (4096, 256), [integers(0)], {}),
    "transpose": lambda: ("Transpose", (1000, 1000), [integers(1, 0)], {}),
}


def node(name, op, inputs=(), **attrs):
    encoded = {key: encode_attr(key, value) for key, value in attrs.items()}
    return messages.NodeDef(name=name, op=op, input=inputs, attr=encoded)


class Kernel:
    params = (list(CASES), [1, 2])
    param_names = ("kernel", "threads")

    def setup(self, case, threads):
        self.load(case, threads, csm.DType.float32)

    def load(self, case, threads, dtype):
        op, shape, constants, attrs = CASES[case]()
        constants = [x.astype(dtype.numpy) if x.dtype.kind == "f" else x for x in constants]
        nodes = [node("x", "Placeholder", dtype=dtype)]
        for n, value in enumerate(constants):
            nodes.append(node(f"c{n}", "Const", value=value, dtype=csm.DType[value.dtype.name]))
        nodes.append(node("y", op, [each.name for each in nodes], T=dtype, **attrs))
        self.graph = csm.load_graph(messages.GraphDef(node=nodes), threads=threads)
        self.feeds = {"x": floats(*shape).astype(dtype.numpy)}
        self.graph.run(["y"], self.feeds)

    def time_run(self, *_):
        self.graph.run(["y"], self.feeds)

    def peakmem_run(self, *_):
        self.graph.run(["y"], self.feeds)


class KernelOfOtherFloats(Kernel):
    params = (
        ["matrix by vector", "matrix product", "strided convolution", "depthwise", "softmax"],
        ["float16", "bfloat16", "float64"],
    )
    param_names = ("kernel", "dtype")

    def setup(self, case, dtype):
        self.load(case, 1, csm.DType[dtype])


class KernelOfIntegers(Kernel):
    params = (
        ["matrix by vector", "matrix product", "strided convolution", "Winograd"],
        ["int16", "int8"],
    )
    param_names = ("kernel", "precision")

    def setup(self, case, precision):
        op, shape, (weights,), attrs = CASES[case]()
        floating = {"T": csm.DType.float32}
        # A layer that reads a raw input stays in float32, so this one reads a row of a table.
        constants = {"table": floats(1, *shape), "axis": np.array(0, np.int32), "weights": weights}
        nodes = [node("x", "Placeholder", dtype=csm.DType.int32)]
        for name, value in constants.items():
            nodes.append(node(name, "Const", value=value, dtype=csm.DType[value.dtype.name]))
        types = {
            "Tparams": csm.DType.float32,
            "Tindices": csm.DType.int32,
            "Taxis": csm.DType.int32,
        }
        nodes.append(node("row", "GatherV2", ["table", "x", "axis"], **types))
        nodes.append(node("y", op, ["row", "weights"], **floating, **attrs))
        self.graph = csm.load_graph(messages.GraphDef(node=nodes), threads=1, precision=precision)
        self.feeds = {"x": np.int32(0)}
        self.graph.run(["y"], self.feeds)


class QuantisedProduct(Kernel):
    params = ([1, 256],)
    param_names = ("rows",)

    def setup(self, rows):
        weights = np.random.default_rng(0).integers(-127, 128, (1024, 512), np.int8)
        nodes = [
            node("x", "Placeholder", dtype=csm.DType.float32),
            node("levels", "Const", value=weights, dtype=csm.DType.int8),
            node("weights", "Bitcast", ["levels"], T=csm.DType.int8, type=csm.DType.qint8),
            node("scale", "Const", value=np.array(0.1, np.float32), dtype=csm.DType.float32),
            node("zero", "Const", value=np.array(0, np.int32), dtype=csm.DType.int32),
        ]
        types = {"Tlhs": csm.DType.float32, "Trhs": csm.DType.qint8, "Tout": csm.DType.float32}
        bounds = {"rhs_quantization_min_val": -127, "rhs_quantization_max_val": 127}
        inputs = ["x", "weights", "scale", "zero"]
        nodes.append(node("y", "UniformQuantizedDotHybrid", inputs, **types, **bounds))
        self.graph = csm.load_graph(messages.GraphDef(node=nodes), threads=1)
        self.feeds = {"x": floats(rows, 1024)}
        self.graph.run(["y"], self.feeds)
