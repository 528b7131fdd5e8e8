"""Turn a pure operation on constants into a constant, and one on weights into a parameter."""

from typing import NamedTuple

from csm.dtypes import MAX_DIMENSIONS, Array, DType, Shape
from csm.errors import Code, Error, from_exception
from csm.ops.context import Context
from csm.runtime.ir.parameters import HALVES, Derived, Parameter, Scaled, Widened
from csm.runtime.ir.program import Operation
from csm.runtime.ir.taping import computed
from csm.runtime.ir.values import Value, constant, is_known, size_of
from csm.runtime.lowering.builder import PlanBuilder
from csm.runtime.lowering.rules.table import REFUSALS

# A result up to this many elements is worth keeping, however small its inputs.
_SMALL = 16384


class Output(NamedTuple):
    """The recipe for one of an operation's outputs."""

    operation: Operation
    port: int
    shape: Shape

    @property
    def name(self) -> str:
        return self.operation.op.name

    def apply(self, context: Context, inputs: tuple[Parameter, ...]) -> Array:
        operation, port, shape = self
        try:
            output = operation.fast_kernel(context, [x.peek(context) for x in inputs])[port]
        except REFUSALS as cause:
            raise from_exception(cause).within(operation.label) from None
        if (output.shape, output.dtype) != (shape, operation.dtypes[port].numpy):
            raise Error(Code.INTERNAL, f"{operation.label} gives another tensor than was planned")
        return output


def fold_small(builder: PlanBuilder, operation: Operation, inputs: list[Value]) -> list[Value]:
    """For arithmetic on shapes, whose result is so small that it is not worth asking how small."""
    is_small = all(x.value is not None and x.size <= MAX_DIMENSIONS for x in inputs)
    return _evaluate(builder, operation, inputs) if is_small else []


def fold(
    builder: PlanBuilder,
    operation: Operation,
    inputs: list[Value],
    shapes: list[Shape],
    is_shared: bool,
    is_view: bool,
) -> list[Value]:
    """The outputs, or none. A large one must be shared by all plans, and about its inputs' size."""
    if not all(x.is_invariant for x in inputs):
        return []
    held = sum(x.distinct_size for x in inputs) if is_shared else 0
    if max(map(size_of, shapes), default=0) > max(_SMALL, held):
        return []
    is_large_cast = operation.op.name == "Cast" and inputs[0].size > _SMALL
    if all(x.value is not None for x in inputs) and not is_large_cast:
        return _evaluate(builder, operation, inputs)
    if is_view or not (all(x.is_derivable for x in inputs) and all(map(is_known, shapes))):
        return []
    if narrow := _kept_narrow(operation, inputs, shapes[0]):
        return [narrow]
    first, *others = [x.as_parameter() for x in inputs]
    outputs = [
        Value(dtype, shape, first.derive(Output(operation, port, shape), *others))
        for port, (dtype, shape) in enumerate(zip(operation.dtypes, shapes, strict=True))
    ]
    builder.own_bytes += sum(x.size * x.itemsize for x in outputs)
    return outputs


def _kept_narrow(operation: Operation, inputs: list[Value], shape: Shape) -> Value | None:
    """Weights on their way to float32, by recipes that a product sees through."""
    name, x = operation.op.name, max(inputs, key=lambda x: x.size)
    if operation.dtypes[0] is not DType.float32 or x.shape != shape:
        return None
    if name == "Cast" and x.dtype in (*HALVES, DType.int8):
        return Value(DType.float32, shape, x.as_parameter().derive(Widened(x.dtype)))
    source = x.storage.recipe if isinstance(x.storage, Derived) and not x.is_view else None
    if name != "Mul" or type(source) is not Widened or source.dtype is not DType.int8:
        return None
    scales = inputs[inputs[0] is x]
    scales = Value(scales.dtype, scales.shape, scales.as_parameter())
    recipe = Scaled(x.dims, scales.broadcast(x.dims).strides)
    return Value(DType.float32, shape, x.as_parameter().derive(recipe, scales.as_parameter()))


def _evaluate(builder: PlanBuilder, operation: Operation, inputs: list[Value]) -> list[Value]:
    arrays = [x.value for x in inputs if x.value is not None]
    try:
        results = computed(operation.fast_kernel, builder.settings.folding, arrays)
    except REFUSALS:
        return []
    # Native kernels go by the declared dtypes, which a kernel need not have heeded.
    if [x.dtype for x in results] != [dtype.numpy for dtype in operation.dtypes]:
        return []
    builder.own_bytes += sum([x.nbytes for x in results])
    return list(map(constant, results, operation.dtypes))
