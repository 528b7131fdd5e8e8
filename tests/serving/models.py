"""A model with a signature for each thing that the server's tests need, written as a graph."""

import os
import shutil
import struct

import numpy as np

from csm import checkpoint
from csm.checkpoint.checksum import crc32c, mask
from csm.dtypes import DType
from csm.proto import messages
from tests.graph.building import BOOL, FLOAT, INT, const, function, graph, node

STRING = DType.string
ECHOED = "float32 float64 float16 bfloat16 int8 uint8 int32 int64 uint64 bool string complex64"


def filled(message, **fields):
    """The oldest protobuf's constructors take no dict as the value of a map."""
    for name, value in fields.items():
        field = getattr(message, name)
        if not isinstance(value, dict):
            message.MergeFrom(type(message)(**{name: value}))
        elif hasattr(field, "keys"):
            for key, item in value.items():
                filled(field[key], **item) if isinstance(item, dict) else field[key].CopyFrom(item)
        else:
            filled(field, **value).SetInParent()
    return message


def placeholder(name, dtype, shape=None):
    return node(name, "Placeholder", dtype=dtype, shape=shape)


def arithmetic(offset, op):
    """`y` is half of `x` plus the offset, and so is `score` of the feature `x`."""
    return [
        placeholder("x", FLOAT),
        const("half", 0.5),
        const("offset", offset),
        node("halved", "Mul", "x", "half", T=FLOAT),
        node("y", op, "halved", "offset", T=FLOAT),
        placeholder("examples", STRING),
        const("names", [], STRING),
        const("key", b"x", STRING),
        const("required", []),
        node(
            "parsed",
            "ParseExample",
            *("examples", "names", "key", "required"),
            Nsparse=0,
            Ndense=1,
            sparse_types=(),
            Tdense=(FLOAT,),
            dense_shapes=((1,),),
        ),
        node("feature_halved", "Mul", "parsed", "half", T=FLOAT),
        node("score", "AddV2", "feature_halved", "offset", T=FLOAT),
        node("label", "AsString", "parsed", T=FLOAT, precision=0),
    ]


def mixing():
    """`share` is of the whole batch, `total` has no rows, and both refuse NaN."""
    return [
        const("first_axis", 0, INT),
        node("checked", "CheckNumerics", "x", T=FLOAT, message="x"),
        node("total", "Sum", "checked", "first_axis", T=FLOAT),
        node("share", "RealDiv", "checked", "total", T=FLOAT),
    ]


def counting():
    """`counted` takes a step for each of `steps`, and `seen` adds up all the `x` so far."""
    test = [const("zero", 0, INT), node("more", "Greater", "n", "zero:output:0", T=INT)]
    body = [const("one", 1, INT), node("less", "Sub", "n", "one:output:0", T=INT)]
    return [
        placeholder("steps", INT, ()),
        function("more", {"n": INT}, {"more:z:0": BOOL}, *test),
        function("less", {"n": INT}, {"less:z:0": INT}, *body),
        node("counted", "While", "steps", T=(INT,), cond="more", body="less"),
        node("sum", "VarHandleOp", dtype=FLOAT, shape=(), shared_name="sum"),
        const("nought", 0),
        node("reset", "AssignVariableOp", "sum", "nought", dtype=FLOAT),
        node("raw_total", "Sum", "x", "first_axis", T=FLOAT),
        node("add", "AssignAddVariableOp", "sum", "raw_total", dtype=FLOAT),
        node("read", "ReadVariableOp", "sum", "^add", dtype=FLOAT),
        node("seen", "AddV2", "x", "read", T=FLOAT),
    ]


def signature(inputs, outputs, method="predict"):
    """Each name has its tensor, or that and its dtype."""

    def infos(tensors):
        pairs = {k: v if isinstance(v, tuple) else (v, FLOAT) for k, v in tensors.items()}
        return {
            name: {
                "name": f"{tensor}:0",
                "dtype": int(dtype),
                "tensor_shape": {"unknown_rank": True},
            }
            for name, (tensor, dtype) in pairs.items()
        }

    method_name = f"tensorflow/serving/{method}"
    return {"inputs": infos(inputs), "outputs": infos(outputs), "method_name": method_name}


