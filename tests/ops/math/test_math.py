"""Values at which TensorFlow and plain NumPy differ, and identities that need no oracle."""

import inspect
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csm import Code, Error
from csm.dtypes import DType
from csm.ops.math import _gamma, _special
from csm.ops.math.matmul import parse_equation
from csm.ops.registry import find_op
from tests.ops.array_kernels import Context


def run(name, *inputs, **attrs):
    kernel = find_op(name).kernel
    attrs |= {"context": Context()} if "context" in inspect.signature(kernel).parameters else {}
    with np.errstate(all="ignore"):
        return kernel(*map(np.asarray, inputs), **attrs)


def test_division_rounds_as_tensorflow_does():
    assert run("Div", -7, 2) == -3
    assert run("FloorDiv", -7, 2) == -4
    assert run("FloorDiv", np.float32(1), np.float32(0.1)) == 10
    assert run("Mean", [-3, -4], 0) == -3
    with pytest.raises(Error, match="division by zero"):
        run("FloorMod", 1, 0)


def test_a_dtype_without_a_kernel_is_refused():
    with pytest.raises(Error, match="int32") as failure:
        find_op("Sqrt").complete({"T": DType.int32})
    assert failure.value.code == Code.UNIMPLEMENTED


def test_nan_is_never_the_arg_max():
    assert run("ArgMax", [np.nan, 1, 5, np.nan], 0, output_type=DType.int64) == 2


def test_long_sums_do_not_drift():
    assert run("Sum", np.ones(5000, np.float16), 0) == 5000
    assert_allclose(run("Mean", np.full((300_000, 2), 0.1, np.float32), 0), 0.1, 1e-6)


def test_ellipses_are_aligned_at_the_right():
    i, j = map(ord, "ij")
    assert parse_equation("...i,j...->i...j", (3, 2)) == (((-2, -1, i), (j, -1)), (i, -2, -1, j))


def test_top_k_keeps_equal_values_in_order():
    assert_array_equal(run("TopKV2", [1, 3, 1, 3, 1], 4, index_type=DType.int32)[1], [1, 3, 0, 2])


def test_approx_top_k_finds_the_smallest_along_any_axis():
    x = np.int8([[5, -128], [1, 7], [3, 0]])
    values, positions = run("ApproxTopK", x, k=2, reduction_dimension=0, is_max_k=False)
    assert_array_equal(values, [[1, -128], [3, 0]])
    assert_array_equal(positions, [[1, 0], [2, 2]])


def test_special_functions_meet_their_closed_forms():
    x = np.logspace(-3, 2.5, 60)
    assert_allclose(_gamma.igammac(1, x), np.exp(-x), 1e-12)
    assert_allclose(_gamma.digamma(x + 1) - _gamma.digamma(x), 1 / x, 1e-11)
    assert_allclose(_gamma.betainc(3, 1, x / 400), (x / 400) ** 3, 1e-12)
    assert_allclose(_gamma.zeta(2, 1), math.pi**2 / 6, 1e-14)
    i, k = _special.scaled_bessel_i, _special.scaled_bessel_k
    assert_allclose(i(0, x) * k(1, x) + i(1, x) * k(0, x), 1 / x, 1e-13)


def test_special_functions_finish_on_extreme_values():
    x = np.array([5e-324, 1e-300, 1e15 + 0.5, 1e300, np.inf, np.nan])
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        for function in (_special.ndtri, _special.dawsn, _special.expint, _special.spence):
            assert np.isnan(function(x)[5])
        for function in (_gamma.zeta, _gamma.igamma, _gamma.polygamma, _gamma.igamma_grad_a):
            assert np.isnan(function(x[:, None], x)[5]).all()
        for function in (_special.scaled_bessel_i, _special.scaled_bessel_k):
            assert np.isnan(function(1, x)[5])


def test_only_the_matrix_that_is_not_positive_definite_is_nan():
    factors = run("Cholesky", [[[4.0]], [[-1.0]], [[9.0]]])
    assert_array_equal(factors.ravel(), [2, np.nan, 3])


def test_perturbing_a_singular_tridiagonal_matrix_finds_its_null_vector():
    x = run("TridiagonalSolve", np.ones((3, 2)), [[1.0], [0.0]], perturb_singular=True)
    assert_allclose(x / x[0], [[1], [-1]])
