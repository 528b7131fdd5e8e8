"""Compile every C and Cython file for macOS, against its headers, with zig. Nothing is run.

`make test-macos` runs this, after a build has left Cython's C in build/cython.
"""

import json
import os
import re
import shlex
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import ziglang

from csm.c_api.building import compile_launcher, compile_library
from tests.c_api.conftest import ROOT

ARM64, X86_64 = "aarch64-macos.11.0", "x86_64-macos.10.15"
MACH_O = (0xFEEDFACF).to_bytes(4, "little")
FLAGS = [
    *("-O0", "-g0", "-fno-sanitize=all", "-DNDEBUG"),
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
    "-Werror=unguarded-availability-new",
]


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    """This Python's headers, with a configuration that says nothing of Linux."""
    folder = tmp_path_factory.mktemp("headers")
    for item in Path(sysconfig.get_path("include")).iterdir():
        if item.name != "pyconfig.h":
            (folder / item.name).symlink_to(item)
    with Path(sysconfig.get_config_h_filename()).open() as file:
        settings = sysconfig.parse_config_h(file) | {"_DARWIN_C_SOURCE": 1}
    wanted = re.compile(r"(SIZEOF|ALIGNOF|HAVE|DOUBLE_IS|WITH|PY|_DARWIN)_(?!GCC_ASM|CRYPT)")
    lines = [f"#define {name} {x}\n" for name, x in settings.items() if x and wanted.match(name)]
    (folder / "pyconfig.h").write_text("".join(lines))
    (folder / "endian.h").write_text("#include <machine/endian.h>\n")  # for NumPy's configuration
    return folder


def compiler(target, headers):
    zig = Path(ziglang.__file__).with_name("zig")
    return [str(zig), "cc", "-target", target, f"-I{headers}", *FLAGS]


def units():
    """Each source of each module, and the flags that the build gives it."""
    for module in sorted(ROOT.glob("csm/**/*.pyx")):
        generated = ROOT / "build/cython" / module.relative_to(ROOT).with_suffix(".c")
        metadata = generated.read_text().partition("BEGIN: Cython Metadata")[2]
        settings = json.JSONDecoder().raw_decode(metadata.lstrip())[0]["distutils"]
        flags = [x for x in settings["extra_compile_args"] if not x.startswith("-O")]
        # The build's own NumPy was in an environment that pip has since removed.
        flags += [f"-I{folder}" for folder in (*settings["include_dirs"], np.get_include())]
        flags += [f"-D{name}={value}" for name, value in settings["define_macros"]]
        for source in settings["sources"]:
            yield generated if source.endswith(".pyx") else ROOT / source, flags


def compile_all(command, jobs, folder):
    def complaint(number, job):
        source, flags = job
        output = folder / f"{number}.o"
        arguments = [*command, *flags, "-c", source, "-o", output]
        done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode or output.read_bytes().startswith(MACH_O)
        return done.stderr if done.returncode else ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if complaints := "".join(pool.map(complaint, range(len(jobs)), jobs)):
            pytest.fail(complaints, pytrace=False)


def test_every_module_compiles_for_arm64(headers, tmp_path):
    jobs = list(units())
    plain = {file for file in ROOT.glob("csm/**/*.c") if "c_api" not in file.parts}
    assert plain <= {source for source, _ in jobs}
    compile_all(compiler(ARM64, headers), jobs, tmp_path)


def test_the_plain_c_compiles_for_x86_64(headers, tmp_path):
    """python.org's Python builds each module for both CPUs."""
    jobs = [job for job in units() if job[0].is_relative_to(ROOT / "csm")]
    compile_all([*compiler(X86_64, headers), "-mcpu=nehalem"], jobs, tmp_path)


def test_libcsm_and_the_launcher_link(headers, tmp_path, monkeypatch):
    # zig would first spend a while building a runtime library, which these do not need.
    monkeypatch.setenv("CC", shlex.join([*compiler(ARM64, headers), "-rtlib=none"]))
    compile_library(library := tmp_path / "libcsm.dylib", ["-O0"], "darwin")
    compile_launcher(launcher := tmp_path / "launcher", ["-O0"])
    assert library.read_bytes().startswith(MACH_O)
    assert b"@rpath/libcsm.dylib\0" in library.read_bytes()
    assert launcher.read_bytes().startswith(MACH_O)
