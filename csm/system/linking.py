"""How shared libraries are named and linked. `platform` is a value of `sys.platform`."""

import sys
from collections.abc import Iterable
from pathlib import Path


def library_file(name: str, major: str = "", platform: str = sys.platform) -> str:
    parts = [major, "dylib"] if platform == "darwin" else ["so", major]
    return ".".join([f"lib{name}", *filter(None, parts)])


def shared_library_flags(file: str, exports: Path, platform: str = sys.platform) -> list[str]:
    """For a library that binds to its own functions, whatever else is loaded, and stays loaded."""
    if platform == "darwin":  # both hold there by default, given thread-local variables
        return ["-shared", f"-Wl,-install_name,@rpath/{file}"]
    return ["-shared", f"-Wl,-soname,{file},-Bsymbolic,-z,nodelete,--version-script={exports}"]


def versioned_aliases(
    names: Iterable[str], version: str, folder: Path, platform: str = sys.platform
) -> list[Path]:
    """The linker's inputs that export functions under one more version, if symbols have any."""
    if platform == "darwin":
        return []
    script = folder / "aliases.ld"
    script.write_text("".join(f'"{name}@{version}" = {name};\n' for name in names))
    return [script]
