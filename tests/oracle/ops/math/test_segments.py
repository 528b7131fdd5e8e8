import numpy as np
import pytest

from tests.oracle.edges import edges
from tests.oracle.samples import COMPLEXES, FLOATS, INDICES, SIGNED, random_shape, sample


def dtypes(name):
    return (*FLOATS, *SIGNED, np.uint8, np.uint64, *(() if name in ("Max", "Min") else COMPLEXES))


@pytest.mark.parametrize("name", ["Sum", "Mean", "Prod", "Max", "Min"])
def test_sorted(ops, rng, name):
    run = getattr(ops, f"Segment{name}")
    for dtype in dtypes(name) * 4:
        ids = np.sort(rng.integers(0, 6, rng.integers(8))).astype(rng.choice(INDICES))
        run(
            data=sample(rng, ids.shape + random_shape(rng, rng.integers(3)), dtype), segment_ids=ids
        )
    run(data=edges(), segment_ids=np.arange(15) // 2 * 2)
    for ids in ([1, 0], [-1, 0], [0], [[0, 1]], 0):
        run(data=sample(rng, (2, 2)), segment_ids=np.int32(ids))


@pytest.mark.parametrize("name", ["Sum", "Prod", "Max", "Min"])
def test_unsorted(ops, rng, name):
    run = getattr(ops, f"UnsortedSegment{name}")
    for dtype in dtypes(name) * 6:
        ids = rng.integers(-1, 6, random_shape(rng, rng.integers(3))).astype(rng.choice(INDICES))
        data = sample(rng, ids.shape + random_shape(rng, rng.integers(3)), dtype)
        run(data=data, segment_ids=ids, num_segments=np.int32(rng.integers(5, 8)))
    run(data=edges(), segment_ids=np.arange(15) // 2, num_segments=np.int64(9))
    for ids, count in (([0, 1], -1), ([0, 1], 0), ([-1, -2], 0), ([0], 2), ([0, 1], [2])):
        run(data=sample(rng, (2, 2)), segment_ids=np.int32(ids), num_segments=np.int32(count))
