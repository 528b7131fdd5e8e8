"""Ops that report to the outside: printing, and the time."""

import sys
import time

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context, Site
from csm.ops.diagnostics.formatting import as_plain_text, format_briefly
from csm.ops.facts import scalar, unchanged
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.traits import Effect
from csm.proto.attrs import attr_bytes

_FILE_SCHEME = "file://"
_ERROR_STREAMS = ("stderr", "log(info)", "log(warning)", "log(error)")


@op("Print(input: T, data: *U) -> output: T", shape=unchanged, effect=Effect.ACTS)
def print_and_pass(
    x: Array,
    data: list[Array],
    *,
    site: Site,
    message: str = "",
    first_n: int = -1,
    summarize: int = 3,
) -> Array:
    site.state = (site.state or 0) + 1
    if first_n < 0 or site.state <= first_n:
        values = "".join(format_briefly(tensor, summarize) for tensor in data)
        print(as_plain_text(attr_bytes(message)) + values, file=sys.stderr, flush=True)
    return x


@op("PrintV2(input: string)", shape=lambda _: [], effect=Effect.ACTS, files="write")
def print_text(
    text: Array, *, context: Context, output_stream: str = "stderr", end: str = "\n"
) -> None:
    line = scalar_of(text, "input") + attr_bytes(end)
    if output_stream.startswith(_FILE_SCHEME):
        with context.files.writable(output_stream.removeprefix(_FILE_SCHEME)).open("ab") as file:
            file.write(line)
    elif output_stream == "stdout" or output_stream in _ERROR_STREAMS:
        stream = sys.stdout if output_stream == "stdout" else sys.stderr
        print(as_plain_text(line), end="", file=stream, flush=True)
    else:
        raise invalid(f"{output_stream!r} is not a stream that can be printed to")


@op("Timestamp() -> ts: float64", shape=scalar, effect=Effect.ACTS)
def timestamp() -> Array:
    return np.array(time.time())
