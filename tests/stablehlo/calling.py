"""Graphs that call the modules in `modules/`."""

from pathlib import Path

import numpy as np

import csm
from csm.dtypes import DType
from tests.graph.building import BOOL, FLOAT, INT, graph, node

MODULES = Path(__file__).with_name("modules")
X = np.float32([[0.5, -1, 2], [3, 0, 1]])
# The arguments that the tests give each module, and the dtypes of its results.
CALLS = {
    "versions": ([X, np.int32([7, -1])], (FLOAT, FLOAT, BOOL)),
    "rare": ([X, np.int32([[4, 6, 8], [-1, 1, 3]])], (*[FLOAT] * 6, *[INT] * 3, FLOAT, FLOAT, INT)),
    "general": ([np.float32([4, 1, 7, 2, 5]), np.int32([2, 9, 2])], (FLOAT,) * 4),
    "mapping": ([np.int32([3, 0, -1, -1, 1, 7]), np.int32([21, -2, -3, -2, -5, 0])], (INT,) * 4),
    "early_lapack": ([np.float32([[4, 0], [2, 7]])], (FLOAT,) * 3),
    "quantized": ([X], (FLOAT,) * 3),
    "composites": ([X], (FLOAT, INT, FLOAT, FLOAT)),
    "lacking": ([np.float32([1, 2])], (FLOAT,) * 3),
}


def bytecode(name, version="1.13.0"):
    return (MODULES / f"{name}-{version}.mlirbc").read_bytes()


def calling(name, data=None, **attrs):
    arguments, results = CALLS[name]
    dtypes = tuple(DType.from_numpy(x.dtype) for x in arguments)
    inputs = [node(f"x{n}", "Placeholder", dtype=dtype) for n, dtype in enumerate(dtypes)]
    attrs = {"version": 9, "Tin": dtypes, "Tout": results, "Sout": ()} | attrs
    call = node("call", "XlaCallModule", *[x.name for x in inputs], **attrs)
    call.attr["module"].s = bytecode(name) if data is None else data
    return graph(*inputs, call)


def run(name, graph_def=None, arguments=None, ports=None, **options):
    feeds = {f"x{n}": x for n, x in enumerate(arguments or CALLS[name][0])}
    fetches = [f"call:{port}" for port in ports or range(len(CALLS[name][1]))]
    return csm.load_graph(graph_def or calling(name), **options).run(fetches, feeds)
