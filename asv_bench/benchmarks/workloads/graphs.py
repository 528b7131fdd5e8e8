"""Write a workload as a SavedModel, with no help from TensorFlow."""

from typing import NamedTuple

import numpy as np

from csm import DType
from csm.ops.registry import find_op
from csm.proto import messages
from csm.proto.attr_encoding import encode_attr


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def ids(bound, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, bound, shape).astype(dtype)


class Tensor(NamedTuple):
    name: str
    dtype: DType


class Graph:
    """`g.AddV2(x, 1.0)` adds a node, with its types inferred. Other inputs become constants."""

    def __init__(self, library=None):
        """One that is given a `library` is the body of a function."""
        self.nodes, self._is_function = [], library is not None
        self.library = messages.FunctionDefLibrary() if library is None else library

    def __getattr__(self, name):
        return lambda *inputs, **attrs: self._add(find_op(name), inputs, attrs)

    def loop(self, condition, body, *state):
        """`condition` and `body` each take a graph of their own, and then the state."""
        state = [self._tensor(x) for x in state]
        node = messages.NodeDef(name=f"n{len(self.nodes)}", op="StatelessWhile")
        node.input.extend(x.name for x in state)
        node.attr["T"].list.type.extend(int(x.dtype) for x in state)
        node.attr["cond"].func.name = self._function(condition, state)
        node.attr["body"].func.name = self._function(body, state)
        self.nodes.append(node)
        return [Tensor(f"{node.name}:{port}", x.dtype) for port, x in enumerate(state)]

    def _function(self, build, state):
        inner, function = Graph(self.library), self.library.function.add()
        function.signature.name = f"f{len(self.library.function)}"
        arguments = [Tensor(f"x{n}", x.dtype) for n, x in enumerate(state)]
        for x in arguments:
            function.signature.input_arg.add(name=x.name, type=int(x.dtype))
        for n, x in enumerate(build(inner, *arguments)):
            function.signature.output_arg.add(name=f"y{n}", type=int(x.dtype))
            function.ret[f"y{n}"] = x.name
        function.node_def.extend(inner.nodes)
        return function.signature.name

    def _tensor(self, value):
        if isinstance(value, Tensor):
            return value
        array = np.array(value, object if isinstance(value, bytes) else None)
        if not hasattr(value, "dtype"):
            array = array.astype(
                {"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype)
            )
        return self.Const(value=array, dtype=DType.from_numpy(array.dtype))

    def _add(self, op, given, attrs):
        inputs = []
        for arg, value in zip(op.signature.inputs, given, strict=True):
            tensors = [self._tensor(x) for x in (value if arg.is_list else [value])]
            inputs += [x.name for x in tensors]
            dtypes = tuple(x.dtype for x in tensors)
            if arg.count_attr:
                attrs[arg.count_attr] = len(tensors)
            if arg.type_attr:
                attrs[arg.type_attr] = dtypes if arg.is_list and not arg.count_attr else dtypes[0]
        name, encoded = f"n{len(self.nodes)}", {k: encode_attr(k, v) for k, v in attrs.items()}
        self.nodes.append(messages.NodeDef(name=name, op=op.name, input=inputs, attr=encoded))
        dtypes = op.output_dtypes(op.with_defaults(attrs))
        ports = range(len(dtypes))
        if self._is_function:  # where no op has a list of outputs
            ports = [f"{arg.name}:0" for arg in op.signature.outputs]
        outputs = [
            Tensor(f"{name}:{port}", dtype) for port, dtype in zip(ports, dtypes, strict=True)
        ]
        return outputs[0] if len(outputs) == 1 else outputs


def save(folder, build, *arrays):
    """Its signature takes `x0`, `x1` and so on, which are the nodes `n0`, `n1`, and gives `y`."""
    graph, model = Graph(), messages.SavedModel()
    inputs = [graph.Placeholder(dtype=DType.from_numpy(x.dtype)) for x in arrays]
    output = graph.Identity(build(graph, *inputs))
    graph.nodes[-1].name = "y"
    meta_graph = model.meta_graphs.add(meta_info_def={"tags": ["serve"]})
    meta_graph.graph_def.node.extend(graph.nodes)
    meta_graph.graph_def.library.CopyFrom(graph.library)
    signature = meta_graph.signature_def["serving_default"]
    ends = [(signature.inputs[f"x{n}"], x) for n, x in enumerate(inputs)]
    for info, tensor in [*ends, (signature.outputs["y"], output._replace(name="y:0"))]:
        info.name, info.dtype, info.tensor_shape.unknown_rank = tensor.name, int(tensor.dtype), True
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return {f"x{n}": x for n, x in enumerate(arrays)}
