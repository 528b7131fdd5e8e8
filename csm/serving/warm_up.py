"""Replay the requests that a model brings with it, so that no client waits for their plans."""

import io

from csm.errors import Error, data_loss, from_exception, invalid, unimplemented
from csm.model_files.tfrecords import read_records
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
        for record in read_records(io.BytesIO(file)):
            if record is None:
                raise data_loss("it is damaged: its bytes do not match their checksum")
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
