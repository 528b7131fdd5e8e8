"""The answers that libcsm is held to are those of TensorFlow's own C library."""

import ctypes
import re
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import csm
from csm import c_api
from csm.c_api.binding.declarations import read_declarations
from csm.proto import messages
from tests.c_api.conftest import HOSTS, run

WHEEL = Path(tf.sysconfig.get_lib())
HEADERS = [
    *[f"tf_{part}.h" for part in ("buffer", "datatype", "status", "tensor", "tstring")],
    "c_api.h",
    "eager/c_api.h",
]


def their_prototypes():
    """By name, without TensorFlow's marks."""
    text = "".join((WHEEL / "include/tensorflow/c" / name).read_text() for name in HEADERS)
    text = re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.DOTALL)
    found = re.findall(r"TF_CAPI_EXPORT(?:\s+extern)?([^;]*;)", text)
    return {re.search(r"(\w+)\(", prototype)[1]: prototype for prototype in found}


@pytest.mark.parametrize("name", ["portable", "building"])
def test_a_hosts_record(models, tmp_path, name):
    libraries = [WHEEL / f"libtensorflow_{part}.so.2" for part in ("cc", "framework")]
    flags = [f"-I{WHEEL}/include", *libraries, f"-Wl,-rpath,{WHEEL}"]
    flags += ["-fuse-ld=gold"] if shutil.which("ld.gold") else []  # a sixth of the time
    run("cc", HOSTS / f"{name}.c", *flags, "-o", tmp_path / name)
    assert run(tmp_path / name, models) == (HOSTS / f"{name}.txt").read_text()


def test_every_core_and_eager_function_is_declared_alike_and_exported(tmp_path):
    theirs, library = their_prototypes(), ctypes.CDLL(csm.get_library())
    assert len(theirs) > 270
    assert theirs.keys() - read_declarations(Path(csm.get_include())).keys() == set()
    assert [name for name in theirs if not hasattr(library, name)] == []
    # A compiler refuses a second declaration whose types differ.
    (source := tmp_path / "both.c").write_text("\n".join(["#include <csm.h>", *theirs.values()]))
    run("cc", "-fsyntax-only", "-Werror", f"-I{csm.get_include()}", source)


def test_op_definitions():
    def arguments(listed):
        fields = "name", "type", "type_attr", "number_attr", "type_list_attr", "is_ref"
        return [[getattr(argument, field) for field in fields] for argument in listed]

    def facts(attr):
        return attr.type, attr.default_value.SerializeToString()

    compared = 0
    for ours in messages.OpList.FromString(c_api.TF_GetAllOpList().data).op:
        if theirs := op_def_registry.get(ours.name):
            assert arguments(ours.input_arg) == arguments(theirs.input_arg), ours.name
            assert arguments(ours.output_arg) == arguments(theirs.output_arg), ours.name
            stated = {attr.name: facts(attr) for attr in ours.attr}
            for attr in theirs.attr:
                assert stated[attr.name] == facts(attr), (ours.name, attr.name)
            compared += 1
    assert compared > 700
