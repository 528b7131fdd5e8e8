"""TF1's summary ops, which turn tensors into serialised `Summary` messages."""

import sys
from functools import cache

import numpy as np
from google.protobuf.message import DecodeError

from csm.dtypes import Array, DType, box
from csm.errors import invalid
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.registry import op
from csm.process import limits
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.tensors import encode_tensor


def _serialized(values: list[Message]) -> Array:
    return box(messages.Summary(value=values).SerializeToString())


@op("ScalarSummary(tags: string, values: T) -> summary: string", shape=scalar)
def scalar_summary(tags: Array, values: Array) -> Array:
    sizes_of(values, "values", *tags.shape)
    pairs = zip(tags.flat, values.astype(np.float32).ravel().tolist(), strict=True)
    return _serialized([{"tag": tag, "simple_value": value} for tag, value in pairs])


@cache
def _bucket_limits() -> Array:
    """Each a tenth wider than the last, from 1e-12 to 1e20, on both sides of zero."""
    growing = np.cumprod([1e-12, *[1.1] * 800])
    positive = np.append(growing[growing < 1e20], sys.float_info.max)
    return np.concatenate([-positive[::-1], [0.0], positive])


def _histogram(values: Array) -> Message:
    limits = _bucket_limits()
    counts = np.bincount(limits[:-1].searchsorted(values, "right"), minlength=len(limits))
    # A run of empty buckets is written as its last one.
    is_kept = (counts > 0) | np.append(counts[1:] > 0, True)
    # Running sums add in TensorFlow's order, which gives the same bits.
    total, squares = (np.cumsum(np.append(0.0, terms))[-1] for terms in (values, values**2))
    return messages.HistogramProto(
        min=values.min(initial=limits[-1]),
        max=values.max(initial=limits[0]),
        num=values.size,
        sum=total,
        sum_squares=squares,
        bucket_limit=limits[is_kept].tolist(),
        bucket=counts[is_kept].tolist(),
    )


@op("HistogramSummary(tag: string, values: T=float32) -> summary: string", shape=scalar)
def histogram_summary(tag: Array, values: Array) -> Array:
    name = scalar_of(tag, "tag")
    if not np.isfinite(values).all():
        raise invalid(f"the values of histogram {name!r} are not all finite")
    return _serialized([{"tag": name, "histo": _histogram(values.astype(np.float64).ravel())}])


@op(
    "TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string)"
    " -> summary: string",
    shape=scalar,
)
def tensor_summary(tag: Array, tensor: Array, metadata: Array, *, T: DType) -> Array:
    value = {
        "tag": scalar_of(tag, "tag"),
        "tensor": encode_tensor(tensor, T),
        "metadata": scalar_of(metadata, "serialized_summary_metadata"),
    }
    return _serialized([value])


@op("MergeSummary(inputs: N*string) -> summary: string", shape=scalar)
def merge_summaries(inputs: list[Array]) -> Array:
    merged, seen = messages.Summary(), set()
    for data in (data for tensor in inputs for data in tensor.flat):
        limits.poll()
        try:
            values = messages.Summary.FromString(data).value
        except DecodeError:
            raise invalid("an input is not a serialised Summary") from None
        for value in values:
            if value.tag and value.tag in seen:
                raise invalid(f"the summary tag {value.tag!r} appears twice")
            seen.add(value.tag)
        merged.value.extend(values)
    return _serialized(merged.value)
