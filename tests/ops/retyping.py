"""Run the fuzzer's recorded calls again in other dtypes, on their NumPy kernels."""

import lzma
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from csm.dtypes import DType
from csm.errors import Code, Error, from_exception
from csm.native.core.kernel import Pool
from csm.ops.context import Site
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore
from csm.proto import messages
from csm.proto.attrs import decode_attrs
from csm.runtime.execution.context import Context, Environment

CALLS = Path(__file__).parents[1] / "fuzz" / "calls.pb.xz"
# The attributes with which earlier nodes say what a variable, a list or a table holds.
HELD = ("T", "dtype", "element_dtype", "elem_type", "key_dtype", "value_dtype", "Tin", "Tout")


@cache
def recorded():
    """By op, lists of (name, op, inputs, attrs) that end in a call of it."""
    calls = defaultdict(list)
    for meta_graph in messages.SavedModel.FromString(
        lzma.decompress(CALLS.read_bytes())
    ).meta_graphs:
        nodes = [
            (x.name, find_op(x.op), [i for i in x.input if i[0] != "^"], decode_attrs(x.attr))
            for x in meta_graph.graph_def.node
        ]
        calls[nodes[-1][1].name].append(nodes)
    return calls


def outcome(nodes, changes):
    """One of "refused", "runs", "crashes" or a status code. None if it cannot be set up."""
    *earlier, (name, op, inputs, attrs) = nodes
    swaps = {attrs[key]: x for key, x in changes.items() if isinstance(x, DType)}
    try:
        attrs = op.complete(attrs | changes)
    except Error as error:
        assert error.code is Code.UNIMPLEMENTED
        return "refused"
    context, values = Context(Environment(ResourceStore(), FileGate(), Pool(1), 5, 1 << 28)), {}
    try:
        for each, maker, given, own in earlier:
            if maker.name != "Const":
                own = own | {key: swaps.get(own[key], own[key]) for key in HELD if key in own}
            _run(each, maker, given, maker.complete(own), values, context)
        arrays = _inputs(op, inputs, attrs, values)
    except Exception:
        return None
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            op.bind(attrs, Site(name))(context, arrays)
    except Error as error:
        return error.code.name
    except Exception as cause:
        return "crashes" if from_exception(cause).code is Code.INTERNAL else "INVALID_ARGUMENT"
    return "runs"


def _run(name, op, inputs, attrs, values, context):
    results = op.bind(attrs, Site(name))(context, _inputs(op, inputs, attrs, values))
    values |= {f"{name}:{port}": result for port, result in enumerate(results)}


def _inputs(op, names, attrs, values):
    arrays = [values[name if ":" in name else f"{name}:0"] for name in names]
    kinds = [(x, arg.is_ref) for arg in op.signature.inputs for x in arg.dtypes(attrs)]
    return [x if ref else _cast(x, dtype) for x, (dtype, ref) in zip(arrays, kinds, strict=True)]


def _cast(array, dtype):
    if array.dtype == dtype.numpy:
        return array
    if dtype is DType.string:
        return np.array([str(x).encode() for x in array.flat], object).reshape(array.shape)
    if dtype.numpy.hasobject:
        raise TypeError("numbers make no resource or variant")
    if array.dtype.hasobject:
        array = np.array([len(x) for x in array.flat]).reshape(array.shape)
    with np.errstate(all="ignore"):
        return np.asarray(array.real).astype(np.float64).astype(dtype.numpy)
