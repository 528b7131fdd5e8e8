"""What transformers need besides dense layers: attention, and plans for new lengths."""

import itertools

import numpy as np

import csm
from csm.proto import messages

from .kernels import floats, node

FLOAT = {"T": csm.DType.float32}


def attention(layers):
    nodes, x = [node(name, "Placeholder", dtype=csm.DType.float32) for name in ("q", "kv")], "q"
    for n in range(layers):
        nodes.append(node(f"scores{n}", "BatchMatMulV2", [x, "kv"], adj_y=True, **FLOAT))
        nodes.append(node(f"weights{n}", "Softmax", [f"scores{n}"], **FLOAT))
        nodes.append(node(x := f"mixed{n}", "BatchMatMulV2", [f"weights{n}", "kv"], **FLOAT))
    return csm.load_graph(messages.GraphDef(node=nodes), threads=2), [x]


class Attention:
    params = ([(1, 1024), (64, 64), (1024, 1024), (8192, 8192)],)
    param_names = ("queries and keys",)

    def setup(self, sizes):
        self.graph, self.fetches = attention(layers=1)
        self.feeds = {"q": floats(8, sizes[0], 64), "kv": floats(8, sizes[1], 64)}
        self.graph.run(self.fetches, self.feeds)

    def time_run(self, sizes):
        self.graph.run(self.fetches, self.feeds)

    def peakmem_run(self, sizes):
        self.graph.run(self.fetches, self.feeds)


class NewLengths:
    """The layers are so narrow that nearly all the time goes into making plans."""

    number = 100

    def setup(self):
        self.graph, self.fetches = attention(layers=12)
        self.lengths = itertools.count(20)

    def time_call(self):
        keys = np.ones((2, next(self.lengths), 4), np.float32)
        self.graph.run(self.fetches, {"q": keys[:, :5], "kv": keys})
