"""An endless dataset stops at the call's deadline, its cancellation and its memory limit."""

import threading

import pytest

from csm.dtypes import DType
from csm.runtime.execution.context import Context
from tests.graph.building import BOOL, const, function, node
from tests.hostile.helpers import LONG, MEGABYTE, assert_refused, load
from tests.saved_model.helpers import refused

SCALARS = {"output_types": (LONG,), "output_shapes": (None,)}
CALLING = {"Targuments": (), **SCALARS}
PARTS = [
    *[const(name, n, LONG) for name, n in [("zero", 0), ("one", 1), ("vast", 2**62), ("all", -1)]],
    const("no", False, BOOL),
    const("memory", b"", DType.string),
    node("endless", "RangeDataset", "zero", "vast", "one", **SCALARS),
    node("empty", "RangeDataset", "zero", "zero", "one", **SCALARS),
    function("first", {"a": LONG, "b": LONG}, {"a": LONG}),
    function("never", {"a": LONG}, {"no:output:0": BOOL}, const("no", False, BOOL)),
    function(
        "fail",
        {"a": LONG},
        {"y:z:0": LONG},
        const("zero", 0, LONG),
        node("y", "FloorDiv", "a", "zero:output:0", T=LONG),
    ),
    node("failing", "MapDataset", "endless", f="fail", **CALLING),
    node("y", "ReduceDataset", "rows", "zero", f="first", Tstate=(LONG,), **CALLING),
]
ENDLESS = [
    node("rows", "RepeatDataset", "endless", "all", **SCALARS),
    node("rows", "RepeatDataset", "empty", "vast", **SCALARS),
    node("rows", "FilterDataset", "endless", predicate="never", **CALLING),
    node("rows", "SkipDataset", "endless", "vast", **SCALARS),
    node("rows", "IgnoreErrorsDataset", "failing", **SCALARS),
]
GROWING = [
    node("rows", "BatchDatasetV2", "endless", "vast", "no", **SCALARS),
    node("rows", "CacheDataset", "endless", "memory", **SCALARS),
    node("rows", "ShuffleDataset", "endless", "vast", "one", "one", **SCALARS),
    node("rows", "UniqueDataset", "endless", **SCALARS),
]
pytestmark = pytest.mark.usefixtures("either_path")


@pytest.mark.parametrize("rows", ENDLESS, ids=lambda rows: rows.op)
def test_the_timeout_stops_it(rows):
    assert_refused("DEADLINE_EXCEEDED", "", *PARTS, rows, timeout=0.05)


@pytest.mark.parametrize("rows", GROWING, ids=lambda rows: rows.op)
def test_the_memory_limit_stops_it(rows):
    assert_refused("RESOURCE_EXHAUSTED", "limit", *PARTS, rows, memory_limit=MEGABYTE)


def test_cancelling_stops_it():
    loaded = load(*PARTS, ENDLESS[-1]).loaded
    context = Context(loaded.engine.environment)
    threading.Timer(0.05, setattr, (context, "cancelled", True)).start()
    with refused("CANCELLED"):
        loaded.session.run_once({}, ["y"], context)


def test_a_cache_in_a_file_is_refused():
    rows = node("rows", "CacheDataset", "empty", "path", **SCALARS)
    assert_refused("UNIMPLEMENTED", "file", *PARTS, rows, const("path", b"cache", DType.string))


def test_a_function_of_other_dtypes_is_refused():
    rows = node("rows", "MapDataset", "empty", f="never", **CALLING)
    assert_refused("INVALID_ARGUMENT", "int64, bool", *PARTS, rows)
