"""Run each op in TensorFlow and in csm, and fail unless they agree."""

import dataclasses
import math

import numpy as np
import tensorflow as tf

from csm import Code, Error
from csm.dtypes import DType, shapes_agree
from csm.errors import from_exception
from csm.native.core.kernel import Pool
from csm.ops.context import Site
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore
from csm.proto import messages
from csm.proto.attrs import decode_attr
from tests.oracle.planned import planned_answers

TOLERANCES = {
    "float64": 1e-9,
    "complex128": 1e-9,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float16": 4e-3,
    "bfloat16": 3e-2,
}
# The arguments that `tf.raw_ops` and the op's definition name differently.
RENAMED = {
    "ExpandDims": {"axis": "dim"},
    "Split": {"axis": "split_dim"},
    "SplitV": {"axis": "split_dim"},
    "Squeeze": {"axis": "squeeze_dims"},
    "Where": {"condition": "input"},
    "Select": {"x": "t", "y": "e"},
    **{
        name: {"axis": "reduction_indices"}
        for name in ("Sum", "Mean", "Prod", "EuclideanNorm", "Max", "Min", "All", "Any")
    },
}
HELD = (DType.resource, DType.variant)
COMPARED = set()


@dataclasses.dataclass
class Paired:
    """A resource or variant tensor, as each side holds it."""

    theirs: object
    ours: np.ndarray
    dtype: DType


@dataclasses.dataclass
class Known:
    dtype: DType
    shape: object
    value: object = None


class Context:
    pool = Pool(2)

    def __init__(self, folder):
        self.resources = ResourceStore()
        self.files = FileGate([folder], [folder])

    def reserve(self, shape, dtype):
        if math.prod(map(int, shape)) * np.dtype(dtype).itemsize > 1 << 33:
            raise Error(Code.RESOURCE_EXHAUSTED, "too large")

    def poll(self):
        pass


class Lockstep:
    """`ops.AddV2(x=a, y=b)` takes the arguments of `tf.raw_ops.AddV2`, with arrays for tensors.

    It returns csm's answer (a list if there are several tensors), or the status code with which
    both refused. `compare=` replaces the comparison of values, for an answer that is not unique.
    An op that the planner can lower is compared through the planner too.
    """

    def __init__(self, folder, raw_ops=tf.raw_ops):
        self.raw_ops = raw_ops
        self.context = Context(folder)
        self.rng = np.random.default_rng(0)

    def __getattr__(self, name):
        op = find_op(name)
        assert op, f"{name} is not registered"
        return lambda compare=assert_same, **arguments: self._run(op, compare, arguments)

    def _run(self, op, compare, arguments):
        inputs, attrs = split_arguments(op, arguments)
        dtypes = op.output_dtypes(attrs)
        expected = self._theirs(op, arguments)
        actual = self._ours(op, inputs, attrs)
        COMPARED.add(op.name)
        if op.shape_rule:
            self._check_shape_rule(op, inputs, attrs, actual)
        check_answer(actual, expected, dtypes, compare)
        for planned in planned_answers(op, inputs, attrs):
            check_answer(planned, expected, dtypes, compare)
        if isinstance(actual, Error):
            return actual.code
        results = [
            Paired(theirs, ours, dtype) if dtype in HELD else ours
            for ours, theirs, dtype in zip(actual, expected, dtypes, strict=True)
        ]
        return results[0] if len(results) == 1 else results

    def _theirs(self, op, arguments):
        converted = {name: to_tensorflow(value) for name, value in arguments.items()}
        try:
            outputs = getattr(self.raw_ops, op.name)(**converted)
        except tf.errors.OpError as error:
            return error
        return [] if outputs is None else tf.nest.flatten(outputs)

    def _ours(self, op, inputs, attrs):
        try:
            with np.errstate(all="ignore"):
                return op.bind(op.complete(attrs), Site(op.name))(self.context, inputs)
        except (Error, ValueError, IndexError, OverflowError, MemoryError, OSError) as cause:
            return from_exception(cause)

    def _check_shape_rule(self, op, inputs, attrs, actual):
        """Told everything, a rule is right or silent. Told less, it is still not wrong."""
        dtypes = op.input_dtypes(attrs)
        facts = [Known(dtype, x.shape, x) for dtype, x in zip(dtypes, inputs, strict=True)]
        if isinstance(actual, Error):
            return
        for shown in (facts, *([self._blur(fact) for fact in facts] for _ in range(4))):
            for shape, output in zip(op.infer_shapes(shown, attrs), actual, strict=True):
                assert shapes_agree(shape, output.shape), f"the rule gives {shape} for {shown}"

    def _blur(self, fact):
        blurred = tuple(None if self.rng.random() < 0.4 else size for size in fact.shape)
        choices = [fact, *(Known(fact.dtype, shape) for shape in (fact.shape, blurred, None))]
        return choices[self.rng.integers(len(choices))]


