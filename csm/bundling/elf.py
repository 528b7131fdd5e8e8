"""The little that a bundle reads and changes in a shared library. No loaded byte ever moves."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02"  # the last byte says 64 bits
_PROGRAM_HEADER, _SECTION_HEADER = struct.Struct("=I4xQQ8xQ16x"), struct.Struct("=8xQ8xQQ24x")
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_STRSZ, _DT_SONAME = 1, 5, 10, 14
_SHF_ALLOC = 2
# Offsets in the file's header, and in a section's.
_E_PHOFF, _E_SHOFF, _E_PHNUM, _E_SHNUM, _SH_OFFSET = 32, 40, 56, 60, 24


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


def is_elf(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(len(_MAGIC)) == _MAGIC


class Elf:
    """`needed` names the libraries that it links. `soname` is its own name, if it has one."""

    def __init__(self, file: Path) -> None:
        self.data = data = bytearray(file.read_bytes())
        (start,) = struct.unpack_from("=Q", data, _E_PHOFF)
        (count,) = struct.unpack_from("=H", data, _E_PHNUM)
        headers = data[start : start + count * _PROGRAM_HEADER.size]
        self._segments = [_Segment(*fields) for fields in _PROGRAM_HEADER.iter_unpack(headers)]
        entries = self._dynamic_entries()
        settings = dict(entries)
        start = self._offset_of(settings[_DT_STRTAB]) if entries else 0
        self._strings = slice(start, start + settings.get(_DT_STRSZ, 0))
        self.needed = [self._string(value) for tag, value in entries if tag == _DT_NEEDED]
        self.soname = self._string(settings[_DT_SONAME]) if _DT_SONAME in settings else None

    def oldest_glibc(self) -> tuple[int, ...]:
        """The earliest release that has all its symbols."""
        versions = re.findall(rb"GLIBC_(\d+)\.(\d+)", self.data[self._strings])
        return max([(int(major), int(minor)) for major, minor in versions], default=())

    def rename(self, names: Mapping[str, str]) -> None:
        """Change the names of libraries, its own or others', to names that are no longer."""
        strings = self.data[self._strings]
        for old in names.keys() & {self.soname, *self.needed}:
            before = old.encode() + b"\0"
            strings = strings.replace(before, names[old].encode().ljust(len(before), b"\0"))
        assert len(strings) == self._strings.stop - self._strings.start
        self.data[self._strings] = strings

    def strip(self) -> None:
        """Drop what follows the last segment: debugging information, and private symbols."""
        data = self.data
        (start,) = struct.unpack_from("=Q", data, _E_SHOFF)
        count, naming = struct.unpack_from("=HH", data, _E_SHNUM)
        if not (count and self._segments):
            return
        size = _SECTION_HEADER.size
        headers = [data[start + n * size : start + (n + 1) * size] for n in range(count)]
        _, offset, length = _SECTION_HEADER.unpack(headers[naming])
        names = data[offset : offset + length]
        del data[max(segment.offset + segment.size for segment in self._segments) :]
        struct.pack_into("=Q", headers[naming], _SH_OFFSET, len(data))
        data += names + bytes(-(len(data) + length) % 8)
        struct.pack_into("=Q", data, _E_SHOFF, len(data))
        for number, header in enumerate(headers):  # blanks keep the numbers that symbols cite
            is_kept = number == naming or _SECTION_HEADER.unpack(header)[0] & _SHF_ALLOC
            data += header if is_kept else bytes(size)

    def _dynamic_entries(self) -> list[tuple[int, int]]:
        for kind, offset, _, size in self._segments:
            if kind == _PT_DYNAMIC:
                entries = list(struct.iter_unpack("=qQ", self.data[offset : offset + size]))
                return entries[: [tag for tag, _ in entries].index(0)]
        return []

    def _offset_of(self, address: int) -> int:
        return next(
            each.offset + address - each.address
            for each in self._segments
            if each.kind == _PT_LOAD and 0 <= address - each.address < each.size
        )

    def _string(self, offset: int) -> str:
        start = self._strings.start + offset
        return self.data[start : self.data.index(0, start)].decode()
