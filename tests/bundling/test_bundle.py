"""What a bundle holds, and how hosts meet it on a system that has other things too."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.bundling.roots import MOST_BYTES, size_of
from tests.c_api.conftest import HOSTS, ROOT, compile_c, run
from tests.c_api.test_finding import ANSWER, EXAMPLES, needs, pkg_config


def link(source, target, bundle):
    flags = shlex.split(run(bundle / "bin/csm", "config", "--cflags", "--libs"))
    return compile_c(source, target, *flags, "-pthread", "-ldl")


def test_its_size(plain):
    assert size_of(plain) <= MOST_BYTES


def test_it_has_only_bytecode_and_links_that_stay_inside(plain):
    assert not list(plain.rglob("*.py"))
    links = {x.name: str(x.readlink()) for x in plain.rglob("*") if x.is_symlink()}
    assert set(links.values()) == {"libcsm.so"}
    assert {"libtensorflow.so", "libtensorflow.so.2", "libtensorflow_framework.so.2"} < set(links)


def test_everything_in_it_has_a_licence(plain):
    listed = (plain / "README").read_text().rpartition("\n\n")[2].splitlines()
    names = {line.split()[0].lower() for line in listed}
    assert {"python", "csm", "numpy", "google-re2", "libstdc++.so.6"} < names
    assert names == {folder.name for folder in (plain / "licenses").iterdir()}


@needs("pkg-config")
@pytest.mark.parametrize("name", ["csm", "tensorflow"])
def test_pkg_config(plain, digits, tmp_path, name):
    flags = pkg_config(plain / "lib/pkgconfig", name)
    program = compile_c(EXAMPLES / "c/digits.c", tmp_path / "digits", *flags)
    assert run(program, digits / "model", env={}) == ANSWER


@needs("cmake", "c++")
def test_a_cpp_host_with_cmake(plain, digits, tmp_path):
    run("cmake", "-S", EXAMPLES / "cpp", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={plain}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "digits", digits / "model", env={}) == ANSWER


def test_a_python_host(plain, digits, tmp_path):
    command = [sys.executable, "-S", EXAMPLES / "ctypes/digits.py", plain / "lib/libcsm.so"]
    assert run(*command, digits / "model", cwd=tmp_path, env={}) == ANSWER


def test_it_ignores_any_other_python(plain, models, tmp_path):
    for name in ("numpy", "csm", "sitecustomize", "lib/os", "lib/encodings/__init__"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.py").write_text("import os; os._exit(9)")
    (tmp_path / "pyvenv.cfg").write_text(f"home = {tmp_path}\n")
    env = {name: str(tmp_path) for name in ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PATH")}
    env |= {"PYTHONEXECUTABLE": f"{tmp_path}/python", "LANG": "C.UTF-8"}
    host = link(HOSTS / "process.c", tmp_path / "host", plain)
    for scenario in ("manners", "forks"):
        run(host, models, scenario, env=env, cwd=tmp_path)
    (tmp_path / "linked").symlink_to(plain / "bin/csm")
    assert "ok" in run("./linked", "check", models / "columns", env=env, cwd=tmp_path)


def test_a_host_keeps_the_systems_libraries(plain, tmp_path):
    (tmp_path / "host.c").write_text("""
        #define _GNU_SOURCE
        #include <csm.h>
        #include <dlfcn.h>
        #include <link.h>
        #include <stdio.h>
        int main(int argc, char** argv) {
          TF_Status* status = TF_NewStatus();
          CSM_Start(status);
          for (int n = 1; n < argc; n++) {
            puts(((struct link_map*)dlopen(argv[n], RTLD_NOW))->l_name);
          }
          return TF_GetCode(status);
        }""")
    host = link(tmp_path / "host.c", tmp_path / "host", plain)
    found = run(host, "libz.so.1", "libstdc++.so.6", env={}).split()
    assert len(found) == 2
    assert not any(path.startswith(str(plain)) for path in found)


def test_its_command_can_start_processes(plain, digits):
    options = ["--precision=all", "--calls=1", "--json"]
    env = {"PYTHONEXECUTABLE": "/absent/python"}
    report = json.loads(run(plain / "bin/csm", "bench", digits / "model", *options, env=env))
    assert len(report["precisions"]) == 3


def test_a_part_that_is_copied_alone_says_so(plain, tmp_path):
    def complaint(*command):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 1
        return done.stderr

    assert "outside its bundle" in complaint(shutil.copy(plain / "bin/csm", tmp_path))
    assert "is in a bundle" in complaint(plain / "bin/csm", "bundle", tmp_path / "again")
    shutil.copytree(plain, copy := tmp_path / "copy", copy_function=os.link)
    (copy / "lib/csm/libraries/libpython.so").unlink()
    assert "Copy the whole bundle" in complaint(copy / "bin/csm")


def test_a_model_that_it_cannot_run_leaves_nothing(models, tmp_path):
    command = [sys.executable, "-m", "csm", "bundle", tmp_path / "a/b", "--model"]
    done = subprocess.run([*command, models / "unsupported"], capture_output=True, cwd=ROOT)
    assert done.returncode == 1
    assert b"the bundle cannot run" in done.stderr
    assert b"UNIMPLEMENTED" in done.stderr
    assert not list(tmp_path.iterdir())
