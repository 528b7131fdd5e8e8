"""Fill a folder with a bundle."""

import marshal
import os
import platform
import shutil
import warnings
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import Distribution
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import NamedTuple

from csm.bundling import layout
from csm.bundling.contents import package_files, python_files
from csm.bundling.distributions import gather
from csm.bundling.elf import Elf, is_elf
from csm.bundling.libraries import find_libraries, write_binaries
from csm.bundling.licences import copy_licences
from csm.c_api import locations
from csm.c_api.functions.plain import TF_Version
from csm.errors import failed_precondition, unimplemented

# No flags, and no time or size of a source to compare.
_BYTECODE_HEADER = MAGIC_NUMBER + bytes(12)
_README = """\
csm {version} runs TensorFlow SavedModels. This folder needs Linux on {machine} with glibc {glibc}
or later, and nothing else. It can be moved or copied anywhere, as a whole.

    bin/csm --help
    cc host.c $(bin/csm config --cflags --libs)

It holds the following, whose licences are in licenses/. Their binaries have lost their debugging
information, and know each other by private names. Python code is here as bytecode only.

{parts}
"""


class Summary(NamedTuple):
    glibc: str
    unlicensed: list[str]


def check_machine() -> None:
    if platform.libc_ver()[0] != "glibc":
        raise unimplemented("a bundle can be made only on Linux with glibc, such as in a container")
    if locations.IS_BUNDLED:
        raise failed_precondition("this csm is in a bundle; copy that, or install csm with pip")


def assemble(bundle: Path, extras: Collection[str], spare: Path) -> Summary:
    """`spare` names a folder for downloads, which the caller removes."""
    files = python_files()
    packages = gather(extras, spare)
    for name, package in packages.items():
        files |= package_files(name, package)
        _write_metadata(bundle / layout.PACKAGES, name, package)
    binaries = {place: source for place, source in files.items() if is_elf(source)}
    for place in files.keys() - binaries.keys():
        _write_file(files[place], bundle, place)
    libraries = find_libraries(binaries.values())
    needs = [write_binaries(bundle, binaries, libraries), _write_public_files(bundle)]
    glibc = ".".join(map(str, max(needs)))
    parts = [f"Python {platform.python_version()}"]
    parts += sorted(f"{name} {package.version}" for name, package in packages.items())
    parts += sorted(libraries)
    facts = {"version": packages["csm"].version, "machine": platform.machine(), "glibc": glibc}
    listed = "\n".join(f"    {part}" for part in parts)
    (bundle / "README").write_text(_README.format(**facts, parts=listed))
    return Summary(glibc, copy_licences(bundle / layout.LICENCES, packages, libraries))


def _write_file(source: Path, bundle: Path, place: Path) -> None:
    """Bytecode takes the place of its source, so that nothing is compiled or written later."""
    target = bundle / place
    target.parent.mkdir(parents=True, exist_ok=True)
    if place.suffix == ".py":
        # What does not compile is a template, or is for another version of Python.
        with suppress(SyntaxError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = compile(source.read_bytes(), place, "exec", dont_inherit=True, optimize=0)
            target.with_suffix(".pyc").write_bytes(_BYTECODE_HEADER + marshal.dumps(code))
            return
    shutil.copyfile(source, target)


def _write_metadata(folder: Path, name: str, package: Distribution) -> None:
    """Some packages look up their own version, or their plugins."""
    info = folder / f"{name.replace('-', '_')}-{package.version}.dist-info"
    info.mkdir(parents=True)
    fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: {package.version}\n"
    (info / "METADATA").write_text(fields)
    if entry_points := package.read_text("entry_points.txt"):
        (info / "entry_points.txt").write_text(entry_points, encoding="utf-8")


def _write_public_files(bundle: Path) -> tuple[int, ...]:
    """Gives the glibc that they need."""
    built, lib = locations.PACKAGE / "lib", bundle / "lib"
    for folder in ("include", "lib/cmake", "lib/pkgconfig"):
        for file in filter(Path.is_file, (locations.PACKAGE / folder).rglob("*")):
            _write_file(file, bundle, file.relative_to(locations.PACKAGE))
    description = locations.pkg_config_file("tensorflow", "${pcfiledir}/../..", TF_Version())
    (lib / "pkgconfig/tensorflow.pc").write_text(description)
    for name in locations.TENSORFLOW_NAMES:
        (lib / name).symlink_to(locations.LIBRARY_NAME)
    programs = {
        lib / locations.LIBRARY_NAME: Elf(built / locations.LIBRARY_NAME),
        bundle / layout.COMMAND: Elf(built / locations.LAUNCHER_NAME),
        bundle / layout.PYTHON: Elf(built / locations.LAUNCHER_NAME),
    }
    for target, elf in programs.items():
        target.parent.mkdir(exist_ok=True)
        with open(target, "xb", opener=os.open) as copy:  # executable, as far as the umask allows
            copy.write(elf.data)
    return max(elf.oldest_glibc() for elf in programs.values())
