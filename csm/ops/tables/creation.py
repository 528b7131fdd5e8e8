"""Ops that make lookup tables."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import invalid
from csm.ops.context import Context, Site
from csm.ops.facts import scalar
from csm.ops.registry import op
from csm.ops.tables.dense import DenseTable
from csm.ops.tables.table import MutableTable, StaticTable, Table
from csm.ops.traits import Effect

_table_op = partial(op, dtypes={"key_dtype": (DType.string, DType.int32, DType.int64)})

Kind = TypeVar("Kind", bound=Table)

_NAMED_BY_NODE = {"use_node_name_sharing": False}


def _known_shape(shape: Shape, ranks: tuple[int, ...]) -> tuple[int, ...]:
    sizes = tuple(size for size in shape or () if size is not None)
    if sizes != shape or len(sizes) not in ranks:
        raise invalid(f"the table cannot hold values of shape {format_shape(shape)}")
    return sizes


def _shared(
    kind: type[Kind],
    context: Context,
    name: tuple[str, str],
    dtypes: tuple[DType, DType],
    create: Callable[[], Kind],
) -> Kind:
    table = context.resources.shared(kind, *name, create)
    table.check_dtypes(*dtypes)
    return table


@_table_op("AnonymousHashTable() -> table_handle: resource", shape=scalar, effect=Effect.ACTS)
def new_static_table(*, key_dtype: DType, value_dtype: DType) -> StaticTable:
    return StaticTable(key_dtype, value_dtype)


@_table_op(
    "AnonymousMutableHashTable() -> table_handle: resource", shape=scalar, effect=Effect.ACTS
)
def new_mutable_table(*, key_dtype: DType, value_dtype: DType) -> MutableTable:
    return MutableTable(key_dtype, value_dtype)


@_table_op(
    "AnonymousMutableHashTableOfTensors() -> table_handle: resource",
    shape=scalar,
    effect=Effect.ACTS,
)
def new_vector_table(
    *, key_dtype: DType, value_dtype: DType, value_shape: Shape = ()
) -> MutableTable:
    return MutableTable(key_dtype, value_dtype, _known_shape(value_shape, ranks=(1,)))


@_table_op("HashTable() -> table_handle: &string", effect=Effect.READS, ignores=_NAMED_BY_NODE)
@_table_op(
    "HashTableV2() -> table_handle: resource",
    shape=scalar,
    effect=Effect.READS,
    ignores=_NAMED_BY_NODE,
)
def static_table(
    *,
    context: Context,
    site: Site,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
) -> StaticTable:
    return _shared(
        StaticTable,
        context,
        (container, shared_name or site.name),
        (key_dtype, value_dtype),
        lambda: new_static_table(key_dtype=key_dtype, value_dtype=value_dtype),
    )


@_table_op(
    "MutableHashTable() -> table_handle: &string", effect=Effect.ACTS, ignores=_NAMED_BY_NODE
)
@_table_op(
    "MutableHashTableV2() -> table_handle: resource",
    shape=scalar,
    effect=Effect.ACTS,
    ignores=_NAMED_BY_NODE,
)
def mutable_table(
    *,
    context: Context,
    site: Site,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
) -> MutableTable:
    return _shared(
        MutableTable,
        context,
        (container, shared_name or site.name),
        (key_dtype, value_dtype),
        lambda: new_mutable_table(key_dtype=key_dtype, value_dtype=value_dtype),
    )


@_table_op(
    "MutableHashTableOfTensors() -> table_handle: &string",
    effect=Effect.ACTS,
    ignores=_NAMED_BY_NODE,
)
@_table_op(
    "MutableHashTableOfTensorsV2() -> table_handle: resource",
    shape=scalar,
    effect=Effect.ACTS,
    ignores=_NAMED_BY_NODE,
)
def vector_table(
    *,
    context: Context,
    site: Site,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    container: str = "",
    shared_name: str = "",
) -> MutableTable:
    return _shared(
        MutableTable,
        context,
        (container, shared_name or site.name),
        (key_dtype, value_dtype),
        lambda: new_vector_table(
            key_dtype=key_dtype, value_dtype=value_dtype, value_shape=value_shape
        ),
    )


@_table_op(
    "AnonymousMutableDenseHashTable(empty_key: key_dtype, deleted_key: key_dtype)"
    " -> table_handle: resource",
    shape=scalar,
    effect=Effect.ACTS,
)
def new_dense_table(
    empty_key: Array,
    deleted_key: Array,
    *,
    context: Context,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    initial_num_buckets: int = 131072,
    max_load_factor: float = 0.8,
) -> DenseTable:
    shape = _known_shape(value_shape, ranks=(0, 1))
    context.reserve((initial_num_buckets, empty_key.size + sum(shape)), DType.int64.numpy)
    return DenseTable(
        empty_key, deleted_key, value_dtype, shape, initial_num_buckets, max_load_factor
    )


@_table_op(
    "MutableDenseHashTableV2(empty_key: key_dtype, deleted_key: key_dtype)"
    " -> table_handle: resource",
    shape=scalar,
    effect=Effect.ACTS,
    ignores=_NAMED_BY_NODE,
)
def dense_table(
    empty_key: Array,
    deleted_key: Array,
    *,
    context: Context,
    site: Site,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    initial_num_buckets: int = 131072,
    max_load_factor: float = 0.8,
    container: str = "",
    shared_name: str = "",
) -> DenseTable:
    return _shared(
        DenseTable,
        context,
        (container, shared_name or site.name),
        (key_dtype, value_dtype),
        lambda: new_dense_table(
            empty_key,
            deleted_key,
            context=context,
            key_dtype=key_dtype,
            value_dtype=value_dtype,
            value_shape=value_shape,
            initial_num_buckets=initial_num_buckets,
            max_load_factor=max_load_factor,
        ),
    )
