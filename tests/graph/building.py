"""Small GraphDefs, written briefly."""

import numpy as np

from csm.dtypes import DType
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr

FLOAT, INT, BOOL, RESOURCE = DType.float32, DType.int32, DType.bool, DType.resource
FUNCTION_ATTRS = ("f", "predicate", "cond", "body", "then_branch", "else_branch")


def node(name, op, *inputs, **attrs):
    encoded = {
        key: messages.AttrValue(func={"name": value})
        if key in FUNCTION_ATTRS
        else encode_attr(key, value)
        for key, value in attrs.items()
    }
    return messages.NodeDef(name=name, op=op, input=inputs, attr=encoded)


def const(name, value, dtype=FLOAT, *controls):
    return node(name, "Const", *controls, dtype=dtype, value=np.array(value, dtype.numpy))


def variable(name):
    return node(name, "VarHandleOp", dtype=FLOAT, shape=(), shared_name=name)


def function(name, arguments, results, *nodes, effects=()):
    """`arguments` maps names to dtypes, and `results` maps tensors to dtypes."""
    return messages.FunctionDef(
        signature={
            "name": name,
            "input_arg": [{"name": key, "type": dtype} for key, dtype in arguments.items()],
            "output_arg": [{"name": f"y{n}", "type": t} for n, t in enumerate(results.values())],
            "control_output": effects,
        },
        node_def=nodes,
        ret={f"y{n}": tensor for n, tensor in enumerate(results)},
        control_ret={effect: effect for effect in effects},
    )


def graph(*parts):
    nodes = [part for part in parts if isinstance(part, messages.NodeDef)]
    functions = [part for part in parts if isinstance(part, messages.FunctionDef)]
    return messages.GraphDef(node=nodes, library={"function": functions})
