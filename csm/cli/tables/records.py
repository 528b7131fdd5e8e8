"""Read a TFRecord file, whose records feed one string input."""

from collections.abc import Iterator

import numpy as np

from csm.cli.tables.layout import Feed, Request
from csm.cli.tables.opening import BLOCK_BYTES, opened
from csm.cli.tables.rows import BadRow, Rows, objects
from csm.dtypes import DType
from csm.errors import Error, invalid, listing
from csm.model_files.tfrecords import read_records

_BYTES_PER_OBJECT = 64


def read(request: Request) -> Iterator[Rows]:
    if [spec.dtype for spec in request.specs.values()] != [DType.string]:
        left = f"the inputs left for it are {listing(request.specs)}"
        raise invalid(f"the records of {request.file} feed one string input, but {left}")
    ((name, spec),) = request.specs.items()
    if asked := [*request.keep, *request.chosen.get(name, ())]:
        raise invalid(f"{request.file} has no {asked[0]!r}: it holds records, and no columns")
    feed, records, bad, held = Feed(spec, [0]), dict[int, bytes](), list[BadRow](), 0

    def block() -> Rows:
        lines = np.fromiter(records, np.int64, len(records))
        return Rows(lines, {name: feed.part(objects(list(records.values())))}, {}, bad)

    with opened(request.file) as stream:
        number = 0
        try:
            for number, record in enumerate(read_records(stream), 1):
                if record is None:
                    bad.append(BadRow(number, "", "its bytes do not match their checksum"))
                else:
                    records[number] = record
                if (held := held + len(record or b"") + _BYTES_PER_OBJECT) >= BLOCK_BYTES:
                    yield block()
                    records, bad, held = {}, [], 0
        except Error as error:
            raise error.within(f"{request.file}, row {number + 1}") from None
    yield block()
