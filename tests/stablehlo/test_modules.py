import math
import subprocess
import sys

import numpy as np
import pytest

import csm
from csm.graph.importing import Library, import_graph
from csm.saved_model.survey import Survey
from csm.stablehlo import linking
from csm.stablehlo.bytecode.reader import read_module
from tests.graph.building import INT
from tests.stablehlo.calling import CALLS, X, bytecode, calling, run

VERSIONS = ["0.9.0", "0.12.0", "0.14.0", "0.15.0", "1.1.0", "1.6.0", "1.9.0", "1.13.0"]


@pytest.fixture(autouse=True, params=["1", "0"], ids=["optimised", "plain"])
def _optimize(request, monkeypatch):
    monkeypatch.setenv("CSM_OPTIMIZE", request.param)


def assert_close(results, expected):
    for ours, wanted in zip(results, expected, strict=True):
        assert ours.shape == np.shape(wanted)
        np.testing.assert_allclose(ours, wanted, 1e-5, 1e-6)


@pytest.mark.parametrize("version", VERSIONS)
def test_versions(version):
    w = np.float32([[1, 2, 0], [0, 1, 0], [-1, 0, 1]])
    results = run("versions", calling("versions", bytecode("versions", version)))
    assert_close(results, [X[::-1] @ w @ w, np.exp(X).sum(1) + 0.5, [True, False, True]])


def test_rare_ops():
    n, scale, deviation = CALLS["rare"][0][1], np.float32([1, 2, 3]), np.sqrt(X.var(0) + 0.25)
    normal = (X - X.mean(0)) / deviation
    back = (X - X.mean(0) - normal * (X * normal).mean(0)) * scale / deviation
    norms = [normal * scale + scale, X.var(0), back, (X * normal).sum(0)]
    results = run("rare")
    results[7] = abs(results[7])
    integers = [[[16, 0, 1], [-1, 1, 3]], [2, 1], [n, n]]
    assert_close(results, [*norms, X * n, X @ scale, *integers, X, np.full((2, 3), 4), n])


def test_general_ops():
    filtered = np.convolve([4, 1, 7, 2, 5], [1, 2, 3], "valid")
    expected = [[4, 1, 9, 2, 5], [7, 5, 4, 2, 1], [5, 6, 9, 10, 8], [[filtered]]]
    assert_close(run("general"), expected)


def test_early_calls_of_lapack():
    factor, symmetric, general = run("early_lapack")
    assert_close([factor, symmetric, np.sort(general)], [[[2, 0], [1, 6**0.5]], [3, 8], [4, 7]])


def test_quantised_types():
    doubled = [[1, -2, 3], [3, 0, 2]]  # it saturates at 3
    weights = np.float32([[1, -2], [0, 4], [3, 1]]) * [0.5, 0.25]
    assert_close(run("quantized"), [doubled, X @ weights, np.transpose(doubled)])


def test_composites_with_kernels_of_their_own():
    erf = np.vectorize(math.erf)(X)
    assert_close(run("composites"), [[[2, 0.5], [3, 1]], [[2, 0], [0, 2]], erf, -X])


def test_shape_assertion():
    short = [np.float32([1, 2]), np.int32([0, 0, 0])]
    with pytest.raises(csm.Error, match=r"INVALID_ARGUMENT.*only 2 elements"):
        run("general", arguments=short, ports=[1])
    unchecked = calling("general", disabled_checks=("shape_assertions",))
    assert_close(run("general", unchecked, short, [1]), [[2, 1]])


def test_arguments_must_have_the_module_s_types():
    with pytest.raises(csm.Error, match=r"INVALID_ARGUMENT.*argument 0"):
        run("versions", arguments=[X.T, np.int32([0, 0])])
    with pytest.raises(csm.Error, match=r"INVALID_ARGUMENT.*Tout"):
        run("versions", calling("versions", Tout=(INT,) * 3))


def test_platforms():
    with pytest.raises(csm.Error, match=r"NOT_FOUND.*is for CUDA"):
        run("lacking", calling("lacking", platforms=("CUDA",)), ports=[0])
    unchecked = calling("lacking", platforms=("CUDA",), disabled_checks=("platform",))
    assert_close(run("lacking", unchecked, ports=[0]), [[-1, -2]])


def test_what_is_lacking_fails_only_what_needs_it():
    assert_close(run("lacking", ports=[0]), [[-1, -2]])
    with pytest.raises(csm.Error, match=r"UNIMPLEMENTED.*custom_call @my_kernel"):
        run("lacking")


def test_survey_lists_all_that_is_lacking():
    graph_def = calling("lacking", bytecode("lacking").replace(b"negate_v1", b"negate_v7"))
    graph, numbers = import_graph(graph_def)
    graph.results = [(numbers["call"], port) for port in range(3)]
    assert Survey(Library(graph_def.library)).of_graph(graph).missing == {
        "stablehlo.custom_call @my_kernel",
        "stablehlo.custom_call @other_kernel",
        "vhlo.negate_v7",
    }


def test_a_module_that_is_cut_short_is_damaged():
    data = bytecode("lacking")
    for size in range(len(data)):
        with pytest.raises(csm.Error, match="DATA_LOSS"):
            read_module(data[:size])


def test_a_module_is_not_read_until_it_is_needed():
    model = csm.load_graph(calling("lacking", b"rubbish"))
    assert model.run(["x0"], {"x0": np.float32([1])}) == [1]
    with pytest.raises(csm.Error, match=r"DATA_LOSS.*'call'"):
        model.run(["call"], {"x0": np.float32([1])})


def test_a_module_is_translated_once(monkeypatch):
    read = []
    monkeypatch.setattr(linking, "read_module", lambda data: read.append(1) or read_module(data))
    model, feeds = csm.load_graph(calling("quantized")), {"x0": X}
    first, last = [model.run([f"call:{port}"], feeds)[0] for port in (0, 2)]
    assert_close([first.T], [last])
    assert read == [1]


def test_other_models_import_none_of_this():
    script = (
        "import csm, sys, numpy; model = csm.load('examples/digits/model');"
        "model.signatures['serving_default'](images=numpy.zeros((1, 8, 8), 'f'));"
        "sys.exit(any('stablehlo' in name or '.xla' in name for name in sys.modules))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
