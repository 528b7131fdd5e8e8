"""Threads, forks, pickles, and giving memory back."""

import copy
import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import csm
from csm.ops.resources import Variable
from csm.process.forking import delaying_fork
from csm.runtime.engine import Engine
from tests.saved_model.helpers import ROWS, enlarge, refused

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_many_threads_give_the_results_of_one(digits):
    images = np.load(digits / "images.npy")
    batches = [images[: 1 + n % 7] for n in range(64)]
    alone = csm.load(digits / "model", threads=1).function("embed")
    shared = csm.load(digits / "model", threads=2)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda batch: shared.function("embed")(batch), batches)
    assert all(map(np.array_equal, results, map(alone, batches)))


def test_updates_are_atomic(models):
    model = csm.load(models / "counter")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: model.signatures["add"](n=1), range(2000)))
    assert model.variable("count").numpy() == 2000


def test_a_fork_while_other_threads_are_in_calls(models):
    model, stop = csm.load(models / "trainable", threads=2), threading.Event()
    train = model.signatures["train"]

    def keep_calling():
        for rows in range(1, 1 << 30):
            train(x=np.ones((rows % 300, 4), np.float32))  # a new shape, so a new plan
            with model.loaded.engine.environment.resources.lock:
                time.sleep(0.002)
            if stop.is_set():
                return

    train(x=ROWS)
    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(keep_calling) for _ in range(2)]
        try:
            for _ in range(10):
                if not (child := os.fork()):
                    try:
                        signal.alarm(20)
                        train(x=np.ones((301, 4), np.float32))
                        os._exit(model.function("predict")(ROWS)["y"].shape != (2, 16))
                    finally:
                        os._exit(2)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            stop.set()
    assert [caller.result() for caller in callers] == [None, None]


def test_a_model_may_outlive_protobuf_s_module(models):
    """The hook keeps the script's globals until the very end of the interpreter's exit."""
    script = """if True:
        import csm, sys
        from tests.graph.building import const, messages
        sys.excepthook = lambda *error: print(error)
        graph = csm.load_graph(messages.GraphDef(node=[const("a", 1)]))
        graph.run(targets=["a"])
        loaded = [csm.load(folder) for folder in sys.argv[1:]]
    """
    folders = [models / "arithmetic", models / "v1_text"]
    subprocess.run([sys.executable, "-c", script, *folders], check=True)


