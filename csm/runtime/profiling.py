"""Time each step of a call, and list its plans."""

import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

from csm.dtypes import Array
from csm.runtime.execution.context import Context
from csm.runtime.execution.dispatch import Executable
from csm.runtime.execution.executor import HostStep, NativeStep
from csm.runtime.ir.printing import listing
from csm.runtime.planner import Planner


class Event(NamedTuple):
    step: Any
    start: float
    end: float


class StepTime(NamedTuple):
    """One step's share of a call. A step in a loop has several `runs`, which add up."""

    label: str
    kernel: str
    reason: str | None  # why it is not native
    runs: int
    seconds: float
    flops: float


def trace(executable: Executable, inputs: list[Array]) -> list[Event]:
    """One call's steps, in order. A segment shows as its own steps."""
    events: list[Event] = []
    context = Context(executable.environment)
    context.tracer = lambda *event: events.append(Event(*event))
    executable.run(inputs, context)
    return [event for event in events if event.step.label]


def plans(executable: Executable, inputs: list[Array]) -> list[list[str]]:
    """The lines of one call's plan, and then of the first plan of each segment that it reaches."""
    reached: dict[Planner, list[Array]] = {}
    context = Context(executable.environment)
    context.on_plan = lambda planner, given: reached.setdefault(planner, [x.copy() for x in given])
    executable.run(inputs, context)
    with executable.environment.resources.lock:
        return [listing(*planner.instructions(given)) for planner, given in reached.items()]


def summarize(calls: Iterable[list[Event]]) -> list[StepTime]:
    """Each step's median over several traced calls."""
    samples: dict[Any, list[list[float]]] = {}
    for events in calls:
        durations: dict[Any, list[float]] = {}
        for step, start, end in events:
            durations.setdefault(step, []).append(end - start)
        for step, runs in durations.items():
            samples.setdefault(step, []).append(runs)
    return [
        StepTime(
            step.label,
            kernel_name(step),
            step.reason if isinstance(step, HostStep) else None,
            len(runs[-1]),
            statistics.median(map(sum, runs)),
            step.kernel.flops * len(runs[-1]) if isinstance(step, NativeStep) else 0.0,
        )
        for step, runs in samples.items()
    ]


def kernel_name(step: Any) -> str:
    if isinstance(step, NativeStep):
        return type(step.kernel).__name__
    return "NumPy" if isinstance(step, HostStep) else "Jump"
