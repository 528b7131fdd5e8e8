"""Build libcsm, and put it in the package with its headers and the files that build tools read.

`python -m csm.c_api.building` builds in place. With a folder, it builds into that copy of `csm`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from csm.c_api.binding.declarations import Declaration, read_declarations
from csm.c_api.locations import LAUNCHER_NAME, LIBRARY_NAME, cmake_file, pkg_config_file
from csm.system.linking import library_file, shared_library_flags, versioned_aliases

_SOURCE = Path(__file__).resolve().parents[2]
_SHIM = _SOURCE / "csm/c_api/shim"
# What a function returns when it fails, if that is not zero.
_FAILURES = {"int": "-1", "int64_t": "-1", "char*": '""'}


def build(package: Path | None = None) -> None:
    """`package` is the copy of `csm` that goes into a wheel."""
    lib = (package or _SOURCE / "csm") / "lib"
    include = lib.with_name("include")
    _write(lib / "cmake/csm/csmConfig.cmake", cmake_file())
    _write(lib / "pkgconfig/csm.pc", pkg_config_file("csm", "${pcfiledir}/../..", _version()))
    flags = shlex.split(os.environ.get("CFLAGS", ""))
    compile_library(lib / LIBRARY_NAME, flags)
    compile_launcher(lib / LAUNCHER_NAME, flags)
    if package:
        shutil.rmtree(include, ignore_errors=True)
        shutil.copytree(_SOURCE / "include", include)
    else:
        include.unlink(missing_ok=True)
        include.symlink_to("../include")
        # A source tree does not lie inside its environment, as an installed package does.
        _write(lib / "interpreter.cfg", f"executable = {sys.executable}\n")


def compile_library(target: Path, flags: list[str], platform: str = sys.platform) -> None:
    declarations = read_declarations(_SOURCE / "include")
    name = library_file("csm", platform=platform)
    linking = shared_library_flags(name, _SHIM / "exports.map", platform)
    with TemporaryDirectory(dir=target.parent) as scratch:
        generated, built = Path(scratch, "entry_points.c"), Path(scratch, target.name)
        entry_points = [entry_point(x) for x in declarations.values() if x.home != "LOCAL"]
        generated.write_text("\n".join(['#include "entry.h"\n', *entry_points]))
        aliases = versioned_aliases(declarations, "VERS_1.0", Path(scratch), platform)
        _compile([*sorted(_SHIM.glob("*.c")), generated, *aliases], built, [*flags, *linking])
        built.replace(target)  # a running host may have the old one mapped


def compile_launcher(target: Path, flags: list[str]) -> None:
    """It comes built, so that making a bundle takes no compiler."""
    sources = [_SHIM.with_name("launcher") / "main.c", _SHIM / "bundle.c", _SHIM / "libpython.c"]
    _compile(sources, target, flags)


def _compile(sources: list[Path], target: Path, flags: list[str]) -> None:
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    folders = [
        _SOURCE / "include",
        _SHIM,
        _SOURCE / "csm/native/core",
        sysconfig.get_path("include"),
    ]
    command = [*compiler, "-fPIC", "-O2", "-Wall", "-pthread", *flags]
    command += [f"-I{folder}" for folder in folders]
    subprocess.run([*command, *sources, "-o", target, "-ldl"], check=True)


def entry_point(function: Declaration) -> str:
    """The C definition of a function that is implemented in Python, or not at all."""
    status = "status" if function.has_status else "NULL"
    if function.home == "UNIMPLEMENTED":
        body = [f'TF_SetStatus({status}, TF_UNIMPLEMENTED, "csm has no {function.name}");']
    else:
        body = _forwarding(function, status)
    if function.result != "void":
        is_text = function.result == "char*"
        failure = "NULL" if is_text and function.has_status else _FAILURES.get(function.result, "0")
        body = [f"{'const ' * is_text}{function.result} result = {{{failure}}};", *body]
        body.append("return result;")
    return "\n  ".join([f"{function.prototype} {{", *body]) + "\n}\n"


def _forwarding(function: Declaration, status: str) -> list[str]:
    addresses = "".join(f"&{parameter.name}, " for parameter in function.parameters)
    result = "NULL" if function.result == "void" else "&result"
    lines = [
        f'static csm_function self = {{"{function.prototype}", NULL}};',
        f"void* arguments[] = {{{addresses}NULL}};",
    ]
    if function.home == "SHORTCUT":
        given = [each.name for each in function.parameters if each.name != "status"]
        is_void = function.result == "void"
        attempt = f"shortcut_{function.name}({', '.join(given if is_void else [*given, result])})"
        leave = "return" if is_void else "return result"
        lines.insert(0, f'if ({attempt}) {{ TF_SetStatus({status}, TF_OK, ""); {leave}; }}')
    for output in [each for each in function.outputs if each.type == "TF_Tensor**"]:
        count = output.related[0] if output.related else "1"
        lines.append(f"for (int n = 0; {output.name} && n < {count}; n++) {output.name}[n] = NULL;")
    forward = "csm_forward_in_turn" if function.name == "TFE_Execute" else "csm_forward"
    call = f"{forward}(&self, arguments, {result}, {status})"
    if function.is_owned and "_New" in function.name and not function.has_status:
        # Hosts do not expect NULL here. The next call with a status tells them what is wrong.
        return [*lines, f"if (!{call}) result = (void*)&self;"]
    return [*lines, f"{call};"]


def _version() -> str:
    found = re.search('^version = "(.*)"', (_SOURCE / "pyproject.toml").read_text(), re.MULTILINE)
    assert found
    return found[1]


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
