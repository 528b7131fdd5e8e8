"""The signature `share` divides each row by its batch's sum, which shows who ran with whom."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import csm
from csm.serving.batching import Batcher
from csm.serving.settings import Batching
from tests.serving.models import write_model
from tests.serving.running import Server


def together(server, key, *inputs):
    with ThreadPoolExecutor(len(inputs)) as clients:
        return list(clients.map(lambda x: server.predict(x, key), inputs))


def test_it_is_off_unless_asked_for(server):
    assert together(server, "share", *[[1]] * 8) == [[1]] * 8


def test_batches(tmp_path):
    # A batch that is not full waits longer than a request may.
    parameters = "max_batch_size { value: 4 } batch_timeout_micros { value: 20000000 }"
    (file := tmp_path / "batching.config").write_text(parameters)
    flags = "--enable_batching=true", f"--batching_parameters_file={file}"
    with Server(write_model(tmp_path / "m"), *flags, "--rest_api_timeout_in_ms=10000") as server:
        assert together(server, "share", [1], [2, 2], [3]) == [[0.125], [0.25, 0.25], [0.375]]
        answers = together(server, "share", [1], [math.nan], [1], [1])
        assert answers.pop(1) == 400
        assert sorted(answers) == [[0.5], [0.5], [1]]
        assert server.predict([1] * 5, "share") == [0.2] * 5
        assert together(server, "total", [1, 2], [3, 4]) == [3, 7]
        assert server.predict([1], "total") == 1
        assert [server.predict([1], "seen") for _ in range(2)] == [[2], [3]]


def run_batched(inputs, call=None, **options):
    """The answers, and the batches that were run."""
    batches = []

    async def record(given, *_):
        batches.append(given["x"].tolist())
        await asyncio.sleep(0)
        return (call or dict)(given)

    async def main():
        defaults = {"wait_seconds": 0, "max_waiting_batches": 10, "threads": 1, "allowed_sizes": ()}
        batcher = Batcher(record, Batching(max_rows=4, **defaults | options))
        calls = [batcher({"x": np.array(x)}, math.inf, 1) for x in inputs]
        return await asyncio.gather(*calls, return_exceptions=True)

    answers = [x.code if isinstance(x, csm.Error) else x["x"].tolist() for x in asyncio.run(main())]
    return answers, batches


@pytest.mark.parametrize(
    ("inputs", "options", "batches"),
    [
        ([[1], [2, 3], [4, 5], [6]], {}, [[1, 2, 3], [4, 5, 6]]),
        ([[[1]], [[2, 3]], [[4]]], {}, [[[1], [4]], [[2, 3]]]),
        ([[1], [2, 3]], {"allowed_sizes": (2, 4)}, [[1, 2, 3, 1]]),
        ([[1]], {"allowed_sizes": (2, 4), "wait_seconds": 0.01}, [[1, 1]]),
        ([7, [], [1]], {}, [7, [], [1]]),
    ],
)
def test_each_gets_its_own_rows(inputs, options, batches):
    assert run_batched(inputs, **options) == (inputs, batches)


def test_a_padded_batch_whose_outputs_have_no_rows():
    answers, _ = run_batched([[1], [2]], lambda x: {"x": x["x"].sum()}, allowed_sizes=(4,))
    assert answers == [1, 2]


def test_a_full_queue_refuses():
    answers, _ = run_batched([[n] * 4 for n in range(3)], max_waiting_batches=1)
    assert answers == [[0] * 4, [1] * 4, csm.Code.UNAVAILABLE]