def write_model(folder, offset=2, op="AddV2", warm_up=None):
    echoes = {name: (f"a_{name}", DType[name]) for name in ECHOED.split()}
    examples, text = {"inputs": ("examples", STRING)}, echoes["string"]
    signatures = {
        "serving_default": signature({"x": "x"}, {"y": "y"}),
        "regress": signature(examples, {"outputs": "score"}, "regress"),
        "scores": signature(examples, {"scores": "score"}, "classify"),
        "classify": signature(
            examples, {"classes": ("label", STRING), "scores": "score"}, "classify"
        ),
        "two": signature({"x": "x", "text": text}, {"y": "y", "text": text, "raw_bytes": text}),
        "share": signature({"x": "x"}, {"share": "share"}),
        "total": signature({"x": "x"}, {"total": "total"}),
        "slow": signature({"steps": ("steps", INT)}, {"left": ("counted", INT)}),
        "seen": signature({"x": "x"}, {"seen": "seen"}),
        "file": signature({"path": text}, {"text": ("file", STRING)}),
        "python": signature({"x": "x"}, {"y": "python"}),
        **{name: signature({"x": echo}, {"y": echo}) for name, echo in echoes.items()},
    }
    parts = [
        *arithmetic(offset, op),
        *mixing(),
        *counting(),
        *[placeholder(*echo) for echo in echoes.values()],
        node("file", "ReadFile", "a_string"),
        node("python", "PyFunc", "x", token="t", Tin=(FLOAT,), Tout=(FLOAT,)),
    ]
    meta_graph = {
        "meta_info_def": {"tags": ["serve"]},
        "graph_def": graph(*parts),
        "signature_def": signatures,
        "collection_def": {"saved_model_main_op": {"node_list": {"value": ["reset"]}}},
    }
    (folder / "assets.extra").mkdir(parents=True, exist_ok=True)
    saved = messages.SavedModel(meta_graphs=[filled(messages.MetaGraphDef(), **meta_graph)])
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    if warm_up is not None:
        (folder / "assets.extra" / "tf_serving_warmup_requests").write_bytes(warm_up)
    return folder


def write_heavy_model(folder, offset):
    """`y` is element `x` of 16 MB of weights, each of which is the offset."""
    weights = np.full(4 << 20, offset, np.float32)
    parts = [
        placeholder("x", INT, (None,)),
        node("weights", "VarHandleOp", dtype=FLOAT, shape=weights.shape, shared_name="weights"),
        placeholder("prefix", STRING, ()),
        const("keys", [b"weights"], STRING),
        const("slices", [b""], STRING),
        node("stored", "RestoreV2", "prefix", "keys", "slices", dtypes=(FLOAT,)),
        node("restore", "AssignVariableOp", "weights", "stored", dtype=FLOAT),
        node("y", "ResourceGather", "weights", "x", dtype=FLOAT, Tindices=INT),
    ]
    meta_graph = {
        "graph_def": graph(*parts),
        "signature_def": {"serving_default": signature({"x": ("x", INT)}, {"y": "y"})},
        "saver_def": {"filename_tensor_name": "prefix:0", "restore_op_name": "restore"},
    }
    (folder / "variables").mkdir(parents=True)
    checkpoint.write(folder / "variables" / "variables", {"weights": weights})
    saved = messages.SavedModel(meta_graphs=[filled(messages.MetaGraphDef(), **meta_graph)])
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    return folder


def publish(source, version):
    """Make a version appear whole, with links to the files of `source`."""
    staged = version.with_name("staged")
    shutil.copytree(source, staged, copy_function=os.link)
    staged.rename(version)


def records(*entries):
    """Messages as a TFRecord file."""
    data = [entry.SerializeToString() for entry in entries]
    parts = [part for each in data for part in (struct.pack("<Q", len(each)), each)]
    return b"".join(part + struct.pack("<I", mask(crc32c(part))) for part in parts)
