"""Find what implements a name of the headers.

A type is a subclass of `Handle`. A function takes its declaration's `inputs`, returns its result
or output (several as a tuple), and raises where C would set the status. One that only deletes needs
no implementation.
"""

from functools import cache
from importlib import import_module
from typing import Any

from csm.c_api.binding.handles import Handle
from csm.errors import Code, Error, from_exception

# Those that most hosts need come first, since each is imported only when the search reaches it.
_MODULES = (
    "binding.handles",
    "binding.ops",
    "functions.calls",
    "functions.settings",
    "functions.graphs",
    "functions.sessions",
    "functions.saved_models",
    "functions.plain",
    "functions.shapes",
    "functions.importing",
    "functions.attributes",
    "functions.eager",
    "functions.drafts",
    "functions.extras",
    "functions.library",
    "functions.extracting",
    "functions.definitions",
    "functions.constants",
    "functions.editing",
    "functions.named_sessions",
)


@cache
def find(name: str) -> Any:
    for module in _MODULES:
        if found := getattr(import_module(f"csm.c_api.{module}"), name, None):
            return found
    raise Error(Code.UNIMPLEMENTED, f"csm has no {name}")


def failure(cause: BaseException, subject: object = None) -> Error:
    """What an exception means to the caller. `subject` is for a call that has no status."""
    if not isinstance(cause, Exception):
        return Error(Code.CANCELLED, f"the call was interrupted by {type(cause).__name__}")
    error = from_exception(cause)
    if error.code is Code.PERMISSION_DENIED:
        message = error.message.replace("in allow_read ", "in CSM_ALLOW_READ ")
        error = Error(error.code, message.replace("in allow_write ", "in CSM_ALLOW_WRITE "))
    if isinstance(subject, Handle):
        subject.note_failure(error)
    return error
