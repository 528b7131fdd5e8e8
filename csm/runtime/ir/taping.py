"""What planning code does differently while it is on a `Tape`, when sizes are symbols.

Python code takes a symbol for its value, and need not know. Compiled code cannot, so it is called
through these. Otherwise it would fix the symbol's value, and the tape would serve no other size.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from csm.runtime.ir.tape import Tape

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
current_tape: ContextVar[Tape | None] = ContextVar("current_tape", default=None)


def is_symbolic(thing: object) -> bool:
    """Whether it is a symbol, or a tuple or list with one somewhere in it."""
    tape = current_tape.get()
    return tape is not None and tape.mentions_symbol(thing)


def computed(function: Callable[..., Result], /, *arguments: object) -> Result:
    """For a pure function that gives numbers or arrays."""
    tape = current_tape.get()
    if tape is None or not tape.mentions_symbol(arguments):
        return function(*arguments)
    return tape.compute(function, *arguments)  # type: ignore[no-any-return]


def made(
    constructor: Callable[Arguments, Result], /, *given: Arguments.args, **named: Arguments.kwargs
) -> Result:
    """For a part of a plan, of which each replay makes its own."""
    tape = current_tape.get()
    return tape.make(constructor, given, named) if tape else constructor(*given, **named)
