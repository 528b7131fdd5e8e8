import itertools

import ml_dtypes
import numpy as np
import pytest

from csm import Code
from tests.oracle.edges import broadcastable
from tests.oracle.samples import COMPLEXES, FLOATS, INDICES, random_shape, sample

DTYPES = FLOATS + COMPLEXES + INDICES
FLIPS = list(itertools.product((False, True), repeat=2))


def factors(rng, flips, dtypes, batches=((), ())):
    rows, depth, columns = random_shape(rng, 3)
    shapes = (rows, depth), (depth, columns)
    return [
        sample(rng, batch + (shape[::-1] if flip else shape), dtype)
        for shape, flip, dtype, batch in zip(shapes, flips, dtypes, batches, strict=True)
    ]


@pytest.mark.parametrize("flips", FLIPS)
def test_matmul(ops, rng, flips):
    for dtype in DTYPES * 2:
        a, b = factors(rng, flips, (dtype, dtype))
        ops.MatMul(a=a, b=b, transpose_a=flips[0], transpose_b=flips[1])
    a, b = factors(rng, flips, (np.float32, ml_dtypes.bfloat16))
    ops.SparseMatMul(a=a, b=b, transpose_a=flips[0], transpose_b=flips[1])


@pytest.mark.parametrize("flips", FLIPS)
def test_batch_matmul(ops, rng, flips):
    attrs = {"adj_x": flips[0], "adj_y": flips[1]}
    for dtype in DTYPES * 2:
        batch = random_shape(rng, 2)
        x, y = factors(rng, flips, (dtype, dtype), (batch, batch))
        ops.BatchMatMul(x=x, y=y, **attrs)
        x, y = factors(rng, flips, (dtype, dtype), (batch, broadcastable(rng, batch)))
        ops.BatchMatMulV2(x=x, y=y, **attrs)
    x, y = factors(rng, flips, (np.int8, np.uint8), ((2,), ()))
    ops.BatchMatMulV3(x=x, y=y, Tout=np.int32, **attrs)


def test_mismatches(ops, rng):
    for first, second in itertools.product([(2,), (2, 3), (3, 3), (2, 3, 3), (4, 3, 3)], repeat=2):
        x, y = sample(rng, first), sample(rng, second)
        ops.MatMul(a=x, b=y)
        ops.BatchMatMul(x=x, y=y)
        ops.BatchMatMulV2(x=x, y=y)


def test_random_equations(ops, rng):
    for dtype in DTYPES * 30:
        sizes = dict(zip("abcde", random_shape(rng, 5, int(rng.random() < 0.9), 3), strict=True))
        batch, terms, inputs = random_shape(rng, rng.integers(3), 1, 3), [], []
        for _ in range(rng.integers(1, 3)):
            labels = rng.choice(list(sizes), rng.integers(4)).tolist()
            shape, place = [sizes[label] for label in labels], rng.integers(len(labels) + 1)
            if batch:
                labels.insert(place, "...")
                shape[place:place] = broadcastable(rng, batch)
            terms.append("".join(labels))
            inputs.append(sample(rng, tuple(shape), dtype))
        letters = sorted(set("".join(terms)) - {"."})
        output = rng.choice(letters, rng.integers(4)).tolist() if letters else []
        output.insert(rng.integers(len(output) + 1), "..." if batch else "")
        result = ops.Einsum(inputs=inputs, equation=f"{','.join(terms)}->{''.join(output)}")
        assert not isinstance(result, Code)


@pytest.mark.parametrize(
    "equation",
    ["ij,jk", "ij->i", "ij,ij->i", "ijk,jk->i", "...j,jk->k", "ii,jk->k", "...i,...j->..."],
)
def test_bad_equations(ops, rng, equation):
    inputs = [sample(rng, (2, 3)), sample(rng, (3, 4))]
    assert ops.Einsum(inputs=inputs, equation=equation) == Code.INVALID_ARGUMENT
