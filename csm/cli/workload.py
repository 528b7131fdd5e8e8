"""The call that `csm bench` and `csm profile` repeat."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from csm.cli.inputs import add_input_options, read_inputs
from csm.cli.loading import (
    Callee,
    add_call_options,
    choose_callee,
    load_model,
    load_options,
    model_path,
)
from csm.dtypes import Array, DType, format_shape
from csm.errors import invalid
from csm.runtime.engine import PRECISIONS
from csm.runtime.execution.dispatch import Executable
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.calling.structures import flat_specs
from csm.saved_model.model import load_graph
from csm.saved_model.specs import TensorSpec

_FEWEST_CALLS = 5


class Workload(NamedTuple):
    """`call` is as a user would make it. `executable` on `tensors` is the same work."""

    name: str
    call: Callable[[], object]
    executable: Executable
    tensors: list[Array]
    values: dict[str, Any]  # the inputs, by name

    def describe(self) -> dict[str, Any]:
        return {
            "workload": self.name,
            "inputs": [f"{DType.from_numpy(x.dtype)}{format_shape(x.shape)}" for x in self.tensors],
            "threads": self.executable.environment.pool.threads,
        }


def add_workload_options(parser: ArgumentParser, precisions: Sequence[str] = PRECISIONS) -> None:
    add_call_options(parser, precisions)
    add_input_options(parser)
    parser.add_argument(
        "--size",
        type=int,
        default=1,
        metavar="N",
        help="for each unknown size of an input that is not given, and so is made up (default: 1)",
    )
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=2, help="how long to repeat (default: 2)")
    length.add_argument("--calls", type=int, metavar="N", help="repeat this often instead")
    parser.add_argument("--json", action="store_true", help="print JSON")


def load_workload(arguments: Namespace, given: dict[str, Any] | None = None) -> Workload:
    """With `given` inputs, it reads none."""
    for name in ("size", "seconds", "calls"):
        if (value := getattr(arguments, name)) is not None and not 0 < value < float("inf"):
            raise invalid(f"--{name} must be positive, not {value}")
    if Path(model_path(arguments)).suffix == ".meta":
        return _train_step(arguments, given)
    callee = choose_callee(load_model(arguments), arguments)
    values = given or read_inputs(arguments, callee.inputs)
    values |= made_up_inputs(callee, values, arguments.size)
    name = callee.target.key if isinstance(callee.target, Signature) else callee.target.path
    return Workload(name, lambda: callee(values), *callee.prepare(values), values)


def repetitions(arguments: Namespace) -> Iterator[int]:
    count, stop = 0, time.perf_counter() + arguments.seconds
    while count < (arguments.calls or _FEWEST_CALLS) or (
        not arguments.calls and time.perf_counter() < stop
    ):
        yield count
        count += 1


def made_up_inputs(callee: Callee, given: dict[str, Any], size: int) -> dict[str, Array]:
    """Random floats, but zeros and empty strings, which are valid as indices and as Examples."""
    rng, values = np.random.default_rng(0), {}
    for name, spec in callee.inputs.items():
        if name in given or not flat_specs(spec):
            continue
        if not isinstance(spec, TensorSpec):
            raise invalid(f"the input {name!r}, {spec!r}, cannot be made up; give it with --input")
        shape = [size if n is None else n for n in ((None,) if spec.shape is None else spec.shape)]
        if spec.dtype is DType.string:
            values[name] = np.full(shape, b"", object)
        else:
            numbers = rng.random(shape) if "float" in spec.dtype.name else np.zeros(shape)
            values[name] = numbers.astype(spec.dtype.numpy)
    return values


def _train_step(arguments: Namespace, given: dict[str, Any] | None) -> Workload:
    """A work item's fetches on its sample feeds, once its init ops have run."""
    from csm.graph.metagraphs import Skip, read_metagraph

    path = model_path(arguments)
    item = read_metagraph(path)
    if isinstance(item, Skip):
        raise invalid(f"{path} has no train step: {item.detail}")
    options = load_options(arguments)
    del options["mmap"]  # there are no weights to map
    model = load_graph(Path(path).read_bytes(), **options)
    session = model.loaded.session
    specs = {name: session.spec(name) for name, _ in item.feed}
    feeds = {name: _fitted(sample, specs[name]) for name, sample in item.feed}
    feeds |= given or read_inputs(arguments, specs)
    # One at a time, since a variable's initial value may read an earlier variable.
    for target in dict.fromkeys(item.init_ops):
        model.run([], feeds, [target])
    executable = session.routine(tuple(feeds), (), tuple(item.fetch)).get()
    tensors = [session.spec(name).convert(value) for name, value in feeds.items()]
    return Workload(
        ", ".join(item.fetch), lambda: model.run([], feeds, item.fetch), executable, tensors, feeds
    )


def _fitted(sample: Array, spec: TensorSpec) -> Array:
    """A sample has a size of 1 even where its placeholder asks for 0."""
    return sample[(*[slice(size) for size in (spec.shape or ())[: sample.ndim]], ...)]
