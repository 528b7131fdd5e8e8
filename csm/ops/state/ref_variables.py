"""TF1's reference variables. A reference is the `Variable` itself."""

import numpy as np

from csm.dtypes import Array, DType, Shape, zeros
from csm.errors import Code, Error, invalid
from csm.ops.context import Context, Site
from csm.ops.facts import known, merge_shapes, scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.resources import Variable
from csm.ops.state.variables import accumulate, shared_variable, variable_of
from csm.ops.traits import Effect, Role


@op("VariableV2() -> ref: &dtype", effect=Effect.ACTS, role=Role.VARIABLE)
def ref_variable(
    *,
    context: Context,
    site: Site,
    dtype: DType,
    shape: Shape,
    container: str = "",
    shared_name: str = "",
) -> Variable:
    return shared_variable(context, container, shared_name or site.name, dtype, shape)


@op("Variable() -> ref: &dtype", effect=Effect.ACTS, role=Role.VARIABLE)
def oldest_variable(
    *,
    context: Context,
    site: Site,
    dtype: DType,
    shape: Shape,
    container: str = "",
    shared_name: str = "",
) -> Variable:
    """This version writes an unknown shape as it writes a scalar's."""
    return shared_variable(context, container, shared_name or site.name, dtype, shape or None)


@op("TemporaryVariable() -> ref: &dtype", effect=Effect.ACTS)
def temporary_variable(
    *, context: Context, site: Site, dtype: DType, shape: Shape, var_name: str = ""
) -> Variable:
    variable = Variable(var_name or site.name, dtype, None, context.resources)
    if shape is not None and None not in shape:
        context.reserve(known(shape), dtype.numpy)
        variable.assign(zeros(known(shape), dtype.numpy))
    return variable


@op("DestroyTemporaryVariable(ref: &T) -> value: T", effect=Effect.READS, ignores={"var_name": ...})
def destroy_temporary_variable(ref: object, *, T: DType) -> Array:
    return variable_of(ref, T).read()


@op("IsVariableInitialized(ref: &dtype) -> is_initialized: bool", shape=scalar, effect=Effect.READS)
def is_initialized(ref: object, *, dtype: DType) -> Array:
    return np.array(variable_of(ref, dtype).is_initialized)


@op(
    "Assign(ref: &T, value: T) -> output_ref: &T",
    effect=Effect.WRITES,
    ignores={"use_locking": True},
)
def assign(ref: object, value: Array, *, T: DType, validate_shape: bool = True) -> Variable:
    variable = variable_of(ref, T)
    with variable.lock:
        if validate_shape:
            shape = variable.peek().shape if variable.is_initialized else variable.shape
            merge_shapes(shape, value.shape, f"variable {variable.name!r} and the value")
        variable.assign(value)
    return variable


@op(
    "AssignAdd(ref: &T, value: T) -> output_ref: &T",
    effect=Effect.WRITES,
    ignores={"use_locking": False},
)
def assign_add(ref: object, value: Array, *, T: DType) -> object:
    accumulate(variable_of(ref, T), np.add, value)
    return ref


@op(
    "AssignSub(ref: &T, value: T) -> output_ref: &T",
    effect=Effect.WRITES,
    ignores={"use_locking": False},
)
def assign_subtract(ref: object, value: Array, *, T: DType) -> object:
    accumulate(variable_of(ref, T), np.subtract, value)
    return ref


@op("CountUpTo(ref: &T) -> output: T", shape=scalar, effect=Effect.WRITES)
@op("ResourceCountUpTo(resource: resource) -> output: T", shape=scalar, effect=Effect.WRITES)
def count_up_to(handle: object, *, T: DType, limit: int) -> Array:
    with variable_of(handle, T).mutate() as counter:
        count = scalar_of(counter, "the counter")
        if count >= limit:
            raise Error(Code.OUT_OF_RANGE, f"the counter has reached its limit of {limit}")
        counter += 1
    return np.array(count, T.numpy)


# Whatever takes its result may write to any of the variables.
@op("RefSelect(index: int32, inputs: &N*T) -> output: &T", effect=Effect.WRITES)
def select_ref(index: Array, refs: list[object]) -> object:
    position = scalar_of(index, "index")
    if not 0 <= position < len(refs):
        raise invalid(f"index {position} is not in [0, {len(refs)})")
    return refs[position]
