"""Making complex numbers, and taking them apart."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.ops.facts import broadcast, unchanged
from csm.ops.numeric import COMPLEX, elementwise
from csm.ops.registry import op


@op(
    "Complex(real: T=float32, imag: T) -> out: Tout=complex64",
    shape=broadcast,
    dtypes={"Tout": COMPLEX},
)
def make_complex(real: Array, imag: Array, *, Tout: DType) -> Array:
    result = np.empty(np.broadcast(real, imag).shape, Tout.numpy)
    result.real[...], result.imag[...] = real, imag
    return result


def _real_valued(notation: str, function: Callable[[Array], Any]) -> None:
    @op(notation, shape=unchanged, dtypes=COMPLEX)
    def kernel(x: Array, *, Tout: DType) -> Array:
        return np.asarray(function(x), Tout.numpy)


_real_valued("Real(input: T=complex64) -> output: Tout=float32", np.real)
_real_valued("Imag(input: T=complex64) -> output: Tout=float32", np.imag)
_real_valued("Angle(input: T=complex64) -> output: Tout=float32", np.angle)
_real_valued("ComplexAbs(x: T=complex64) -> y: Tout=float32", np.abs)
elementwise("Conj(input: T=complex64) -> output: T", COMPLEX, np.conj, unchanged)
