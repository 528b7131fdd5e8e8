"""Record what code does with some sizes, so that it can be done again for others without the code.

The code is given symbols in place of the sizes. Each operation on a symbol is a step of the tape.
Wherever the code learns anything of a value, by comparing, hashing or converting it, the step is a
guard, which must come out the same again. So a replay either fails, or gives what the code would.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from csm.runtime.ir.replay import ANYTHING, Replay, as_list, as_tuple

_UNKNOWN = object()
_GATHERERS: dict[type, Callable[..., object]] = {tuple: as_tuple, list: as_list}
_ARITHMETIC = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "and", "or"
_Step = tuple[int, Callable[..., Any], list[int], tuple[str, ...], object]


class Tape:
    """Each symbol also has a hint, which is its value for some other sizes.

    What equals its hint is guarded, and from then on is no symbol. That keeps a tape short.
    """

    def __init__(self, given: object, hint: object) -> None:
        self._values: list[Any] = [given]
        self._hints: list[Any] = [hint]
        self._steps: list[_Step] = []
        self._constants: dict[Hashable, int] = {}
        self._gathered: dict[Hashable, int] = {}
        self._results: dict[Hashable, Any] = {}
        self._sizes: dict[tuple[int, int], Symbol] = {}
        self.is_spoiled = False  # a step raised, which the code may have caught
        self.given = self._unpacked(0)

    def mentions_symbol(self, thing: object) -> bool:
        if type(thing) is Symbol or not isinstance(thing, tuple | list):
            return type(thing) is Symbol
        return any(map(self.mentions_symbol, thing))

    def compute(self, function: Callable[..., Any], /, *given: object, **named: object) -> Any:
        slots, names = [*map(self._slot, (*given, *named.values()))], tuple(named)
        if (key := (function, names, *slots)) not in self._results:
            self._results[key] = self._unpacked(self._record(function, slots, names, True))
        return _snapshot(self._results[key])

    def make(
        self, constructor: Callable[..., Any], given: Sequence[Any], named: dict[str, Any]
    ) -> Any:
        """Hints may be sizes that never go together, so no constructor is shown them."""
        slots = [*map(self._slot, (*given, *named.values()))]
        return Symbol(self, self._record(constructor, slots, tuple(named)))

    def learn(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Give a plain result, which becomes a guard."""
        key = None, function, *(slots := [*map(self._slot, arguments)])
        if key not in self._results:
            self._results[key] = self._guard(self._record(function, slots))
        return self._results[key]

    def finish(self, result: object) -> tuple[Any, Replay]:
        slot = self._slot(result)
        start = [None] * len(self._values)
        for constant in self._constants.values():
            start[constant] = self._values[constant]
        self._results, self._sizes, self.given = {}, {}, None
        return self._values[slot], Replay(start, self._steps, slot)

    def _slot(self, thing: Any) -> int:
        if type(thing) is Symbol:
            assert thing._tape is self
            return thing._slot
        if not self.mentions_symbol(thing):
            thing = _snapshot(thing)
            key: Hashable = (int, thing) if type(thing) is int else id(thing)
            if key not in self._constants:
                self._constants[key] = self._keep(thing, thing)
            return self._constants[key]
        gather = _GATHERERS.get(type(thing), type(thing))  # or else a named tuple
        key = gather, *(slots := [*map(self._slot, thing)])
        if key not in self._gathered:
            self._gathered[key] = self._record(gather, slots, with_hint=True)
        return self._gathered[key]

    def _keep(self, value: object, hint: object) -> int:
        self._values.append(value)
        self._hints.append(hint)
        return len(self._values) - 1

    def _record(
        self,
        function: Callable[..., Any],
        slots: list[int],
        names: tuple[str, ...] = (),
        with_hint: bool = False,
    ) -> int:
        try:
            value, hint = _called(function, self._values, slots, names), _UNKNOWN
        except Exception:
            self.is_spoiled = True
            raise
        if with_hint and not any(self._hints[slot] is _UNKNOWN for slot in slots):
            try:
                hint = _called(function, self._hints, slots, names)
            except Exception:  # the other sizes would not have come this way
                hint = _UNKNOWN
        self._steps.append((slot := self._keep(value, hint), function, slots, names, ANYTHING))
        return slot

    def _guard(self, slot: int) -> Any:
        """Require this value of every replay, and give it."""
        value = self._values[slot]
        if not _is_plain(value):
            slot = self._record(_identity, [slot])
        elif not self._steps or self._steps[-1][0] != slot:
            slot = self._record(_same, [slot])
        self._steps[-1] = (*self._steps[-1][:-1], self._values[slot])
        return value

    def _unpacked(self, slot: int) -> Any:
        """What the code is given for a result: itself if that does not vary, or else symbols."""
        value, hint = self._values[slot], self._hints[slot]
        if value is None or type(value) in (bool, np.bool_) or _identity(value) == _identity(hint):
            return self._guard(slot)
        symbol = Symbol(self, slot)
        if type(value) in (tuple, list):
            return type(value)([symbol[place] for place in range(len(symbol))])
        if type(value) is type(hint) is int:
            first = self._sizes.setdefault((value, hint), symbol)
            if first is not symbol:
                self.learn(operator.eq, first, symbol)
            return first
        return symbol


