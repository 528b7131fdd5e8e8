"""A bundle, moved into a read-only root that holds only the C library."""

import json

import pytest

from tests.bundling.roots import FIXTURES, PLACE


def test_a_dense_model(root):
    root.check_digits()


@pytest.mark.parametrize("name", ["jax_layer", "sentiment", "forest", "columns"])
def test_each_kind_of_model(root, name):
    root.check_fixture(name)


def test_the_bundles_own_model_has_its_extra(root):
    calls = json.loads((FIXTURES / "answers/tokenizers.json").read_text())
    call = next(each for each in calls if each["function"] == "pieces")
    text = f"--input=text={json.dumps(call['inputs']['text'])}"
    answer = json.loads(root.csm("run", f"{PLACE}/model", "--function=pieces", text, "--json"))
    assert answer == {key: output["values"] for key, output in call["outputs"].items()}


def test_every_module_has_what_it_imports_and_links(root):
    script = """
import importlib, pkgutil, sys, csm
names = [each.name for each in pkgutil.walk_packages(csm.__path__, "csm.")]
names += [each.name for each in pkgutil.iter_modules([sys.path[1]])]
names += "cramjam re2 ml_dtypes threadpoolctl google.protobuf.text_format PIL.Image".split()
names += "simplejpeg imagecodecs._png ssl lzma bz2 asyncio numpy.fft numpy.random".split()
for name in names:
    name == "csm.__main__" or importlib.import_module(name)
print(len(names))
"""
    assert int(root.run(f"{PLACE}/lib/csm/python", "-W", "ignore", "-c", script)) > 300


def test_it_knows_where_it_is(root):
    assert root.csm("config", "--cmakedir") == f"{PLACE}/lib/cmake/csm\n"


def test_the_threads_of_blas_can_be_limited(root):
    script = "import numpy, csm.ops.blas_threads as x; print(len(x._libraries()))"
    assert root.run(f"{PLACE}/lib/csm/python", "-c", script) == "1\n"
