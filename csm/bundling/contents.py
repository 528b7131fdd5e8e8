"""Choose the files that a bundle takes of Python and of each package: those that can be run."""

import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import Distribution
from pathlib import Path

from csm.bundling import layout
from csm.c_api.locations import PACKAGE
from csm.errors import failed_precondition

# The source of each place in the bundle.
Files = dict[Path, Path]

# For terminals, windows, databases and developers. Several would bring libraries of their own.
_UNUSED_MODULES = {
    *("curses", "_curses", "_curses_panel", "readline", "ossaudiodev", "nis", "crypt", "_crypt"),
    *("tkinter", "_tkinter", "turtle", "turtledemo", "idlelib", "_pyrepl"),
    *("sqlite3", "_sqlite3", "dbm", "_dbm", "_gdbm"),
    *("distutils", "ensurepip", "venv", "lib2to3", "pydoc_data"),
}
_UNUSED_FOLDERS = {"__pycache__", "test", "tests"}
_UNUSED_SUFFIXES = {".pyc", ".pyi", ".pyx", ".pxd", ".pxi", ".pth", ".a", ".c", ".cc", ".h", ".map"}
_UNUSED_PARTS = (
    *("numpy/f2py/", "numpy/distutils/", "numpy/random/_examples/", "numpy/_core/_simd."),
    *("csm/lib/", "csm/include/"),  # these go to the bundle's top
)


def python_files() -> Files:
    stdlib = Path(sysconfig.get_path("stdlib"))
    wanted = sys.stdlib_module_names - _UNUSED_MODULES
    files = {layout.LIBPYTHON: _libpython()}
    for entry in [*stdlib.iterdir(), *stdlib.glob("lib-dynload/*")]:
        if entry.name.partition(".")[0] in wanted or entry.name.startswith("_sysconfigdata"):
            names = (file.relative_to(stdlib) for file in _files_in(entry))
            files |= {layout.STDLIB / name: stdlib / name for name in names if _is_used(name)}
    return files


def package_files(name: str, package: Distribution) -> Files:
    if name == "csm":  # which may be an editable install
        sources = {file.relative_to(PACKAGE.parent): file for file in _files_in(PACKAGE)}
    else:
        sources = {Path(file): Path(file.locate()) for file in package.files or ()}
    return {
        layout.PACKAGES / place: source
        for place, source in sources.items()
        if _is_used(place) and source.is_file()
    }


def _is_used(name: Path) -> bool:
    return not (
        name.parts[0] in ("..", "/")  # scripts and manuals
        or name.parts[0].endswith(".dist-info")  # this may say where the package came from
        or name.suffix in _UNUSED_SUFFIXES
        or _UNUSED_FOLDERS.intersection(name.parts)
        or name.as_posix().startswith(_UNUSED_PARTS)
    )


def _files_in(entry: Path) -> Iterator[Path]:
    return filter(Path.is_file, sorted([entry, *entry.rglob("*")]))


def _libpython() -> Path:
    name = f"libpython{sysconfig.get_python_version()}"
    prefix = Path(sys.base_prefix)
    for folder in (prefix / "lib", prefix / "lib64", Path(sysconfig.get_config_var("LIBDIR"))):
        if (file := folder / f"{name}.so.1.0").is_file():
            return file
    remedy = f"install it (on Debian, {name}), or use a Python built with --enable-shared"
    raise failed_precondition(f"{sys.executable} has no shared library; {remedy}")
