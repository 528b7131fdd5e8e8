"""C programs that link libcsm. Unless a test says otherwise, their environment is empty."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import csm
from csm import Code
from csm.c_api.building import compile_library
from tests.c_api.conftest import HOSTS, compile_c, run

SHARD = "variables/variables.data-00000-of-00001"
PACKAGE = Path(csm.get_library()).parents[1]


def mirror_package(root):
    """A package of links to the real one, in which a test can put a libcsm of its own."""
    shutil.copytree(PACKAGE / "lib", root / "csm/lib")
    for item in PACKAGE.iterdir():
        if item.name != "lib":
            (root / "csm" / item.name).symlink_to(item)
    return root / "csm/lib"


def complaint(program, models, lib):
    command = [program, models]
    done = subprocess.run(command, capture_output=True, text=True, env={"LD_PRELOAD": lib})
    assert done.returncode == 1
    return done.stderr


def test_saved_model_scenarios(host, models):
    run(host("saved_models"), models, env={})


@pytest.mark.parametrize("name", ["portable", "building"])
def test_a_host_prints_what_it_prints_with_tensorflow(host, models, name):
    assert run(host(name), models, env={}) == (HOSTS / f"{name}.txt").read_text()


def test_a_sentence_becomes_logits_with_no_op_library(host, models):
    (step,) = json.loads((models.parent / "answers" / "sentiment.json").read_text())
    printed = run(host("sentiment"), models, *step["inputs"]["text"], env={})
    expected = step["outputs"]["logits"]["values"]
    assert list(map(float, printed.split())) == pytest.approx(expected, rel=1e-5)


def test_load_faults(host, copy_model, tmp_path):
    def rewrite(file, change):
        file.write_bytes(change(file.read_bytes()))

    faults = {
        "no_shard": (lambda folder: (folder / SHARD).unlink(), Code.NOT_FOUND),
        "no_variables": (lambda folder: shutil.rmtree(folder / "variables"), Code.NOT_FOUND),
        "cut_graph": (lambda f: rewrite(f / "saved_model.pb", lambda x: x[:999]), Code.DATA_LOSS),
        "cut_shard": (lambda f: rewrite(f / SHARD, lambda x: x[:3]), Code.DATA_LOSS),
        "flipped": (lambda f: rewrite(f / SHARD, lambda x: b"\1" + x[1:]), Code.DATA_LOSS),
    }
    expected = {"absent": Code.NOT_FOUND, "stateless": Code.OK}
    shutil.rmtree(copy_model("v1_frozen", "stateless") / "variables", ignore_errors=True)
    for model in ("arithmetic", "v1_saver"):
        for name, (spoil, code) in faults.items():
            spoil(copy_model(model, f"{model}_{name}"))
            expected[f"{model}_{name}"] = code
    printed = run(host("load_faults"), tmp_path, *expected, env={}).split()
    assert dict(zip(expected, map(int, printed), strict=True)) == expected


@pytest.mark.parametrize("scenario", ["threads", "eager", "forks", "releases", "floats"])
def test_threads_forks_lifetimes_and_floating_point_modes(host, models, scenario):
    run(host("process"), models, scenario, env={})


def test_memory_stays_flat(host, models):
    assert int(run(host("process"), models, "memory", env={})) < 1024


def test_the_hosts_surroundings_are_neither_used_nor_changed(host, models, tmp_path):
    for name in ("numpy", "csm", "sitecustomize"):
        (tmp_path / f"{name}.py").write_text("import os; os._exit(9)")
    env = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": str(tmp_path), "LANG": "C.UTF-8"}
    run(host("process"), models, "manners", env=env, cwd=tmp_path)


def test_a_library_that_cannot_start_says_why(host, models, tmp_path):
    program, lib = host("saved_models"), mirror_package(tmp_path)
    stray = shutil.copy(csm.get_library(), tmp_path)
    assert "not inside the csm package" in complaint(program, models, stray)
    (tmp_path / "csm/errors.py").unlink()
    (tmp_path / "csm/errors.py").write_text("import a_lost_dependency")
    assert "No module named 'a_lost_dependency'" in complaint(program, models, lib / "libcsm.so")
    (lib / "interpreter.cfg").write_text(f"executable = {tmp_path}/python\n")
    assert "which is gone" in complaint(program, models, lib / "libcsm.so")


def test_clean_under_address_sanitizer(models, tmp_path):
    if not Path(run("cc", "-print-file-name=libasan.so").strip()).is_absolute():
        pytest.skip("the compiler has no AddressSanitizer")
    flags = ["-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    lib = mirror_package(tmp_path)
    compile_library(lib / "libcsm.so", flags)
    flags += [
        f"-I{csm.get_include()}",
        f"-L{lib}",
        f"-Wl,-rpath,{lib}",
        "-lcsm",
        "-pthread",
        "-ldl",
    ]
    scenarios = {"saved_models": [""], "portable": [""], "building": [""]}
    for name, listed in (scenarios | {"process": ["threads", "eager"]}).items():
        program = compile_c(HOSTS / f"{name}.c", tmp_path / name, *flags)
        for scenario in listed:
            run(program, models, *scenario.split(), env={})
