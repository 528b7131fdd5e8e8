import numpy as np
import pytest

from tests.oracle.edges import edges
from tests.oracle.samples import FLOATS, SIGNED, random_shape, sample


@pytest.mark.parametrize(
    "name", ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"]
)
def test_activations(ops, rng, name):
    for dtype in FLOATS:
        getattr(ops, name)(features=sample(rng, random_shape(rng), dtype))
        getattr(ops, name)(features=edges(dtype))


def test_rectifiers(ops, rng):
    for dtype in (*SIGNED, np.uint8):
        ops.Relu(features=sample(rng, (9,), dtype))
        ops.Relu6(features=sample(rng, (9,), dtype))
    for alpha in (-1.0, 0.0, 0.3, 2.0):
        ops.LeakyRelu(features=edges(), alpha=alpha)


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax"])
def test_softmax(ops, rng, name):
    for dtype in FLOATS:
        for shape in ((), (0,), (0, 3), (5,), (2, 3, 7)):
            getattr(ops, name)(logits=sample(rng, shape, dtype))
    getattr(ops, name)(logits=np.stack([edges() * 100, edges()], 1))
    getattr(ops, name)(logits=np.stack([edges() * 100, np.ones_like(edges())], 1))
