"""JAX's primitives at their edges. Each test is one module with many results."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.experimental import jax2tf

from tests.oracle.jax_models.exporting import compare

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 300.0, -300.0, 3e9, -3e38, np.inf, -np.inf, np.nan]


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def pairs(values, dtype):
    return [x.ravel() for x in np.meshgrid(*[np.array(values).astype(dtype)] * 2)]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64])
def test_integers(monkeypatch, x64, dtype):
    def function(x, y):
        binary = lax.div, lax.rem, lax.shift_left, lax.shift_right_logical, lax.max, lax.bitwise_xor
        unary = lax.clz, lax.population_count, lax.neg, lax.sign, lax.bitwise_not
        return [f(x, y) for f in (*binary, lax.shift_right_arithmetic)] + [f(x) for f in unary]

    limits = np.iinfo(dtype)
    values = np.array([0, 1, 2, 7, 8, 31, 32, 64, limits.max, limits.min], dtype)
    compare(function, pairs([*values, *~values], dtype), monkeypatch)


def test_small_dtypes(monkeypatch):
    def function(x, y):
        a, b, c = x.astype(jnp.int4), y.astype(jnp.int4), x.astype(jnp.uint4)
        results = [a + b, a * b, lax.max(a, b), a < b, lax.shift_right_logical(a, b), c, ~c]
        results += [
            lax.bitcast_convert_type(a.reshape(-1, 2), jnp.uint8),
            (x * 1.5).astype(jnp.int4),
        ]
        results += [lax.bitcast_convert_type(x, jnp.int4), a.reshape(8, 8).T, lax.div(a, b)]
        for dtype in jnp.float8_e4m3fn, jnp.float8_e5m2:
            p, q = x.astype(dtype), y.astype(dtype)
            results += [p + q, p < q, lax.max(p, q), p @ q, jnp.sort(p)]
        return [result.astype(jnp.float32) for result in results]

    compare(function, pairs([0, 1, 2, 3, 7, -1, -8, -5], np.int8), monkeypatch)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.float64])
def test_special_floats(monkeypatch, x64, dtype):
    def function(x, y):
        targets = np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64, bool
        results = [lax.convert_element_type(x, target) for target in targets]
        results += [lax.round(x), jnp.round(x), lax.cbrt(x), jnp.signbit(lax.sign(x)) & (x == x)]
        results += [lax.max(x, y), lax.min(x, y), lax.reduce_precision(x, 5, 2), jnp.argsort(x)]
        return [*results, lax.top_k(x, 40), jnp.argmax(x), x.max(), lax.cummax(x), lax.erf(x)]

    compare(function, pairs(SPECIAL, dtype), monkeypatch)


def test_complex_numbers(monkeypatch, rng):
    def function(x, y):
        z, w = lax.complex(x, y), lax.complex(y, x + 1)
        unary = jnp.abs, jnp.sign, jnp.exp, jnp.log1p, jnp.sqrt, jnp.tanh, jnp.sort, jnp.fft.ifft2
        results = [f(z) for f in unary] + [z / w, z**w, lax.atan2(z, w), z @ w.T, z.prod(0)]
        return [*results, jnp.fft.rfft2(x), jnp.fft.irfft(z, 7), jnp.fft.irfft2(z), jnp.cumsum(z)]

    compare(function, [normal(rng, 3, 4), normal(rng, 3, 4)], monkeypatch)


def test_convolutions(monkeypatch, rng):
    def function(x, w):
        conv, last = lax.conv_general_dilated, ("NHWC", "HWIO", "NHWC")
        small = (x * 40).astype(jnp.int8), (w * 40).astype(jnp.int8)
        return [
            conv(x, w, (2, 1), [(1, -1), (-2, 3)], (2, 1), (1, 2)),
            conv(x, w[:, :2], (1, 1), "SAME", feature_group_count=2),
            conv(x, w, (1, 2), "VALID", batch_group_count=2),
            conv(x, w.reshape(2, 3, 6, 4), (1, 1), "SAME", dimension_numbers=last),
            conv(x[..., 0, 0], w[..., 0, 0], (), []),
            conv(x[..., :1], w, (1, 1), "VALID"),
            conv(*small, (1, 1), "SAME", preferred_element_type=jnp.int32),
            jax.grad(
                lambda x, w: (conv(x, w[:, :2], (2, 2), "SAME", None, None, None, 2) ** 2).mean(),
                (0, 1),
            )(x, w),
            jnp.einsum("abcd,dbef->bfca", x, w, preferred_element_type=jnp.float32),
        ]

    compare(function, [normal(rng, 2, 4, 5, 6), normal(rng, 6, 4, 3, 2)], monkeypatch)


def test_gathers_and_scatters(monkeypatch, rng):
    def function(x, at):
        rows = x[: len(at)] * 2
        results = [x.at[at].get(mode=mode) for mode in ("clip", "fill")]
        results += [x.at[at].add(rows), x.at[at].mul(rows), x.at[at].min(rows), x.at[at].set(1.0)]
        results += [x.at[at].apply(jnp.sin), x.at[at, :, at].max(0.0), x[at[0]], x[:, at, 1:3]]
        results += [jax.vmap(lambda row, n: row.at[n].add(1)[n - 1])(rows, at), x[at[:0]]]
        results += [lax.dynamic_update_slice(x, x[:2, :2], (at[2], at[3], at[0]))]
        results += [jax.vmap(lambda n: lax.dynamic_slice(x, (n, n, n), (2, 1, 3)))(at)]
        return [*results, lax.pad(x, 9.0, [(-1, 2, 1), (3, -4, 2), (0, -4, 0)])]

    compare(function, [normal(rng, 6, 3, 4), np.int32([1, 1, 99, -2, 0])], monkeypatch)


def test_functions_of_the_model_s_own(monkeypatch, rng):
    def largest(a, b):
        return jax.tree.map(lambda *pair: jnp.where(a[0] >= b[0], *pair), a, b)

    def function(x, n):
        window = (2, 3), (2, 1), [(1, 0), (2, 1)]
        pooled = jax.grad(lambda x: (lax.reduce_window(x, -np.inf, lax.max, *window) ** 2).sum())
        return [
            lax.reduce(x, -np.inf, jnp.logaddexp, (1,)),
            lax.reduce(n, 0, lax.bitwise_xor, (0, 1)),
            lax.reduce((x, n), (-np.inf, 0), largest, (1,)),
            lax.reduce_window((x, n), (-np.inf, 0), largest, *window),
            lax.reduce_window(x, 0.0, lax.add, *window, (1, 2), (2, 1)),
            lax.sort((n, x), num_keys=2),
            lax.sort((n, x), 0),
            jnp.argsort(n, descending=True),
            lax.approx_max_k(x, 3),
            [pooled(x), lax.cumsum(n, 1, True), lax.cumlogsumexp(x), x[:0].sum(0), x.argmin(1)],
        ]

    compare(function, [normal(rng, 5, 71), rng.integers(0, 9, (5, 71), np.int32)], monkeypatch)


def test_control_flow(monkeypatch, rng):
    def function(x, n):
        def step(state, row):
            state = lax.cond(row[0] > 0, lambda: jnp.tanh(state + row), lambda: state * x[0])
            return state, lax.fori_loop(0, n, lambda i, total: total + row[i] * state, row)

        branches = [jnp.sin, lambda y: y + x, jnp.zeros_like]
        return lax.scan(step, x[1], x), [lax.switch(n + k, branches, x) for k in (-9, -1, 9)]

    compare(function, [normal(rng, 6, 4), np.array(2, np.int32)], monkeypatch)


def test_random_numbers(monkeypatch, x64):
    def function(state):
        key = jax.random.wrap_key_data(state[:2])
        bits = [
            lax.rng_bit_generator(state, shape, dtype, algorithm)
            for algorithm in lax.RandomAlgorithm
            for shape, dtype in (((3, 5), np.uint32), ((), np.uint8), ((3, 2), np.uint64))
        ]
        return bits, jax.random.normal(key, (5,)), jax.random.permutation(key, 9)

    compare(function, [np.uint32([1, 2, 2**32 - 1, 2**31])], monkeypatch)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_linear_algebra(monkeypatch, rng, x64, dtype):
    def function(a, b):
        linalg, positive = jnp.linalg, a @ a.conj().mT + jnp.eye(4, dtype=dtype)
        values, vectors = linalg.eigh(positive)
        u, singular, vt = linalg.svd(b, full_matrices=False)
        roots, left, right = lax.linalg.eig(a)
        order = jnp.argsort(roots.real + 1e-2 * roots.imag)
        bands = a[:, 0].at[:, 0].set(0), a[:, 1], a[:, 2].at[:, -1].set(0)
        solve = lax.linalg.triangular_solve
        return [
            [linalg.cholesky(positive), linalg.cholesky(-positive), lax.linalg.lu(b), linalg.qr(b)],
            [linalg.qr(b, "complete"), jax.scipy.linalg.qr(b, pivoting=True), linalg.slogdet(a)],
            [values, abs(vectors), singular, abs(u), abs(vt), linalg.svd(b, compute_uv=False)],
            [jnp.take_along_axis(roots, order, -1), abs(left).sum(-1), abs(right).sum(-1)],
            [
                lax.linalg.hessenberg(a),
                [lax.linalg.tridiagonal(positive, lower=x) for x in (True, False)],
            ],
            [linalg.solve(positive, b), lax.linalg.tridiagonal_solve(*bands, b)],
            [solve(positive, b.mT, transpose_a=True, conjugate_a=True, unit_diagonal=True)],
            [solve(positive[0], b[0], left_side=True, lower=True, transpose_a=True)],
        ]

    a, b = [(normal(rng, 2, 4, n) + 1j * normal(rng, 2, 4, n)) for n in (4, 3)]
    arguments = [(x if dtype is np.complex128 else x.real).astype(dtype) for x in (a, b)]
    allowed = [jax2tf.DisabledSafetyCheck.custom_call(f"lapack_{x}geqp3_ffi") for x in "sz"]
    compare(
        function, arguments, monkeypatch, slack=10, native_serialization_disabled_checks=allowed
    )


def test_polymorphic_shapes(monkeypatch, rng):
    def function(x, at):
        size, key = x.shape[0], jax.random.key(3, impl="rbg")
        return [
            [x.reshape(-1), jnp.arange(size) / size, x[1:], x[::2, ::-1], x[at], jnp.tril(x)],
            [jnp.pad(x, ((0, size), (1, 1))), jnp.cumsum(x, 0), jnp.sort(x, 0), x.at[at].add(1)],
            [lax.top_k(x.T, size), lax.dynamic_slice(x, (at[0], at[1]), (size - 1, 2))],
            [lax.approx_max_k(x.T, size), jax.random.bits(key, x.shape), jnp.tile(x, (size, 1))],
            [lax.conv(x[None, None], x[None, None, :2, :2], (2, 2), "SAME"), jnp.fft.fft(x)],
            [lax.scan(lambda total, row: (total + row, total), x[0], x), jnp.linalg.qr(x.T @ x)],
            [jax.random.uniform(jax.random.key(1), x.shape), x.argmax(0), x.mean(0)],
        ]

    arguments = [normal(rng, 5, 3), np.int32([4, 0, 2])]
    compare(function, arguments, monkeypatch, ["b + 2, 3", None], slack=10)
