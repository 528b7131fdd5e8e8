"""Projective transforms of images: rotations, shears, zooms and shifts."""

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid, listing
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.image._warp import FILL_MODES, warp
from csm.ops.numeric import REAL
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.registry import op

_FLOAT = np.dtype(np.float32)
_INPUTS = "images: dtype, transforms: float32, output_shape: int32"


def _warped_shape(images: Fact, _: Fact, size: Fact, *__: Fact) -> Shape:
    batch, _, _, channels = sizes_of(images, "images", None, None, None, None)
    sizes_of(size, "output_shape", 2)
    return batch, *((None, None) if size.value is None else size.value.tolist()), channels


@op(
    f"ImageProjectiveTransformV2({_INPUTS}) -> transformed_images: dtype",
    shape=_warped_shape,
    dtypes={"dtype": REAL},
)
@op(
    f"ImageProjectiveTransformV3({_INPUTS}, fill_value: float32) -> transformed_images: dtype",
    shape=_warped_shape,
    dtypes={"dtype": REAL},
)
def projective_transform(
    images: Array,
    transforms: Array,
    size: Array,
    fill_value: Array | None = None,
    *,
    interpolation: str,
    fill_mode: str = "CONSTANT",
    context: Context,
) -> Array:
    batch, _, _, channels = sizes_of(images, "images", None, None, None, None)
    if sizes_of(transforms, "transforms", None, 8)[0] not in (1, batch):
        raise invalid(f"{batch} images need 1 transform or {batch}, not {len(transforms)}")
    sizes_of(size, "output_shape", 2)
    if size.min() <= 0:
        raise invalid(f"output_shape must be positive, not {size.tolist()}")
    if interpolation not in ("NEAREST", "BILINEAR"):
        raise invalid(f"interpolation must be 'NEAREST' or 'BILINEAR', not {interpolation!r}")
    if fill_mode not in FILL_MODES:
        raise invalid(f"fill_mode must be one of {listing(FILL_MODES)}, not {fill_mode!r}")
    number = 0.0 if fill_value is None else scalar_of(fill_value, "fill_value")
    fill, transforms = np.array(number).astype(images.dtype), np.ascontiguousarray(transforms)
    context.reserve((max(batch, 1), *size.tolist(), max(channels, 1)), _FLOAT)
    is_bilinear = interpolation == "BILINEAR"
    return warp(context, images, transforms, size.tolist(), fill, fill_mode, is_bilinear)
