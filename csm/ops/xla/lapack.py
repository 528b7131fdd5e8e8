"""LAPACK's routines for one matrix in double precision, which they may overwrite.

Each gives the results that JAX's call of it has. The last is usually `info`: 0 for success.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context

Results = tuple[Any, ...]


class Options(NamedTuple):
    lower: bool
    mode: str
    context: Context


def _attempt(function: Callable[[Array], Any], a: Array) -> tuple[Any, int]:
    """If it fails, NaN in the shapes of its results, and 1."""
    try:
        if np.isfinite(a).all():
            return function(a), 0
    except np.linalg.LinAlgError:
        pass
    return [np.full_like(x, np.nan) for x in function(np.eye(*a.shape, dtype=a.dtype))], 1


def _triangle(options: Options, a: Array) -> Array:
    if a.shape[0] != a.shape[1]:
        raise invalid(f"the matrix must be square, but has shape {list(a.shape)}")
    return np.tril(a) if options.lower else np.triu(a)


def potrf(options: Options, a: Array) -> Results:
    used = _triangle(options, a)
    (factor,), info = _attempt(lambda x: [np.linalg.cholesky(x, upper=not options.lower)], used)
    return np.where(_triangle(options, np.ones(a.shape, bool)), factor, a), info


def getrf(options: Options, a: Array) -> Results:
    pivots, info = np.zeros(min(a.shape), np.int32), 0
    for k in range(len(pivots)):
        options.context.poll()
        row = k + int(np.argmax(abs(a[k:, k].real) + abs(a[k:, k].imag)))
        pivots[k], a[[k, row]] = row + 1, a[[row, k]]
        if a[k, k] == 0:
            info = info or k + 1
        else:
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a, pivots, info


def geqrf(options: Options, a: Array) -> Results:
    transposed, scales = np.linalg.qr(a, "raw")
    return transposed.T, scales, 0


def _reflect(rest: Array, tail: Array, scale: Any) -> None:
    vector = np.concatenate([[1], tail])
    rest -= np.outer(scale * vector, vector.conj() @ rest)


def geqp3(options: Options, a: Array, fixed: Array) -> Results:
    order, scales = np.argsort(fixed == 0, kind="stable"), np.zeros(min(a.shape), a.dtype)
    a = a[:, order]
    for k in range(len(scales)):
        options.context.poll()
        if k >= np.count_nonzero(fixed):
            longest = k + int(np.argmax(np.linalg.norm(a[k:, k:], axis=0)))
            a[:, [k, longest]], order[[k, longest]] = a[:, [longest, k]], order[[longest, k]]
        a[k:, k : k + 1], scales[k : k + 1], _ = geqrf(options, a[k:, k : k + 1])
        _reflect(a[k:, k + 1 :], a[k + 1 :, k], scales[k].conj())
    return a, order + 1, scales


def orgqr(options: Options, a: Array, scales: Array) -> Results:
    q = np.eye(*a.shape, dtype=a.dtype)
    for k in reversed(range(len(scales))):
        options.context.poll()
        _reflect(q[k:, k:], a[k + 1 :, k], scales[k])
    return q, 0


def gehrd(options: Options, a: Array) -> Results:
    _triangle(options, a)
    scales = np.zeros(max(len(a) - 1, 0), a.dtype)
    for k in range(len(scales)):
        options.context.poll()
        a[k + 1 :, k : k + 1], scales[k : k + 1], _ = geqrf(options, a[k + 1 :, k : k + 1])
        _reflect(a[:, k + 1 :].T, a[k + 2 :, k].conj(), scales[k])
        _reflect(a[k + 1 :, k + 1 :], a[k + 2 :, k], scales[k].conj())
    return a, scales, 0


def sytrd(options: Options, a: Array) -> Results:
    """With its rows and columns reversed, an upper triangle is a lower one."""
    _triangle(options, a)
    step = 1 if options.lower else -1
    a = a[::step, ::step]
    below = np.tril(a, -1)
    reduced, scales, _ = gehrd(options, below + below.conj().T + np.diag(a.diagonal().real))
    a = np.tril(reduced) + np.triu(a, 1)
    bands = [a.diagonal(offset).real[::step] for offset in (0, -1)]
    return a[::step, ::step], *bands, scales[::step], 0


def syevd(options: Options, a: Array) -> Results:
    side: Any = "L" if options.lower else "U"
    (values, vectors), info = _attempt(lambda x: np.linalg.eigh(x, side), _triangle(options, a))
    return vectors, values, info


def gesdd(options: Options, a: Array) -> Results:
    if is_full := options.mode == "A":
        options.context.reserve([max(a.shape)] * 2, a.dtype)
    (u, values, vt), info = _attempt(lambda x: np.linalg.svd(x, is_full), a)
    return a, values, u, vt, info


def geev(options: Options, a: Array) -> Results:
    _triangle(options, a)
    (values, right), info = _attempt(np.linalg.eig, a)
    values, right = values.astype(complex), right.astype(complex)
    left = np.zeros_like(right)
    if options.mode == "V" and not info and a.size:
        left = np.linalg.pinv(right, 0).conj().T
        largest = left[abs(left).argmax(0), range(len(left))]
        left *= abs(largest) / largest / np.linalg.norm(left, axis=0)
    parts = (values,) if a.dtype.kind == "c" else (values.real, values.imag)
    return *parts, left, right, info


def gtsv(options: Options, below: Array, diagonal: Array, above: Array, b: Array) -> Results:
    """Elimination with row exchanges, which fill in a second diagonal above."""
    size = len(diagonal)
    rows = np.stack([below, diagonal, above], 1)
    rows[-1:, 2], rows[:1] = 0, np.roll(rows[:1], -1, 1) * [1, size > 1, 0]
    x = np.concatenate([b, np.zeros((2, b.shape[1]), b.dtype)])
    for k in range(size - 1):
        options.context.poll()
        if abs(rows[k + 1, 0]) > abs(rows[k, 0]):
            rows[[k, k + 1]], x[[k, k + 1]] = rows[[k + 1, k]], x[[k + 1, k]]
        factor = rows[k + 1, 0] / rows[k, 0]
        rows[k + 1] = *(rows[k + 1, 1:] - factor * rows[k, 1:]), 0
        x[k + 1] -= factor * x[k]
    for k in reversed(range(size)):
        x[k] = (x[k] - rows[k, 1:] @ x[k + 1 : k + 3]) / rows[k, 0]
    return below, diagonal, above, x[:size], int((rows[:, 0] == 0).any())


# Each with the number of its operands.
ROUTINES: dict[str, tuple[Callable[..., Results], int]] = {
    "potrf": (potrf, 1),
    "getrf": (getrf, 1),
    "geqrf": (geqrf, 1),
    "geqp3": (geqp3, 2),
    "orgqr": (orgqr, 2),
    "gehrd": (gehrd, 1),
    "sytrd": (sytrd, 1),
    "syevd": (syevd, 1),
    "gesdd": (gesdd, 1),
    "geev": (geev, 1),
    "gtsv": (gtsv, 4),
}