def check_answer(actual, expected, dtypes, compare):
    if isinstance(expected, Exception):
        code = Code(int(expected.error_code))
        assert isinstance(actual, Error), f"TensorFlow refuses: {expected.message}"
        assert actual.code == code, f"{actual}, but TensorFlow says {code.name}: {expected}"
        return
    if isinstance(actual, Error):
        raise actual
    for ours, theirs, dtype in zip(actual, expected, dtypes, strict=True):
        assert theirs.dtype.as_datatype_enum == dtype
        assert ours.dtype == dtype.numpy
        if dtype not in HELD:
            compare(ours, np.asarray(theirs.numpy(), dtype.numpy))


def assert_same(ours, theirs):
    assert ours.shape == theirs.shape
    tolerance = TOLERANCES.get(theirs.dtype.name)
    if tolerance is None:
        np.testing.assert_array_equal(ours, theirs)
        assert ours.dtype.kind != "O" or all(type(item) is bytes for item in ours.flat)
    else:
        wide = np.complex128 if theirs.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(ours.astype(wide), theirs.astype(wide), tolerance, tolerance)


def to_tensorflow(value):
    if isinstance(value, Paired):
        return value.theirs
    if isinstance(value, np.ndarray | np.generic):
        return tf.constant(value, tf.string if value.dtype == object else None)
    return [to_tensorflow(item) for item in value] if isinstance(value, list) else value


def split_arguments(op, arguments):
    """The flat, read-only inputs and the complete attributes of a call to `tf.raw_ops`."""
    renamed = RENAMED.get(op.name, {})
    inputs, attrs, rest = [], {}, {renamed.get(name, name): x for name, x in arguments.items()}
    for arg in op.signature.inputs:
        given = rest.pop(arg.name if arg.name in rest else arg.name + "_")
        tensors = [to_ours(item) for item in (given if arg.is_list else [given])]
        inputs += [array for array, _ in tensors]
        if arg.count_attr:
            attrs[arg.count_attr] = len(tensors)
        if arg.is_list and not arg.count_attr:
            attrs[arg.type_attr] = tuple(dtype for _, dtype in tensors)
        elif arg.type_attr and tensors:
            attrs[arg.type_attr] = tensors[0][1]
    kinds = {attr.name: attr.type for attr in their_definition(op.name).attr}
    attrs |= {name: to_attr(value, kinds[name]) for name, value in rest.items()}
    return inputs, op.with_defaults(attrs)


def to_ours(value):
    if isinstance(value, Paired):
        return value.ours, value.dtype
    tensor = tf.convert_to_tensor(to_tensorflow(value))
    dtype = DType(tensor.dtype.as_datatype_enum)
    array = np.array(tensor.numpy(), dtype.numpy)
    array.flags.writeable = False
    return array, dtype


def to_attr(value, kind):
    from tensorflow.python.framework.op_def_library import value_to_attr_value

    return from_their_attr(value_to_attr_value(value, kind, "attribute"))


def from_their_attr(proto):
    return decode_attr(messages.AttrValue.FromString(proto.SerializeToString()))


def their_definition(name):
    from tensorflow.python.framework import op_def_registry

    return op_def_registry.get(name)
