"""The ops of `tf.summary`, which write event files for TensorBoard."""

import os
import struct
import time
from collections.abc import Callable
from pathlib import Path

from google.protobuf.message import DecodeError

from csm.checkpoint.checksum import crc32c, mask
from csm.dtypes import Array, DType
from csm.errors import Code, Error, invalid
from csm.ops.context import Context, Site
from csm.ops.diagnostics import summaries
from csm.ops.diagnostics.summary_media import audio_values, image_values
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.state.variables import ANONYMOUS_NAME
from csm.ops.traits import Effect
from csm.proto import messages
from csm.proto.messages import Message

_AT_STEP = "(writer: resource, step: int64, "


class SummaryWriter:
    """`file` is None where the host has not let the model write its log."""

    file: Path | None = None


@op("SummaryWriter() -> writer: resource", shape=scalar, effect=Effect.ACTS)
def new_writer(
    *, context: Context, site: Site, shared_name: str = "", container: str = ""
) -> SummaryWriter:
    if shared_name == ANONYMOUS_NAME:
        return SummaryWriter()
    name = shared_name or site.name
    return context.resources.shared(SummaryWriter, container, name, SummaryWriter)


@op(
    "CreateSummaryFileWriter(writer: resource, logdir: string, max_queue: int32,"
    " flush_millis: int32, filename_suffix: string)",
    effect=Effect.ACTS,
    files="write",
)
def open_writer(
    handle: object, logdir: Array, _queue: Array, _millis: Array, suffix: Array, *, context: Context
) -> None:
    writer = expect(handle, SummaryWriter)
    if writer.file:
        return
    name = b"/events.out.tfevents.%d.%s" % (time.time(), os.urandom(6).hex().encode())
    path = (scalar_of(logdir, "logdir") or b".") + name + scalar_of(suffix, "filename_suffix")
    try:
        file = context.files.writable(path)
    except Error as error:
        # The folder is the exporter's choice, and a model that only logs there must still load.
        if error.code is Code.PERMISSION_DENIED:
            return
        raise
    file.parent.mkdir(parents=True, exist_ok=True)
    _append(file, file_version="brain.Event:2")
    writer.file = file


@op("FlushSummaryWriter(writer: resource)", effect=Effect.ACTS)
def flush_writer(writer: object) -> None:
    expect(writer, SummaryWriter)  # nothing is ever queued


@op("CloseSummaryWriter(writer: resource)", effect=Effect.ACTS)
def close_writer(writer: object) -> None:
    expect(writer, SummaryWriter).file = None


@op(f"WriteSummary{_AT_STEP}tensor: T, tag: string, summary_metadata: string)", effect=Effect.ACTS)
def write_tensor(
    writer: object, step: Array, tensor: Array, tag: Array, metadata: Array, *, T: DType
) -> None:
    def values() -> list[Message]:
        (value,) = _values_in(summaries.tensor_summary(tag, tensor, metadata, T=T))
        if not value.metadata:
            value.ClearField("metadata")
        return [value]

    _log(writer, step, values)


@op(f"WriteScalarSummary{_AT_STEP}tag: string, value: T)", effect=Effect.ACTS)
def write_scalar(writer: object, step: Array, tag: Array, value: Array) -> None:
    number = value.reshape(-1)[:1].reshape(tag.shape)
    _log(writer, step, lambda: _values_in(summaries.scalar_summary(tag, number)))


@op(f"WriteHistogramSummary{_AT_STEP}tag: string, values: T=float32)", effect=Effect.ACTS)
def write_histogram(writer: object, step: Array, tag: Array, values: Array) -> None:
    _log(writer, step, lambda: _values_in(summaries.histogram_summary(tag, values)))


@op(f"WriteRawProtoSummary{_AT_STEP}tensor: string)", effect=Effect.ACTS)
def write_serialized(writer: object, step: Array, tensor: Array) -> None:
    _log(writer, step, lambda: _values_in(tensor))


@op(
    f"WriteImageSummary{_AT_STEP}tag: string, tensor: T=float32, bad_color: uint8)",
    effect=Effect.ACTS,
)
def write_images(
    writer: object, step: Array, tag: Array, tensor: Array, bad_color: Array, *, max_images: int = 3
) -> None:
    _log(writer, step, lambda: image_values(scalar_of(tag, "tag"), tensor, bad_color, max_images))


@op(
    f"WriteAudioSummary{_AT_STEP}tag: string, tensor: float32, sample_rate: float32)",
    effect=Effect.ACTS,
)
def write_audio(
    writer: object, step: Array, tag: Array, tensor: Array, rate: Array, *, max_outputs: int = 3
) -> None:
    name, hertz = scalar_of(tag, "tag"), scalar_of(rate, "sample_rate")
    _log(writer, step, lambda: audio_values(name, tensor, hertz, max_outputs))


@op(f"WriteGraphSummary{_AT_STEP}tensor: string)", effect=Effect.ACTS)
def write_graph(writer: object, step: Array, tensor: Array) -> None:
    if file := expect(writer, SummaryWriter).file:
        _append(file, step=scalar_of(step, "step"), graph_def=scalar_of(tensor, "tensor"))


def _values_in(serialized: Array) -> list[Message]:
    try:
        return [x for data in serialized.flat for x in messages.Summary.FromString(data).value]
    except DecodeError:
        raise invalid("an input is not a serialised Summary") from None


def _log(writer: object, step: Array, values: Callable[[], list[Message]]) -> None:
    if file := expect(writer, SummaryWriter).file:
        _append(file, step=scalar_of(step, "step"), summary=messages.Summary(value=values()))


def _append(file: Path, **fields: object) -> None:
    """One TFRecord in one write, so that the records of threads and processes never interleave."""
    event = messages.Event(wall_time=time.time(), **fields).SerializeToString()
    parts = struct.pack("<Q", len(event)), event
    with file.open("ab") as stream:
        stream.write(b"".join(part + struct.pack("<I", mask(crc32c(part))) for part in parts))
