"""Making complex numbers, and taking them apart."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import broadcast, unchanged
from csm.ops.numeric import COMPLEX
from csm.ops.registry import op
from csm.ops.sharing import share_calls


@op(
    "Complex(real: T=float32, imag: T) -> out: Tout=complex64",
    shape=broadcast,
    dtypes={"Tout": COMPLEX},
)
def make_complex(real: Array, imag: Array, *, Tout: DType) -> Array:
    result = np.empty(np.broadcast(real, imag).shape, Tout.numpy)
    result.real[...], result.imag[...] = real, imag
    return result


@op("ComplexAbs(x: T=complex64) -> y: Tout=float32", shape=unchanged, dtypes=COMPLEX)
def magnitude(x: Array, *, Tout: DType, context: Context) -> Array:
    result = np.empty(x.shape, x.real.dtype)
    flat, out = x.reshape(-1), result.reshape(-1)
    share_calls(context, lambda some: np.abs(flat[some], out[some]), x.size, 4 * x.size)
    return result.astype(Tout.numpy, copy=False)


def _real_valued(notation: str, function: Callable[[Array], Any]) -> None:
    @op(notation, shape=unchanged, dtypes=COMPLEX)
    def kernel(x: Array, *, Tout: DType) -> Array:
        return np.asarray(function(x), Tout.numpy)


_real_valued("Real(input: T=complex64) -> output: Tout=float32", np.real)
_real_valued("Imag(input: T=complex64) -> output: Tout=float32", np.imag)
_real_valued("Angle(input: T=complex64) -> output: Tout=float32", np.angle)


@op(
    "Conj(input: T=complex64) -> output: T",
    shape=unchanged,
    dtypes=(DType.complex64, DType.complex128, DType.variant),
)
def conjugate(x: Array, *, T: DType) -> object:
    if T is DType.variant and (x.ndim or not hasattr(x.item(), "conjugate")):
        raise invalid("of all variants, only a sparse matrix has a conjugate")
    return np.conj(x)
