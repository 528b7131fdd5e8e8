"""Build small graphs by hand, and run them natively and through the NumPy kernels."""

import os
from typing import NamedTuple
from unittest import mock

import numpy as np

from csm.dtypes import DType
from csm.graph.core import Graph, Node
from csm.graph.importing import Library, argument_node
from csm.graph.internal import BODIES
from csm.ops.registry import find_op
from csm.proto import messages
from csm.runtime.engine import Engine, Options
from csm.runtime.execution.context import Context
from csm.runtime.profiling import kernel_name, summarize, trace


class Tensor(NamedTuple):
    node: int
    port: int
    dtype: DType


class Sketch:
    """`g.AddV2(x, 1.0)` adds a node, with its type attributes inferred. Arrays become constants."""

    def __init__(self, weights=None):
        self.graph = Graph()
        self.weights = {} if weights is None else weights

    def __getattr__(self, name):
        op = find_op(name)
        if op is None:
            raise AttributeError(name)
        return lambda *inputs, **attrs: self._add(op, inputs, attrs)

    def argument(self, dtype):
        self.graph.arguments.append(self.graph.add(argument_node(f"arg{len(self.graph)}", dtype)))
        return Tensor(self.graph.arguments[-1], 0, dtype)

    def constant(self, value):
        array = np.array(value)
        if not hasattr(value, "dtype"):
            array = array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind])
        return self.Const(value=array, dtype=DType.from_numpy(array.dtype))

    def handle(self, name, value):
        self.weights[name] = value
        dtype = DType.from_numpy(value.dtype)
        return self.VarHandleOp(shared_name=name, dtype=dtype, shape=value.shape)

    def read(self, handle, dtype=DType.float32):
        return self.ReadVariableOp(handle, dtype=dtype)

    def weight(self, value):
        handle = self.handle(f"weight{len(self.weights)}", value)
        return self.ReadVariableOp(handle, dtype=DType.from_numpy(value.dtype))

    def loop(self, condition, body, *state):
        """`condition` and `body` each take a sketch of their own, and then the state."""
        state = [self._tensor(x) for x in state]
        return self._control("While", state, state, [condition, body])

    def branch(self, predicate, then, otherwise, *inputs):
        return self._control("If", [predicate, *inputs], inputs, [then, otherwise])

    def _control(self, op, inputs, arguments, builds):
        bodies = []
        for build in builds:
            inner = Sketch(self.weights)
            results = inner.finish(build(inner, *[inner.argument(x.dtype) for x in arguments]))
            bodies.append(inner.graph)
        number = self.graph.add(Node(op, op, {BODIES: bodies}), [x[:2] for x in inputs])
        return [Tensor(number, port, x.dtype) for port, x in enumerate(results)]

    def finish(self, results):
        results = [self._tensor(x) for x in (results if isinstance(results, list) else [results])]
        self.graph.results = [x[:2] for x in results]
        return results

    def _tensor(self, value):
        return value if isinstance(value, Tensor) else self.constant(value)

    def _add(self, op, given, attrs):
        inputs = []
        for arg, value in zip(op.signature.inputs, given, strict=True):
            tensors = [self._tensor(x) for x in (value if arg.is_list else [value])]
            inputs += tensors
            if arg.count_attr:
                attrs[arg.count_attr] = len(tensors)
            if arg.type_attr:
                is_mixed = arg.is_list and not arg.count_attr
                dtypes = tuple(x.dtype for x in tensors)
                attrs[arg.type_attr] = dtypes if is_mixed else dtypes[0]
        node = Node(f"{op.name}_{len(self.graph)}", op.name, attrs)
        waits = self.graph.effects[-1:] if not op.is_pure else []
        number = self.graph.add(node, [x[:2] for x in inputs], waits)
        if not op.is_pure:
            self.graph.effects.append(number)
        dtypes = op.output_dtypes(op.complete(attrs))
        outputs = [Tensor(number, port, dtype) for port, dtype in enumerate(dtypes)]
        is_single = len(outputs) == 1 and not op.signature.outputs[0].is_list
        return outputs[0] if is_single else outputs


class Compiled:
    def __init__(self, build, examples, optimize=True, **options):
        sketch = Sketch()
        sketch.finish(
            build(sketch, *[sketch.argument(DType.from_numpy(x.dtype)) for x in examples])
        )
        with mock.patch.dict(os.environ, CSM_OPTIMIZE=str(int(optimize))):
            self.engine = Engine(Library(messages.FunctionDefLibrary()), Options(**options))
        self.variables = {name: self._variable(name, x) for name, x in sketch.weights.items()}
        self.executable = self.engine.toolchain.executable(
            self.engine.toolchain.program(sketch.graph)
        )

    def __call__(self, *inputs):
        return self.executable.run(list(inputs))

    def context(self):
        return Context(self.engine.environment)

    def kernels(self, *inputs):
        """The kind of each step that a call runs, in order."""
        return [kernel_name(event.step) for event in trace(self.executable, list(inputs))]

    def reasons(self, *inputs):
        """Why each step that is not native is not."""
        steps = summarize([trace(self.executable, list(inputs))])
        return [step.reason for step in steps if step.reason]

    def _variable(self, name, value):
        sketch = Sketch()
        sketch.finish(sketch.handle(name, value))
        (handle,) = self.engine.toolchain.executable(
            self.engine.toolchain.program(sketch.graph)
        ).run([])
        handle.item().assign(value.copy())
        return handle.item()


def check(build, *inputs, tolerance=2e-5, all_native=True, **options):
    """Hold the native plan to the NumPy kernels, and to itself on more threads. Gives its steps.

    Unless it is `all_native`, some may be NumPy's.
    """
    expected = Compiled(build, inputs, optimize=False)(*inputs)
    native = Compiled(build, inputs, threads=1, **options)
    actual, threaded = native(*inputs), Compiled(build, inputs, threads=3, **options)(*inputs)
    for got, again, want in zip(actual, threaded, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.name in ("float16", "bfloat16"):
            got, again, want = [x.astype(np.float32) for x in (got, again, want)]
        np.testing.assert_array_equal(again, got)
        if want.dtype.kind == "f":
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, tolerance, tolerance * min(scale, 100))
        else:
            np.testing.assert_array_equal(got, want)
    assert not (all_native and native.reasons(*inputs)), native.reasons(*inputs)
    return native.kernels(*inputs)


def counted(g, count, body, *state):
    """The state after `state = body(g, i, *state)` for each i below `count`."""
    return g.loop(
        lambda g, i, n, *_: g.Less(i, n),
        lambda g, i, n, *state: [g.AddV2(i, 1), n, *body(g, i, *state)],
        0,
        count,
        *state,
    )[2:]


def normal(rng, *shape):
    return np.asarray(rng.standard_normal(shape), np.float32)


def sizes(rng, count, largest):
    return rng.integers(1, largest + 1, count).tolist()
