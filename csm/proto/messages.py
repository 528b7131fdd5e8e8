"""The message classes of `protos/`, by name: `messages.GraphDef`. The first imports protobuf."""

from typing import Any, TypeAlias

from csm.process.forking import delaying_fork
from csm.proto.schema import MESSAGES

# One of protobuf's messages or, where it is only read, one of `views`. Both get their fields at
# run time, so a type checker knows nothing of them.
Message: TypeAlias = Any


def __getattr__(name: str) -> Any:
    if f".tensorflow.{name}" not in MESSAGES:
        raise AttributeError(name)
    with delaying_fork():
        from csm.proto.pool import message_class

    return globals().setdefault(name, message_class(name))
