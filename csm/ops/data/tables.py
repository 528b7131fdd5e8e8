"""A lookup table filled from a dataset."""

import sys

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.data.batching import stacked
from csm.ops.data.dataset import Dataset, Reader, check_dtypes
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.tables.lookup import initialize
from csm.ops.tables.table import StaticTable
from csm.ops.traits import Effect
from csm.ops.variants import unbox


@op("InitializeTableFromDataset(table_handle: resource, dataset: variant)", effect=Effect.WRITES)
def initialize_from_dataset(resource: object, dataset: Array, *, context: Context) -> None:
    table, source, reader = expect(resource, StaticTable), unbox(dataset, Dataset), Reader(context)
    check_dtypes(source.dtypes, (table.key_dtype, table.value_dtype), "the dataset")
    if not (pairs := reader.gather(source.open(reader), sys.maxsize)):
        raise invalid("a static table needs at least one entry")
    keys, values = (stacked(column, "the entries") for column in zip(*pairs, strict=True))
    initialize(table, keys, values, context=context, Tkey=table.key_dtype, Tval=table.value_dtype)
