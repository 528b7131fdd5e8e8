import numpy as np
import pytest

from tests.oracle.edges import edge_pairs
from tests.oracle.samples import COMPLEXES, FLOATS, random_shape, sample

ARGUMENTS = {
    **dict.fromkeys(["Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal", "Inv"], ("dy", "y")),
    **dict.fromkeys(
        ["Relu", "Relu6", "LeakyRelu", "Softplus", "Softsign"], ("gradients", "features")
    ),
    **dict.fromkeys(["Elu", "Selu"], ("gradients", "outputs")),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_gradients(ops, rng, name):
    def run(*operands):
        getattr(ops, f"{name}Grad")(**dict(zip(ARGUMENTS[name], operands, strict=True)))

    for dtype in FLOATS + (COMPLEXES if "dy" in ARGUMENTS[name] else ()):
        for shape in ((), random_shape(rng), (9,)):
            run(sample(rng, shape, dtype), sample(rng, shape, dtype))
    run(*np.broadcast_arrays(*edge_pairs()))
    run(sample(rng, (2,)), sample(rng, (3,)))
