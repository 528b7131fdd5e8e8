"""Access to the libraries of the extra `csm[image]`, and the checks that all formats share."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from struct import error as StructError
from typing import Any

from csm.errors import invalid, unimplemented
from csm.ops.traits import Extra
from csm.process.forking import delaying_fork

# TensorFlow refuses any decoded image that is larger.
_MOST_BYTES = 1 << 29


def library(module: str) -> Any:
    try:
        with delaying_fork():
            return import_module(module)
    except ImportError:
        raise unimplemented(Extra("image", module).advice) from None


def pillow() -> Any:
    library("PIL.ImageFile")  # which its decoders would import while a fork may be under way
    return library("PIL.Image")


def check_size(height: int, width: int, depth: int) -> None:
    if not 0 < height * width * depth < _MOST_BYTES:
        raise invalid(f"an image of {height} by {width} pixels is empty or too large")


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SyntaxError, ValueError, IndexError, EOFError, StructError) as cause:
        raise invalid(f"the {name} data is damaged or cut short: {cause}") from None
