from threading import Thread

import numpy as np

from csm.dtypes import DType
from csm.ops.containers.tensor_list import TensorList
from csm.ops.state.mutex import Mutex
from tests.ops.array_kernels import Context


def test_every_version_of_a_list_keeps_its_items():
    rng = np.random.default_rng(0)
    versions = [(TensorList(DType.int32, ()), [])]
    for step in range(300):
        tensors, model = versions[rng.integers(len(versions))]
        if model and step % 2:
            at = int(rng.integers(len(model)))
            versions.append((tensors.with_item(at, step), [*model[:at], step, *model[at + 1 :]]))
        else:
            length = int(rng.choice([0, 1, 255, 256, 257, 600]))
            versions.append((tensors.resized(length), (model + [None] * length)[:length]))
    assert all(tensors.items() == model for tensors, model in versions)


def test_a_mutex_makes_other_threads_wait_until_its_holder_is_dropped():
    mutex, context = Mutex(), Context()
    tenure = mutex.acquire(context)
    rival = Thread(target=mutex.acquire, args=[context], daemon=True)
    rival.start()
    rival.join(0.05)
    assert rival.is_alive()
    del tenure
    rival.join(5)
    assert not rival.is_alive()
