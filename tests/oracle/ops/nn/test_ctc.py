import numpy as np
import pytest

from csm import Code
from tests.oracle.samples import sample

FLAGS = ("preprocess_collapse_repeated", "ctc_merge_repeated", "ignore_longer_outputs_than_inputs")


def test_loss(ops, rng):
    answers = 0
    for _ in range(80):
        indices = np.argwhere(np.arange(4) < rng.integers(1, 5, (2, 1)))
        values = rng.integers(0, 3, len(indices), np.int32)
        values[rng.integers(len(values))] = rng.choice([-1, 0, 0, 1, 1, 3])
        result = ops.CTCLoss(
            inputs=sample(rng, (8, 2, 4)),
            labels_indices=indices,
            labels_values=values,
            sequence_length=rng.integers(2, 9, 2, np.int32),
            **{flag: bool(rng.integers(2)) for flag in FLAGS},
        )
        answers += not isinstance(result, Code)
    assert 20 < answers < 80


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_decoders(ops, rng, dtype):
    for _ in range(40):
        given = {"inputs": 2 * sample(rng, (12, 3, 5), dtype)}
        given["sequence_length"] = rng.integers(0, 14, 3, np.int32)
        given["merge_repeated"] = bool(rng.integers(2))
        ops.CTCGreedyDecoder(blank_index=int(rng.integers(-2, 3)), **given)
        width = int(rng.choice([1, 2, 4, 30]))
        ops.CTCBeamSearchDecoder(beam_width=width, top_paths=int(rng.integers(1, 3)), **given)
