"""Plans for new sizes, by replaying tapes of the planner. A replay takes a fraction of the time."""

from collections.abc import Callable
from weakref import ref

from csm.runtime.execution.executor import Plan
from csm.runtime.ir.replay import Replay
from csm.runtime.ir.tape import Tape
from csm.runtime.ir.taping import current_tape

# Taping costs about as much as this many plannings.
_PRICE = 3
_MOST_TAPES = 8


class Resizer:
    """Sizes are nested tuples, lists and arrays. The `first` that was planned for gives hints."""

    def __init__(self, first: object) -> None:
        self._first, self._tapes, self._misses_to_wait = first, 0, 0
        self._replays: list[Replay] = []

    def replayed(self, given: object) -> Plan | None:
        for place, replay in enumerate(self._replays):
            try:
                plan: Plan | None = replay(given)
            except Exception:  # the planner will say what is wrong, or have a way round it
                continue
            if plan and plan.bindings.still_suit_weights():
                self._replays.insert(0, self._replays.pop(place))
                return plan
        return None

    def taped(self, given: object, planning: Callable[..., Plan]) -> Plan | None:
        """Each tape waits for more misses, so that odd sizes and useless tapes cost little."""
        if self._misses_to_wait:
            self._misses_to_wait -= 1
            return None
        self._tapes += 1
        self._misses_to_wait = _PRICE * self._tapes
        tape = Tape(given, self._first)
        untaped = current_tape.set(tape)
        try:
            plan, replay = tape.finish(planning(*tape.given))
        except Exception:  # it met something that takes no symbol, or that would fail anyway
            return None
        finally:
            current_tape.reset(untaped)
        is_spoiled, link = tape.is_spoiled, ref(tape)
        del tape
        if is_spoiled or link():  # a symbol that lives on, as in a segment, would not be replayed
            return None
        self._replays = [replay, *self._replays[: _MOST_TAPES - 1]]
        return plan  # type: ignore[no-any-return]
