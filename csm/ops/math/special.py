"""Special functions. They are computed in float64, whatever the dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.facts import Fact, broadcast, common_shape
from csm.ops.math import _gamma, _special
from csm.ops.numeric import FLOAT, elementwise, unary, widened
from csm.ops.registry import op

unary("Lgamma", FLOAT, _gamma.lgamma)
unary("Digamma", FLOAT, _gamma.digamma)
unary("Ndtri", FLOAT, _special.ndtri)
unary("Erfinv", FLOAT, lambda x: _special.ndtri((np.float64(x) + 1) / 2) / np.sqrt(2))
unary("Dawsn", FLOAT, _special.dawsn)
unary("Expint", FLOAT, _special.expint)
unary("FresnelCos", FLOAT, lambda x: _special.fresnel(x).real)
unary("FresnelSin", FLOAT, lambda x: _special.fresnel(x).imag)
unary("Spence", FLOAT, _special.spence)


def _bessel_functions(order: int) -> dict[str, Callable[[Array], Any]]:
    return {
        f"J{order}": lambda x: _special.bessel_j(order, x),
        f"Y{order}": lambda x: _special.bessel_y(order, x),
        f"I{order}e": lambda x: _special.scaled_bessel_i(order, x),
        f"K{order}e": lambda x: _special.scaled_bessel_k(order, x),
        f"I{order}": lambda x: _special.scaled_bessel_i(order, x) * np.exp(abs(x), dtype=float),
        f"K{order}": lambda x: _special.scaled_bessel_k(order, x) * np.exp(-x, dtype=float),
    }


for _name, _function in (_bessel_functions(0) | _bessel_functions(1)).items():
    unary(f"Bessel{_name}", FLOAT, _function)

for _notation, _function in {
    "Igamma(a: T, x: T) -> z: T": _gamma.igamma,
    "Igammac(a: T, x: T) -> z: T": _gamma.igammac,
    "IgammaGradA(a: T, x: T) -> z: T": _gamma.igamma_grad_a,
    "RandomGammaGrad(alpha: T, sample: T) -> output: T": _gamma.gamma_sample_grad,
    "Polygamma(a: T, x: T) -> z: T": _gamma.polygamma,
    "Zeta(x: T, q: T) -> z: T": _gamma.zeta,
}.items():
    elementwise(_notation, FLOAT, _function, broadcast)


def _betainc_shape(*operands: Fact | Array) -> Shape:
    """Only scalars broadcast."""
    shapes = [x.shape for x in operands if x.shape != ()]
    return common_shape(*shapes) if shapes else ()


@op("Betainc(a: T, b: T, x: T) -> z: T", shape=_betainc_shape, dtypes=FLOAT)
def betainc(a: Array, b: Array, x: Array) -> Array:
    _betainc_shape(a, b, x)
    return np.asarray(_gamma.betainc(*[widened(operand) for operand in (a, b, x)]), a.dtype)
