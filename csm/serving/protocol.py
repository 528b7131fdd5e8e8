"""What both APIs share: their messages, and how a failure is worded to a client."""

import logging
from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

from csm.errors import Code, Error, from_exception, invalid
from csm.proto.messages import Message
from csm.proto.pool import message_class

DEFAULT_SIGNATURE = "serving_default"
log = logging.getLogger("csm.serving")
# gRPC sends a message as a header, in up to 12 bytes a character, and clients take 8 kB of those.
_LONGEST_MESSAGE = 600
_LONGEST_QUOTE = 80


@cache
def kind(name: str) -> Any:
    """The class of a message of protos/serving.proto or serving_config.proto."""
    return message_class(f"serving.{name}")


def parse(name: str, data: bytes) -> Message:
    try:
        return kind(name).FromString(data)
    except DecodeError:
        raise invalid(f"the bytes are not a {name}") from None


def quoted(text: str) -> str:
    """A request's own text, for a message."""
    return repr(text[:_LONGEST_QUOTE]) + "..." * (len(text) > _LONGEST_QUOTE)


def for_client(cause: Exception) -> Error:
    """A model's message may repeat a request's text, so it is cut short, and controls escaped."""
    error = from_exception(cause)
    if error.code is Code.INTERNAL:
        log.error("%s", error, exc_info=cause)
    # Its frames hold the request, and the future that holds it, until the next collection.
    cause.__traceback__ = cause.__context__ = cause.__cause__ = None
    start = error.message[: _LONGEST_MESSAGE + 1]
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in start)
    return Error(error.code, text[:_LONGEST_MESSAGE] + "..." * (len(text) > _LONGEST_MESSAGE))
