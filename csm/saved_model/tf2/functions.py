"""Saved tf.functions: bind the arguments, choose a trace, call it, and rebuild its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.errors import Code, Error, failed_precondition, invalid, listing
from csm.runtime.execution.context import Context
from csm.saved_model.calling.lifetime import Routine, public
from csm.saved_model.calling.structures import flat_specs, rebuild
from csm.saved_model.conversion import conversion_cost
from csm.saved_model.specs import CompositeSpec, TensorSpec, convert

# A parameter's name or, for one of *args, its position.
Key = str | int


class Trace:
    """One concrete function. Its structures hold specs, and the Python values baked into it."""

    def __init__(
        self,
        name: str,
        positional: tuple[Any, ...],
        named: dict[str, Any],
        outputs: Any,
        routine: Routine,
    ) -> None:
        self.name = name
        self.positional = positional
        self.named = named
        self.outputs = outputs
        self.routine = routine
        self.input_specs = flat_specs((positional, named))

    def call(self, tensors: list[Array], context: Context | None = None) -> Any:
        return rebuild(self.outputs, iter(self.routine.get().run(tensors, context)))


class Parameters:
    """The Python function's own signature."""

    def __init__(self, names: Sequence[str], defaults: Mapping[Any, Any]) -> None:
        self.names = names
        self.defaults = defaults

    @staticmethod
    def from_argspec(argspec: Any, is_method: bool) -> Parameters:
        names, last, named = [
            getattr(argspec, field, None) for field in ("args", "defaults", "kwonlydefaults")
        ]
        try:
            names = list(names or ())
            defaults = dict(zip(names[::-1], (last or ())[::-1], strict=False))
            return Parameters(names[is_method:], defaults | (named or {}))
        except TypeError:
            raise failed_precondition("a function's saved parameters are malformed") from None

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[Key, Any]:
        keys: list[Key] = [*self.names, *range(len(self.names), len(positional))]
        bound = dict(zip(keys, positional, strict=False))
        if twice := bound.keys() & named.keys():
            raise invalid(f"argument {min(twice)!r} is given twice")
        return dict([*bound.items(), *named.items()])


class Function:
    """Call it as the Python function that was saved."""

    def __init__(self, path: str, parameters: Parameters, traces: Sequence[Trace]) -> None:
        self.path = path
        self.traces = traces
        self._parameters = parameters
        # What each trace takes, by parameter.
        self.arguments = [parameters.bind(trace.positional, trace.named) for trace in traces]

    def __repr__(self) -> str:
        return "\n".join(f"<Function {self.path}{form}>" for form in self.forms() or ["()"])

    def forms(self) -> list[str]:
        """Each trace, as `(x: float32[?, 3], training=False) -> float32[?]`."""
        return [
            f"({', '.join(_spell(*item) for item in expected.items())}) -> {trace.outputs!r}"
            for trace, expected in zip(self.traces, self.arguments, strict=True)
        ]

    @public
    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        trace, tensors = self.choose(positional, named)
        return trace.call(tensors)

    def traces_by_preference(self) -> list[Trace]:
        """For a caller that gives only tensors: default Python values first, then specificity."""

        def rank(number: int) -> tuple[int, int]:
            defaults = self._parameters.defaults
            baked = [(k, x) for k, x in self.arguments[number].items() if not flat_specs(x)]
            departures = sum(k in defaults and not _is_same(defaults[k], x) for k, x in baked)
            return departures, -sum(spec.specificity for spec in self.traces[number].input_specs)

        return [self.traces[number] for number in sorted(range(len(self.traces)), key=rank)]

    def choose(
        self, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Trace, list[Array]]:
        """The trace that needs the least conversion and, among equals, is the most specific."""
        if not self.traces:
            raise failed_precondition(f"function {self.path!r} was saved without being traced")
        given = self._parameters.bind(positional, named)
        matches, refusals = [], []
        for trace, expected in zip(self.traces, self.arguments, strict=True):
            match = _Match(is_rated=len(self.traces) > 1)
            try:
                match.arguments(expected, given, self._parameters.defaults)
                matches.append((match, trace))
            except Error as refusal:
                refusals.append(Error(refusal.code, refusal.message))  # its frames make a cycle
        if not matches:
            raise self._refusal(refusals)
        match, trace = min(matches, key=lambda pair: (pair[0].cost, -pair[0].specificity))
        return trace, match.tensors

    def _refusal(self, refusals: list[Error]) -> Error:
        if len(refusals) == 1:
            return refusals[0].within(f"function {self.path!r}")
        reasons = [
            f"{form}: {why.message}" for form, why in zip(self.forms(), refusals, strict=True)
        ]
        problem = f"no trace of function {self.path!r} fits the arguments. " + "; ".join(reasons)
        return Error(Code.INVALID_ARGUMENT, problem)


