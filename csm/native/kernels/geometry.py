"""How a window moves over an image."""

from typing import NamedTuple


class Geometry(NamedTuple):
    """Each field has one entry per spatial axis. `before` is the padding ahead of the image."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: tuple[int, ...]
    output: tuple[int, ...]

    def always_meets(self, extents: tuple[int, ...]) -> bool:
        """Whether every window, undilated, has a pixel of an image with these spatial sizes."""
        return all(
            before < size and (output - 1) * stride - before < extent
            for extent, size, stride, _, before, output in zip(extents, *self, strict=True)
        )

    def stays_inside(self, extents: tuple[int, ...]) -> bool:
        """Whether no window reaches past such an image."""
        return all(
            before <= 0 and (output - 1) * stride - before + (size - 1) * dilation < extent
            for extent, size, stride, dilation, before, output in zip(extents, *self, strict=True)
        )
