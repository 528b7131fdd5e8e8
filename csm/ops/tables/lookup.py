"""Ops that fill, consult and change a lookup table."""

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.ops.context import Context
from csm.ops.facts import Fact, scalar
from csm.ops.operands import require_rank
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.shortcuts import Fast
from csm.ops.tables.table import StaticTable, Table
from csm.ops.traits import Effect


def _any_table(resource: object) -> Table:
    return expect(resource, Table)  # type: ignore[type-abstract]


def _table(resource: object, key_dtype: DType, value_dtype: DType) -> Table:
    table = _any_table(resource)
    table.check_dtypes(key_dtype, value_dtype)
    return table


def _found_shape(handle: Fact, keys: Fact, _: Fact) -> Shape:
    table = handle.value.item() if handle.value is not None and handle.value.size == 1 else None
    if not isinstance(table, Table) or keys.shape is None or table.key_shape:
        return None
    return (*keys.shape, *table.value_shape)


def _find_in_static(key_dtype: DType, value_dtype: DType, *inputs: Array) -> Array | None:
    """A table that is filled once needs no lock."""
    handle, keys, default = inputs
    table = handle.item()
    if type(table) is not StaticTable or table.key_dtype is not key_dtype:
        return None
    return table.find(keys, default) if table.value_dtype is value_dtype else None


def _size_of_static(handle: Array) -> Array | None:
    table = handle.item()
    return np.array(table.size, np.int64) if type(table) is StaticTable else None


@op(
    "LookupTableFind(table_handle: &string, keys: Tin, default_value: Tout) -> values: Tout",
    effect=Effect.READS,
)
@op(
    "LookupTableFindV2(table_handle: resource, keys: Tin, default_value: Tout) -> values: Tout",
    shape=_found_shape,
    effect=Effect.READS,
    fast=Fast(_find_in_static, "Tin", "Tout"),
)
def find(
    table: object, keys: Array, default: Array, *, context: Context, Tin: DType, Tout: DType
) -> Array:
    with context.resources.lock:
        return _table(table, Tin, Tout).find(keys, default)


@op("LookupTableInsert(table_handle: &string, keys: Tin, values: Tout)", effect=Effect.WRITES)
@op("LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout)", effect=Effect.WRITES)
def insert(
    table: object, keys: Array, values: Array, *, context: Context, Tin: DType, Tout: DType
) -> None:
    with context.resources.editing():
        _table(table, Tin, Tout).insert(keys, values)


@op("LookupTableRemoveV2(table_handle: resource, keys: Tin)", effect=Effect.WRITES)
def remove(resource: object, keys: Array, *, context: Context, Tin: DType) -> None:
    table = _any_table(resource)
    table.check_dtypes(Tin, table.value_dtype)
    with context.resources.editing():
        table.remove(keys)


@op("LookupTableSize(table_handle: &string) -> size: int64", shape=scalar, effect=Effect.READS)
@op(
    "LookupTableSizeV2(table_handle: resource) -> size: int64",
    shape=scalar,
    effect=Effect.READS,
    fast=Fast(_size_of_static),
)
def size(resource: object, *, context: Context) -> np.int64:
    table = _any_table(resource)
    with context.resources.lock:
        return np.int64(table.size)


@op("LookupTableExport(table_handle: &string) -> keys: Tkeys, values: Tvalues", effect=Effect.READS)
@op(
    "LookupTableExportV2(table_handle: resource) -> keys: Tkeys, values: Tvalues",
    effect=Effect.READS,
)
def export(table: object, *, context: Context, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    with context.resources.lock:
        return _table(table, Tkeys, Tvalues).export()


@op("LookupTableImport(table_handle: &string, keys: Tin, values: Tout)", effect=Effect.WRITES)
@op("LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout)", effect=Effect.WRITES)
def load(
    table: object, keys: Array, values: Array, *, context: Context, Tin: DType, Tout: DType
) -> None:
    with context.resources.editing():
        _table(table, Tin, Tout).load(keys, values)


@op("InitializeTable(table_handle: &string, keys: Tkey, values: Tval)", effect=Effect.WRITES)
@op("InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval)", effect=Effect.WRITES)
def initialize(
    table: object, keys: Array, values: Array, *, context: Context, Tkey: DType, Tval: DType
) -> None:
    require_rank(keys, "keys", 1)
    load(expect(table, StaticTable), keys, values, context=context, Tin=Tkey, Tout=Tval)
