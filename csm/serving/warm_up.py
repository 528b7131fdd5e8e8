"""Replay the requests that a model brings with it, so that no client waits for their plans."""

import struct
from collections.abc import Iterator

from csm.checkpoint.checksum import crc32c, mask
from csm.errors import Error, data_loss, from_exception, invalid, unimplemented
from csm.serving import inference
from csm.serving.admission import Admission, Ticket
from csm.serving.protocol import parse
from csm.serving.servable import Servable

_MOST_RECORDS = 1000
_CALLS = {
    "predict_log": inference.predict,
    "classify_log": inference.classify,
    "regress_log": inference.regress,
    "multi_inference_log": inference.multi_inference,
}


async def warm_up(servable: Servable, file: bytes) -> None:
    settings, number = servable.host.settings, 1
    admission = Admission(settings)  # of its own, since a busy server must still take new versions
    try:
        for record in _records(file):
            if number > _MOST_RECORDS:
                raise invalid(f"there may be at most {_MOST_RECORDS}")
            entry = parse("PredictionLog", record)
            if (field := entry.WhichOneof("log_type")) is None:
                raise unimplemented(f"it has none of {', '.join(_CALLS)}")
            for _ in range(settings.warm_up_passes):
                with Ticket(admission) as ticket:
                    await _CALLS[field](servable, getattr(entry, field).request, ticket)
            number += 1
    except (Error, ValueError) as cause:
        raise from_exception(cause).within(f"warm-up request {number}") from None


def _records(file: bytes) -> Iterator[bytes]:
    """A TFRecord is its length and then its bytes, each followed by a checksum."""

    def checked(start: int, size: int) -> bytes:
        part, checksum = file[start : start + size], file[start + size : start + size + 4]
        if checksum != struct.pack("<I", mask(crc32c(part))):
            raise data_loss("the file is cut short, damaged, or not in TFRecord format")
        return part

    position = 0
    while position < len(file):
        (size,) = struct.unpack("<Q", checked(position, 8))
        yield checked(position + 12, size)
        position += size + 16
