"""The V1 format, which `tf.raw_ops.Save` writes: one table, with each slice as a message."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from csm.checkpoint import regions
from csm.checkpoint.index import FORMAT_VERSION, Gate, decode_key, open_regular_file
from csm.checkpoint.regions import Region
from csm.checkpoint.staging import changeable
from csm.checkpoint.table import decode_table, encode_table
from csm.checkpoint.writer import Part
from csm.dtypes import Array, DType, format_shape, zeros
from csm.errors import Code, Error, data_loss, invalid, not_found, unimplemented
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import parse_binary
from csm.proto.tensors import encode_listed, encode_shape, listed_values
from csm.writing.replacing import replacing

_Table = dict[bytes, bytes]


class StoredTensor(NamedTuple):
    name: bytes
    dtype: DType
    shape: tuple[int, ...]
    slices: list[tuple[Region, bytes]]

    def read(self, wanted: Region) -> Array:
        meeting = [
            (overlap, region, record)
            for region, record in self.slices
            if regions.volume(overlap := regions.intersect(region, wanted))
        ]
        overlaps = [overlap for overlap, _, _ in meeting]
        if len(overlaps) > 1 and not regions.are_disjoint(overlaps):
            raise data_loss(f"the slices of {decode_key(self.name)!r} overlap")
        if sum(map(regions.volume, overlaps)) != regions.volume(wanted):
            raise not_found(f"the files hold only part of {decode_key(self.name)!r}")
        result = zeros(regions.shape_of(wanted), self.dtype.numpy)
        for overlap, region, record in meeting:
            values = listed_values(_parse(record).data.data, self.dtype)
            if values.size != regions.volume(region):
                raise data_loss(f"a slice of {decode_key(self.name)!r} has {values.size} values")
            stored = values.reshape(regions.shape_of(region))
            target = regions.view(result, regions.relative_to(overlap, wanted))
            target[...] = regions.view(stored, regions.relative_to(overlap, region))
        return result


def find_tensor(files: Sequence[Path], name: bytes) -> StoredTensor:
    """The tensor, whose slices may be spread over `files`."""
    found: StoredTensor | None = None
    for table in map(_read_table, files):
        for meta in _parse(table[b""]).meta.tensor:
            if meta.name == name:
                kind = DType.from_proto(meta.type), tuple(dim.size for dim in meta.shape.dim)
                found = found or StoredTensor(name, *kind, [])
                if (found.dtype, found.shape) != kind:
                    raise data_loss(f"the files disagree on the type of {decode_key(name)!r}")
                found.slices.extend(_stored_slice(table, found, proto) for proto in meta.slice)
    if found is None:
        raise not_found(f"there is no tensor {decode_key(name)!r} in {files[0]}")
    return found


def write_file(path: str, parts: Iterable[Part], gate: Gate) -> None:
    target = changeable(gate(Path(path)), gate)
    contents: dict[bytes, Message] = {}
    table: _Table = {}
    for name, dtype, array, shape, given in sorted(parts, key=lambda part: part.key):
        extents = ((0, regions.WHOLE),) * len(shape) if given is None else given
        region, key = regions.region_of(extents, shape), regions.slice_key(name, extents)
        if region is None or regions.shape_of(region) != array.shape:
            raise invalid(f"a tensor of shape {format_shape(array.shape)} is not the slice named")
        if dtype in (DType.resource, DType.variant) or dtype >= DType.float8_e5m2:
            raise unimplemented(f"the V1 format cannot hold {dtype}")
        blank = messages.SavedSliceMeta(name=name, shape=encode_shape(shape), type=int(dtype))
        meta: Message = contents.setdefault(name, blank)
        if key in table or (meta.shape, meta.type) != (blank.shape, blank.type):
            raise Error(Code.INTERNAL, f"{decode_key(name)!r} is saved twice")
        meta.slice.append(regions.encode_extents(extents))
        record = {"name": name, "slice": meta.slice[-1], "data": encode_listed(array, dtype)}
        table[key] = messages.SavedTensorSlices(data=record).SerializeToString()
    header = {"tensor": contents.values(), "versions": {"producer": FORMAT_VERSION}}
    table[b""] = messages.SavedTensorSlices(meta=header).SerializeToString()
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        file.write(encode_table(table))


def _read_table(path: Path) -> _Table:
    with os.fdopen(open_regular_file(path), "rb") as file:
        try:
            table = decode_table(file.read())
        except Error as error:
            raise error.within(str(path)) from None
    if b"" not in table:
        raise data_loss(f"{path} has no list of contents")
    return table


def _stored_slice(table: _Table, tensor: StoredTensor, proto: Message) -> tuple[Region, bytes]:
    extents = regions.decode_extents(proto)
    region = regions.region_of(extents, tensor.shape)
    if region is None or (key := regions.slice_key(tensor.name, extents)) not in table:
        raise data_loss(f"a slice of {decode_key(tensor.name)!r} is missing or out of range")
    return region, table[key]


def _parse(record: bytes) -> Message:
    return parse_binary(messages.SavedTensorSlices, record, "a record of the checkpoint")