class Symbol:
    """Stands for a number, an array or a part of a plan."""

    __slots__ = ("_slot", "_tape")

    def __init__(self, tape: Tape, slot: int) -> None:
        self._tape, self._slot = tape, slot

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._tape._values[self._slot])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # such as a way for NumPy to read an array unseen
            raise AttributeError(name)
        if callable(getattr(self.__class__, name, None)):
            return partial(self._tape.compute, getattr(self.__class__, name), self)
        return self._tape.compute(getattr, self, name)

    def __eq__(self, other: object) -> Any:
        if (other is None or other is self) and self.__class__ is int:
            return other is self
        return self._tape.compute(operator.eq, self, other)

    def __hash__(self) -> int:
        return hash(self._tape.learn(_same, self))

    def __getitem__(self, index: object) -> Any:
        return self._tape.compute(operator.getitem, self, index)

    def __len__(self) -> int:
        return self._tape.learn(len, self)  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Any]:
        return iter([self[place] for place in range(len(self))])

    def __array__(self, *given: Any, **named: Any) -> Any:
        return np.array(self._tape.learn(_same, self), *given, **named)


def _computing(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    if is_reflected:
        return lambda self, other: self._tape.compute(function, other, self)
    return lambda self, *others: self._tape.compute(function, self, *others)


def _learning(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: self._tape.learn(function, self, *others)


for _name in _ARITHMETIC:
    setattr(Symbol, f"__{_name}__", _computing(getattr(operator, f"__{_name}__")))
    setattr(Symbol, f"__r{_name}__", _computing(getattr(operator, f"__{_name}__"), True))
for _name in ("ne", "lt", "le", "gt", "ge", "neg", "abs", "invert"):
    setattr(Symbol, f"__{_name}__", _computing(getattr(operator, _name)))
for _function in (math.ceil, math.floor):
    setattr(Symbol, f"__{_function.__name__}__", _computing(_function))
for _conversion in (bool, int, float, str, repr, format, operator.index):
    setattr(Symbol, f"__{_conversion.__name__}__", _learning(_conversion))


def _is_plain(value: object) -> bool:
    """Whether `==` can tell it from any other value of its step."""
    if type(value) is tuple:
        return all(type(part) is int for part in value)
    return type(value) in (int, bool) or isinstance(value, np.dtype)


def _identity(value: Any) -> object:
    """Equal only for values that no code could tell apart."""
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        return (
            type(value),
            array.dtype,
            array.shape,
            array.tolist() if array.dtype == object else array.tobytes(),
        )
    if type(value) in (tuple, list):
        return type(value), *map(_identity, value)
    return value


def _snapshot(thing: Any) -> Any:
    """The code may go on to change a list."""
    return thing.copy() if type(thing) is list else thing


def _same(value: object) -> object:
    return value


def _called(
    function: Callable[..., Any], values: list[Any], slots: list[int], names: tuple[str, ...]
) -> Any:
    given, count = [values[slot] for slot in slots], len(slots) - len(names)
    return function(*given[:count], **dict(zip(names, given[count:], strict=True)))
