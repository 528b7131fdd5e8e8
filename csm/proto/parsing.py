"""Turn bytes, text and other libraries' messages into csm's messages."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from csm.errors import data_loss, invalid
from csm.process.forking import delaying_fork
from csm.proto.messages import Message


def parse_binary(kind: Any, data: bytes, source: object) -> Message:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise data_loss(f"{source} is damaged, or is not a binary {kind.__name__}") from None


def parse_text(
    kind: Any,
    data: bytes,
    source: object,
    *,
    strict: bool = False,
    poll: Callable[[], object] = lambda: None,
) -> Message:
    """Fields that the schema does not know are dropped, or if `strict`, refused.

    `poll` is called at each line, and may raise.
    """
    with delaying_fork():
        from google.protobuf import text_format

    pool = kind.DESCRIPTOR.file.pool
    try:
        lines = (line for line in data.decode("utf-8-sig").split("\n") if not poll())
        return text_format.ParseLines(  # type: ignore[attr-defined]
            lines, kind(), descriptor_pool=pool, allow_unknown_field=not strict
        )
    except (text_format.ParseError, UnicodeDecodeError, RecursionError) as cause:
        raise data_loss(f"{source} is not a {kind.__name__} in text form: {cause}") from None


def copy_of(kind: Any, argument: Any, name: str) -> Message:
    """A caller's proto argument, given as bytes or as any message, TensorFlow's included."""
    data = argument.SerializeToString() if hasattr(argument, "SerializeToString") else argument
    try:
        return kind.FromString(data)
    except (DecodeError, TypeError):
        raise invalid(f"{name} is neither a {kind.__name__} nor the bytes of one") from None
