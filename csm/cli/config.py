"""`csm config`: what a C or C++ build needs in order to use libcsm."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from csm.c_api.locations import (
    LIBRARY_NAME,
    PREFIX,
    TENSORFLOW_NAMES,
    get_include,
    get_library,
    pkg_config_file,
)
from csm.errors import Code, Error, invalid

_LIB = Path(get_library()).parent
_ANSWERS = {
    "cflags": ("the compiler's flags", [f"-I{get_include()}"]),
    "libs": ("the linker's flags", [f"-L{_LIB}", f"-Wl,-rpath,{_LIB}", "-lcsm"]),
    "pkgconfigdir": ("the folder for PKG_CONFIG_PATH", [str(_LIB / "pkgconfig")]),
    "cmakedir": ("the folder for CMake's csm_DIR", [str(_LIB / "cmake/csm")]),
}


def configure(parser: ArgumentParser) -> None:
    for name, (meaning, _) in _ANSWERS.items():
        parser.add_argument(f"--{name}", action="store_true", help=f"print {meaning}")
    parser.add_argument(
        "--tensorflow-prefix",
        metavar="DIR",
        type=Path,
        help="lay out DIR like an installed libtensorflow, for builds that expect one",
    )


def run(arguments: Namespace) -> int:
    words = [x for name, (_, answer) in _ANSWERS.items() if vars(arguments)[name] for x in answer]
    if not (words or arguments.tensorflow_prefix):
        options = ", ".join(f"--{name}" for name in _ANSWERS)
        raise invalid(f"give {options} or --tensorflow-prefix")
    if arguments.tensorflow_prefix:
        lay_out(arguments.tensorflow_prefix.absolute())
    if words:
        # Flags are quoted for a shell or make to split. A folder alone is printed as it is.
        print(shlex.join(words) if arguments.cflags or arguments.libs else "\n".join(words))
    return 0


def lay_out(prefix: Path) -> None:
    """With links, since the library finds its environment from where it really lies."""
    from csm.c_api.functions.plain import TF_Version

    names = [LIBRARY_NAME, *TENSORFLOW_NAMES]
    links = {prefix / "lib" / name: Path(get_library()) for name in names}
    links |= {prefix / "include" / each.name: each for each in Path(get_include()).iterdir()}
    description = prefix / "lib/pkgconfig/tensorflow.pc"
    text = pkg_config_file("tensorflow", "${pcfiledir}/../..", TF_Version())
    taken = [link for link, target in links.items() if _is_foreign(link, target)]
    if description.exists() and "provided by csm" not in description.read_text(errors="replace"):
        taken.append(description)
    if taken:
        raise Error(Code.ALREADY_EXISTS, f"{taken[0]} is in the way; choose another folder")
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    description.parent.mkdir(exist_ok=True)
    description.write_text(text)


def _is_foreign(link: Path, target: Path) -> bool:
    """Whether something is there other than a link into an installation of csm."""
    if not link.is_symlink():
        return link.exists()
    return not link.readlink().match(str(target.relative_to(PREFIX.parent)))
