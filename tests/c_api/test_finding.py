"""Each way of finding libcsm, tried on the examples."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import csm
from csm.c_api.binding.declarations import read_declarations
from csm.cli import main
from tests.c_api.conftest import HOSTS, ROOT, compile_c, config, run

EXAMPLES = ROOT / "examples"
ANSWER = "This is a 2\n"


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {tools}")


def pkg_config(folder, name):
    env = os.environ | {"PKG_CONFIG_PATH": str(folder)}
    return shlex.split(run("pkg-config", "--cflags", "--libs", name, env=env))


def test_c_with_csm_config(digits, tmp_path):
    flags = shlex.split(config("--cflags", "--libs"))
    program = compile_c(EXAMPLES / "c/digits.c", tmp_path / "digits", "-pedantic", *flags)
    assert run(program, digits / "model", env={}) == ANSWER


@needs("pkg-config")
def test_c_with_pkg_config(digits, tmp_path):
    flags = pkg_config(config("--pkgconfigdir"), "csm")
    program = compile_c(EXAMPLES / "c/digits.c", tmp_path / "digits", *flags)
    assert run(program, digits / "model", env={}) == ANSWER


@needs("cmake", "c++")
def test_cpp_with_cmake(digits, tmp_path):
    run("cmake", "-S", EXAMPLES / "cpp", "-B", tmp_path, f"-Dcsm_DIR={config('--cmakedir')}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "digits", digits / "model", env={}) == ANSWER


def test_ctypes(digits, tmp_path):
    script = EXAMPLES / "ctypes/digits.py"
    assert run(sys.executable, script, csm.get_library(), digits / "model", cwd=tmp_path) == ANSWER


@pytest.mark.parametrize(("compiler", "standard"), [("cc", "c99"), ("c++", "c++11")])
def test_each_header_stands_alone(compiler, standard):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    headers = sorted(Path(csm.get_include()).rglob("*.h"))
    flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    run(compiler, *flags, f"-I{csm.get_include()}", "-x", standard[:-2], *headers)


def test_a_tensorflow_prefix(models, tmp_path):
    lib = tmp_path / "a prefix/lib"
    for _ in range(2):
        assert main(["config", "--tensorflow-prefix", str(lib.parent)]) == 0
    flags = [f"-I{lib.parent}/include", f"-L{lib}", "-ltensorflow", "-ltensorflow_framework"]
    program = compile_c(HOSTS / "load_faults.c", tmp_path / "host", *flags)
    assert run(program, models, "arithmetic", env={"LD_LIBRARY_PATH": lib}) == "0\n"
    if shutil.which("pkg-config"):
        compile_c(HOSTS / "load_faults.c", program, *pkg_config(lib / "pkgconfig", "tensorflow"))
        assert run(program, models, "arithmetic", env={}) == "0\n"


@pytest.mark.parametrize(
    ("sonames", "version"),
    [
        (["libtensorflow.so.2"], "VERS_1.0"),
        (["libtensorflow_framework.so.2", "libtensorflow.so.2"], "VERS_1.0"),
        (["libtensorflow_framework.so.2"], "tensorflow"),
        (["libcsm.so"], "tensorflow"),
    ],
)
def test_a_program_that_was_linked_earlier(models, tmp_path, sonames, version):
    """It is linked against stand-ins, which share the API's names among them and do nothing."""
    names = [name for name in read_declarations(Path(csm.get_include())) if "TF" in name]
    script, source = tmp_path / "versions.map", tmp_path / "stand_in.c"
    script.write_text(f"{version} {{ global: TF*; local: *; }};")
    for index, soname in enumerate(sonames):
        source.write_text("".join(f"void {x}(void) {{}}" for x in names[index :: len(sonames)]))
        linking = f"-Wl,-soname,{soname},--version-script={script}"
        compile_c(source, tmp_path / soname, "-shared", "-fPIC", linking)
    flags = [f"-I{csm.get_include()}", *[tmp_path / soname for soname in sonames]]
    program = compile_c(HOSTS / "load_faults.c", tmp_path / "host", *flags)
    assert main(["config", "--tensorflow-prefix", str(tmp_path / "prefix")]) == 0
    env = {"LD_LIBRARY_PATH": tmp_path / "prefix/lib", "LD_BIND_NOW": "1"}
    assert run(program, models, "arithmetic", "absent", env=env) == "0\n5\n"


def test_a_real_tensorflow_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libtensorflow.so").symlink_to("libtensorflow.so.2.18.0")
    assert main(["config", "--tensorflow-prefix", str(tmp_path)]) == 1
    assert "libtensorflow.so is in the way" in capsys.readouterr().err
    assert [file.name for file in tmp_path.rglob("*")] == ["lib", "libtensorflow.so"]
