"""Ops that decode and encode messages of any type, given its descriptors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from google.protobuf.message import EncodeError

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import data_loss, invalid
from csm.ops.context import Context, Site
from csm.ops.facts import Fact
from csm.ops.operands import check_choice, require_min_rank
from csm.ops.parsing._protos import decode_fields, encode_fields
from csm.ops.parsing.descriptors import Field, Kind, check_source, find_schema
from csm.ops.registry import op
from csm.proto.parsing import parse_binary, parse_text

_32_BITS: dict[int, type] = {
    **dict.fromkeys([Kind.TYPE_INT32, Kind.TYPE_SINT32, Kind.TYPE_SFIXED32], np.int32),
    **dict.fromkeys([Kind.TYPE_UINT32, Kind.TYPE_FIXED32], np.uint32),
}


def _decoded_shapes(
    records: Fact, *, field_names: tuple[str, ...], output_types: tuple[DType, ...]
) -> list[Shape]:
    widths = [len(field_names), *[None] * len(output_types)]
    return [None if records.shape is None else (*records.shape, width) for width in widths]


@op(
    "DecodeProtoV2(bytes: string) -> sizes: int32, values: *output_types",
    shape=_decoded_shapes,
    check=check_source,
)
def decode_proto(
    records: Array,
    *,
    context: Context,
    site: Site,
    message_type: str,
    field_names: tuple[str, ...],
    output_types: tuple[DType, ...],
    descriptor_source: str = "local://",
    message_format: str = "binary",
    sanitize: bool = False,
) -> tuple[Array, list[Array]]:
    check_choice(message_format, ("binary", "text"), "message_format")
    site.state = site.state or find_schema(
        descriptor_source, message_type, field_names, output_types
    )
    if not records.size:
        raise invalid("there must be at least one message")
    shape = records.shape
    if sanitize or message_format == "text":
        records = _rewritten(records, site.state.message_class, message_format, context)
    sizes, values = decode_fields(records, site.state.fields, context)
    return sizes.reshape(*shape, len(values)), [x.reshape(*shape, -1) for x in values]


def _rewritten(records: Array, message_class: Any, form: str, context: Context) -> Array:
    """Each message as protobuf writes it, once that has read it."""
    parse = partial(parse_text, strict=True, poll=context.poll) if form == "text" else parse_binary
    rewritten = np.empty(records.size, object)
    for index, record in enumerate(records.flat):
        context.poll()
        try:
            rewritten[index] = parse(message_class, record, f"message {index}").SerializeToString()
        except EncodeError as cause:
            raise data_loss(f"message {index} is incomplete: {cause}") from None
    return rewritten


def _encoded_shape(sizes: Fact, _: Sequence[Fact]) -> Shape:
    require_min_rank(sizes.shape, 1, "sizes")
    return None if sizes.shape is None else sizes.shape[:-1]


@op(
    "EncodeProto(sizes: int32, values: *Tinput_types) -> bytes: string",
    shape=_encoded_shape,
    check=check_source,
)
def encode_proto(
    sizes: Array,
    values: list[Array],
    *,
    context: Context,
    site: Site,
    field_names: tuple[str, ...],
    message_type: str,
    Tinput_types: tuple[DType, ...],
    descriptor_source: str = "local://",
) -> Array:
    site.state = site.state or find_schema(
        descriptor_source, message_type, field_names, Tinput_types
    )
    require_min_rank(sizes.shape, 2, "sizes")
    batch, matrices = sizes.shape[:-1], []
    if sizes.shape[-1] != len(values) or not values:
        raise invalid(f"sizes has {sizes.shape[-1]} columns, for {len(values)} fields")
    sizes = sizes.reshape(-1, len(values)).copy()  # which no other thread can change
    for name, field, x, counts in zip(field_names, site.state.fields, values, sizes.T, strict=True):
        if x.shape[:-1] != batch:
            shapes = format_shape(x.shape), format_shape((*batch, None))
            raise invalid(f"the values of {name!r} have shape {shapes[0]}, not {shapes[1]}")
        if counts.size and not 0 <= counts.min() <= counts.max() <= x.shape[-1]:
            raise invalid(f"a size of {name!r} is not from 0 to its {x.shape[-1]} values")
        matrices.append(np.ascontiguousarray(_wire_bits(field, x.reshape(len(sizes), x.shape[-1]))))
    return encode_fields(sizes, site.state.fields, matrices, context).reshape(batch)


def _wire_bits(field: Field, values: Array) -> Array:
    if values.dtype == object:
        return values
    if field.kind == Kind.TYPE_DOUBLE:
        return values.view(np.uint64)
    if field.kind == Kind.TYPE_FLOAT:
        return values.astype(np.float32).view(np.uint32).astype(np.uint64)
    numbers = values.astype(_32_BITS.get(field.kind, np.int64)).astype(np.int64)
    if field.kind in (Kind.TYPE_SINT32, Kind.TYPE_SINT64):
        numbers = numbers << 1 ^ numbers >> 63
    return numbers.view(np.uint64)
