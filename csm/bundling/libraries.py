"""Bring along the system's libraries that a bundle's binaries link, other than the C library.

The shim loads them by their paths before it starts Python, and the loader then knows them by their
names. Each gets a private name, so that a host that asks for its own libssl still gets that.
"""

import os
import re
import subprocess
from collections.abc import Collection, Mapping
from graphlib import TopologicalSorter
from pathlib import Path

from csm.bundling import layout
from csm.bundling.elf import Elf

_GLIBC = re.compile(r"lib(c|m|mvec|dl|rt|pthread|util|anl|resolv)\.so\.\d|ld(-linux.*|64)\.so\.\d")
# A process must have only one of each, so these keep their names.
_SHARED_WITH_HOST = ("libstdc++.so.6", "libgcc_s.so.1")
_SYSTEM_FOLDER = re.compile(r"(/usr)?/lib(64)?/")


def find_libraries(binaries: Collection[Path]) -> dict[str, Path]:
    """What they link besides each other, by name, as this machine's loader finds it."""
    files = [file for file in binaries if not all(map(_GLIBC.fullmatch, Elf(file).needed))]
    # ldd fails for a module whose library is missing, which this environment cannot import either.
    report = subprocess.run(["ldd", *files], capture_output=True, check=False).stdout
    own, found = {file.resolve() for file in binaries}, dict[str, Path]()
    for name, path in re.findall(r"^\t(\S+) => (.+) \(0x", os.fsdecode(report), re.MULTILINE):
        file = Path(path).resolve()
        if _GLIBC.fullmatch(Path(name).name) or file in own:
            continue
        # One that a module finds by a run path of its own, as under conda, may be newer.
        if name not in found or (_is_the_systems(found[name]) and not _is_the_systems(file)):
            found[name] = file
    return found


def write_binaries(
    bundle: Path, binaries: Mapping[Path, Path], libraries: Mapping[str, Path]
) -> tuple[int, ...]:
    """`binaries` has the source of each place in the bundle. Gives the glibc that they all need."""
    names = _private_names(libraries)
    places = {layout.LIBRARIES / names[name]: file for name, file in libraries.items()}
    order: TopologicalSorter[str] = TopologicalSorter()
    glibc = []
    for place, source in {**binaries, **places}.items():
        elf = Elf(source)
        if place in places:
            order.add(place.name, *[names[name] for name in elf.needed if name in names])
        glibc.append(elf.oldest_glibc())
        elf.rename(names)
        elf.strip()
        (bundle / place).parent.mkdir(parents=True, exist_ok=True)
        (bundle / place).write_bytes(elf.data)
    # What is content with this system's C++ runtime is content with that of any later one.
    optional = [x for x in _SHARED_WITH_HOST if x in libraries and _is_the_systems(libraries[x])]
    lines = [f"{'?' * (name in optional)}{name}\n" for name in order.static_order()]
    (bundle / layout.LOADING_ORDER).write_text("".join(lines))
    return max(glibc)


def _is_the_systems(file: Path) -> bool:
    return bool(_SYSTEM_FOLDER.match(str(file)))


def _private_names(libraries: Mapping[str, Path]) -> dict[str, str]:
    """libz.so.1 becomes csmz.so.1. A file that goes by several names gets one, of the shortest."""
    names: dict[str, str] = {}
    for file in set(libraries.values()):
        aliases = {name for name in libraries if libraries[name] == file}
        aliases.add(Elf(file).soname or min(aliases))
        name = min(sorted(aliases), key=len)
        names |= dict.fromkeys(aliases, name if name in _SHARED_WITH_HOST else f"csm{name[3:]}")
    return names