def test_no_call_imports_a_module_that_a_fork_could_leave_half_made():
    command = [sys.executable, "-m", "tests.saved_model.watching_imports"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == ""


def test_a_fork_waits_for_an_import():
    importing, finished = threading.Event(), []

    def import_slowly():
        with delaying_fork():
            importing.set()
            time.sleep(0.1)
            finished.append(True)

    threading.Thread(target=import_slowly).start()
    importing.wait()
    if not (child := os.fork()):
        os._exit(not finished)
    assert os.waitpid(child, 0)[1] == 0


def test_everything_lent_stops_working_on_close(models):
    with csm.load(models / "trainable") as model, csm.load(models / "v1_saver") as graph:
        predict, function = model.signatures["serving_default"], model.function("predict")
        uses = [
            lambda: predict(x=ROWS),
            lambda: function(ROWS),
            model.variable("bias").numpy,
            lambda: model.variable("bias"),
            lambda: graph.signatures["serving_default"](x=[[1, 2]]),
            lambda: graph.run("bias/Read/ReadVariableOp:0"),
            lambda: pickle.dumps(model),
        ]
        assert all(use() is not None for use in uses * 2)
    model.close()
    for use in uses:
        with refused("FAILED_PRECONDITION", "closed"):
            use()


def test_a_signature_outlives_its_model(models):
    for name, inputs in [("arithmetic", {"a": 2, "b": 1}), ("v1_text", {"x": [12]})]:
        signature = csm.load(models / name).signatures["serving_default"]
        gc.collect()
        assert [*signature(inputs).values()] == [8]


@pytest.fixture
def no_cycle_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def use_everything(model):
    """Calls that work and calls that fail."""
    for signature in model.signatures.values():
        for size in (1, 2):
            inputs = {
                name: np.full(
                    [size if n is None else n for n in spec.shape or ()],
                    "a" if spec.dtype.name == "string" else 1,
                )
                for name, spec in signature.inputs.items()
            }
            for given in (inputs, {"wrong": 1}):
                try:
                    signature(given)
                except csm.Error:
                    continue
    for path in model.function_paths():
        try:
            model.function(path)(*[1] * 5)
        except csm.Error:
            continue


def survivors():
    return [each for each in gc.get_objects() if isinstance(each, Variable | Engine)]


@pytest.mark.parametrize(
    "name",
    ["trainable", "v1_saver", "mutable_tables", "while_loop", "unsupported", "traces", "digits"],
)
@pytest.mark.parametrize("how", ["close", "del"])
def test_a_model_is_freed_at_once(models, digits, no_cycle_collector, name, how):
    before = len(survivors())
    model = csm.load(digits / "model" if name == "digits" else models / name)
    use_everything(model)
    if how == "close":
        lent = [*model.signatures.values(), *map(model.variable, model.variable_paths())]
        lent += map(model.function, model.function_paths())
        model.close()
    else:
        del model
    assert len(survivors()) == before


def test_memory_is_flat_over_loads(copy_model, no_cycle_collector):
    folder = enlarge(copy_model("containers"), 1 << 18)
    tracemalloc.start()
    try:
        for _ in range(20):
            with csm.load(folder) as model:
                model.function("weights")()
        assert tracemalloc.get_traced_memory()[0] < 1 << 20
    finally:
        tracemalloc.stop()


def look_up(model, word):
    return model.signatures["lookup"](words=[word])["ids"].item()


def test_a_pickle_refers_to_the_files(models, tmp_path, monkeypatch):
    monkeypatch.chdir(models)
    model = csm.load("v1_saver", threads=1, allow_read=iter(["asset"]))
    assert look_up(model, "bar") == 1
    monkeypatch.chdir(tmp_path)
    assert len(pickle.dumps(model)) < 2000
    options = copy.deepcopy(model).loaded.engine.options
    assert (options.threads, options.allow_read) == (1, [models / "asset"])
    archived = csm.load(shutil.make_archive(tmp_path / "model", "zip", models / "v1_saver"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(look_up, [model, archived], ["baz", "foo"])) == [2, 0]
    with refused("FAILED_PRECONDITION", "pickle the model itself"):
        pickle.dumps(model.signatures["lookup"])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("counter", lambda model: model.signatures["add"](n=1)),
        ("counter", lambda model: model.variable("count").assign(1)),
        ("mutable_tables", lambda model: model.signatures["insert"](keys=["a"], values=[1])),
        ("v1_saver", lambda model: model.run(feeds={"x": [[1, 2]]}, targets="train")),
    ],
)
def test_a_model_whose_state_changed_does_not_pickle(models, name, change):
    change(model := csm.load(models / name))
    with refused("FAILED_PRECONDITION", "state has changed"):
        pickle.dumps(model)


@pytest.mark.parametrize("part", ["weights", "asset", "graph"])
def test_a_model_whose_files_changed_does_not_pickle_or_unpickle(copy_model, part):
    folder = copy_model("v1_saver")
    pickled = pickle.dumps(model := csm.load(folder))
    if part == "weights":
        (other := csm.load(folder)).variable("bias").assign(3)
        other.save(folder)
    else:
        name, more = {
            "asset": ("assets/words.txt", b"new\n"),
            "graph": ("saved_model.pb", b"\x08\1"),
        }[part]
        (folder / name).write_bytes((folder / name).read_bytes() + more)
    for attempt in (lambda: pickle.loads(pickled), lambda: pickle.dumps(model)):
        with refused("FAILED_PRECONDITION", "has changed"):
            attempt()
