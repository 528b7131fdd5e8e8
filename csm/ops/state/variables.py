"""Resource variables: making, reading and assigning them."""

import numpy as np

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid, not_found
from csm.ops.arrays.gather import gather_along, gather_nd
from csm.ops.context import Context, Site
from csm.ops.facts import scalar
from csm.ops.registry import op
from csm.ops.resources import Variable, expect
from csm.ops.shortcuts import FLOAT32, Fast
from csm.ops.traits import Effect, Role

# The shared name by which TensorFlow asks for a new resource that nothing else shares.
ANONYMOUS_NAME = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def variable_of(handle: object, dtype: DType) -> Variable:
    variable = expect(handle, Variable)
    if variable.dtype != dtype:
        raise invalid(f"variable {variable.name!r} holds {variable.dtype}, not {dtype}")
    return variable


def require_same_shape(variable: Variable, current: Array, value: Array) -> None:
    if current.shape != value.shape:
        raise invalid(
            f"variable {variable.name!r} has shape {format_shape(current.shape)},"
            f" but the value has shape {format_shape(value.shape)}"
        )


def accumulate(variable: Variable, combine: np.ufunc, value: Array) -> None:
    with variable.mutate() as current:
        require_same_shape(variable, current, value)
        combine(current, value, out=current)


@op(
    "VarHandleOp() -> resource: resource",
    shape=scalar,
    effect=Effect.ACTS,
    role=Role.VARIABLE,
    ignores={"allowed_devices": ()},
)
def variable_handle(
    *,
    context: Context,
    site: Site,
    dtype: DType,
    shape: Shape,
    container: str = "",
    shared_name: str = "",
    debug_name: str = "",
) -> Variable:
    if shared_name == ANONYMOUS_NAME:
        return Variable(debug_name or site.name, dtype, shape, context.resources)
    return shared_variable(context, container, shared_name or site.name, dtype, shape)


def shared_variable(
    context: Context, container: str, name: str, dtype: DType, shape: Shape
) -> Variable:
    store = context.resources
    return store.shared(Variable, container, name, lambda: Variable(name, dtype, shape, store))


@op(
    "ReadVariableOp(resource: resource) -> value: dtype",
    effect=Effect.READS,
    fast=Fast("read", "dtype"),
)
def read_variable(handle: object, *, dtype: DType) -> Array:
    return variable_of(handle, dtype).read()


@op("AssignVariableOp(resource: resource, value: dtype)", effect=Effect.ASSIGNS)
def assign_variable(
    handle: object, value: Array, *, dtype: DType, validate_shape: bool = False
) -> None:
    variable = variable_of(handle, dtype)
    with variable.lock:
        if validate_shape and variable.is_initialized:
            require_same_shape(variable, variable.peek(), value)
        variable.assign(value)


@op(
    "AssignAddVariableOp(resource: resource, value: dtype)",
    effect=Effect.UPDATES,
    fast=Fast("accumulate", 1, dtype=FLOAT32),
)
def add_to_variable(handle: object, value: Array, *, dtype: DType) -> None:
    accumulate(variable_of(handle, dtype), np.add, value)


@op(
    "AssignSubVariableOp(resource: resource, value: dtype)",
    effect=Effect.UPDATES,
    fast=Fast("accumulate", -1, dtype=FLOAT32),
)
def subtract_from_variable(handle: object, value: Array, *, dtype: DType) -> None:
    accumulate(variable_of(handle, dtype), np.subtract, value)


@op(
    "VarIsInitializedOp(resource: resource) -> is_initialized: bool",
    shape=scalar,
    effect=Effect.READS,
)
def is_initialized(handle: object) -> Array:
    return np.array(isinstance(handle, Variable) and handle.is_initialized)


@op(
    "VariableShape(input: resource) -> output: out_type=int32",
    shape=lambda _: (None,),
    effect=Effect.READS,
)
def variable_shape(handle: object, *, out_type: DType) -> Array:
    return np.array(expect(handle, Variable).peek().shape, out_type.numpy)


@op("DisableCopyOnRead(resource: resource)", effect=Effect.READS)
def disable_copy_on_read(handle: object) -> None:
    """Reads never copy here, so there is nothing to turn off."""
    expect(handle, Variable)


@op("DestroyResourceOp(resource: resource)", effect=Effect.WRITES)
def destroy_resource(handle: object, *, ignore_lookup_error: bool = True) -> None:
    """Any other resource is freed with its last handle."""
    if isinstance(handle, Variable):
        if not (ignore_lookup_error or handle.is_initialized):
            raise not_found(f"variable {handle.name!r} does not exist")
        handle.clear()


@op(
    "ResourceGather(resource: resource, indices: Tindices) -> output: dtype",
    effect=Effect.READS,
    ignores={"validate_indices": True},
    fast=Fast("gather", "dtype", shares=True, batch_dims=[0]),
)
def gather_from_variable(
    handle: object, indices: Array, *, context: Context, dtype: DType, batch_dims: int = 0
) -> Array:
    axis = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    return gather_along(variable_of(handle, dtype).read(), indices, axis, batch_dims, context)


@op("ResourceGatherNd(resource: resource, indices: Tindices) -> output: dtype", effect=Effect.READS)
def gather_nd_from_variable(
    handle: object, indices: Array, *, context: Context, dtype: DType
) -> Array:
    return gather_nd(variable_of(handle, dtype).read(), indices, context=context)
