"""How a window moves over an image."""

from typing import NamedTuple


class Geometry(NamedTuple):
    """Each field has one entry per spatial axis. `before` is the padding ahead of the image."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: tuple[int, ...]
    output: tuple[int, ...]
