"""Access to Pillow, which is optional and is given only the format that the caller names."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from struct import error as StructError
from typing import Any

from csm.errors import invalid, unimplemented
from csm.forking import delaying_fork

# TensorFlow refuses any decoded image that is larger.
_MOST_BYTES = 1 << 29


def pillow(module: str = "Image") -> Any:
    try:
        with delaying_fork():
            return import_module(f"PIL.{module}")
    except ImportError:
        raise unimplemented("this op needs Pillow: run pip install 'csm[image]'") from None


def open_as(name: str, data: bytes) -> Any:
    """The file's header, read by one plugin. `Image.open` would apply its own size limit."""
    plugin, too_large = pillow(f"{name}ImagePlugin"), pillow().DecompressionBombError
    try:
        return getattr(plugin, f"{name}ImageFile")(BytesIO(data))
    except too_large:  # WebP's has a limit of its own, of about as many pixels as `check_size`
        raise invalid(f"the {name} image is too large") from None


def check_size(height: int, width: int, depth: int) -> None:
    if not 0 < height * width * depth < _MOST_BYTES:
        raise invalid(f"an image of {height} by {width} pixels is empty or too large")


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SyntaxError, ValueError, IndexError, EOFError, StructError) as cause:
        raise invalid(f"the {name} data is damaged or cut short: {cause}") from None
