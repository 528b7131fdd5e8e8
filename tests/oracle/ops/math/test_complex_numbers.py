import numpy as np
import pytest

from tests.oracle.edges import edge_pairs
from tests.oracle.samples import sample


@pytest.mark.parametrize(
    ("real", "whole"), [(np.float32, np.complex64), (np.float64, np.complex128)]
)
def test_complex_numbers(ops, rng, real, whole):
    for shape in ((), (0,), (3, 5)):
        z = ops.Complex(real=sample(rng, shape, real), imag=sample(rng, shape, real), Tout=whole)
        ops.Conj(input=z)
        ops.ComplexAbs(x=z, Tout=real)
        for name in ("Real", "Imag", "Angle"):
            getattr(ops, name)(input=z, Tout=real)
    x, y = edge_pairs(real)
    ops.Real(input=ops.Complex(real=x, imag=y, Tout=whole), Tout=real)