class _Match:
    """Collects the tensors for one trace, and how well they fit it."""

    def __init__(self, is_rated: bool) -> None:
        self.tensors: list[Array] = []
        self.cost = self.specificity = 0
        self._is_rated = is_rated

    def arguments(
        self, expected: dict[Key, Any], given: dict[Key, Any], defaults: Mapping[Any, Any]
    ) -> None:
        for key in given.keys() - expected.keys():
            if key not in defaults or not _is_same(defaults[key], given[key]):
                takes = listing(map(str, expected))
                raise invalid(f"{_name(key)} is unexpected; the arguments are {takes}")
        for key, structure in expected.items():
            if key in given or key in defaults:
                try:
                    self._structure(structure, given[key] if key in given else defaults[key])
                except Error as error:
                    raise error.within(_name(key)) from None
            elif flat_specs(structure):
                raise invalid(f"{_name(key)} is missing; expected {structure!r}")

    def _structure(self, expected: Any, value: Any) -> None:
        if isinstance(expected, TensorSpec | CompositeSpec):
            self.tensors += convert(expected, value)
            if self._is_rated:
                parts = [value] if isinstance(expected, TensorSpec) else expected.split(value)
                for spec, part in zip(flat_specs(expected), parts, strict=True):
                    self.cost += conversion_cost(part, spec.dtype)
                    self.specificity += spec.specificity
        elif isinstance(expected, dict):
            if not isinstance(value, Mapping) or value.keys() != expected.keys():
                raise invalid(f"expected a dict with the keys {listing(expected)}")
            self._items([(repr(key), item, value[key]) for key, item in expected.items()])
        elif isinstance(expected, list | tuple):
            fields = getattr(expected, "_fields", ())
            if fields and isinstance(value, Mapping) and value.keys() == set(fields):
                value = [value[field] for field in fields]
            if not isinstance(value, list | tuple) or len(value) != len(expected):
                raise invalid(f"expected a sequence like {expected!r}")
            self._items([(str(n), item, value[n]) for n, item in enumerate(expected)])
        elif not _is_same(expected, value):
            raise invalid(f"expected the Python value {expected!r}")

    def _items(self, items: list[tuple[str, Any, Any]]) -> None:
        for place, expected, value in items:
            try:
                self._structure(expected, value)
            except Error as error:
                raise error.within(f"item {place}") from None


def _is_same(saved: Any, value: Any) -> bool:
    if isinstance(saved, np.ndarray):
        return np.array_equal(saved, value)
    # An array stands for a tensor, and never for a Python value that a trace has baked in.
    return not hasattr(value, "dtype") and bool(
        saved == value or (saved != saved and value != value)
    )


def _name(key: Key) -> str:
    return f"argument {key!r}" if isinstance(key, str) else f"positional argument {key + 1}"


def _spell(key: Key, structure: Any) -> str:
    if isinstance(key, int):
        return repr(structure)
    return f"{key}: {structure!r}" if flat_specs(structure) else f"{key}={structure!r}"
