"""When a 3x3 convolution is worth Winograd's method, and the copy of its filter that this takes."""

from functools import partial

from csm.dtypes import Array, DType
from csm.native.core.kernel import Pool
from csm.native.kernels.geometry import Geometry
from csm.native.kernels.winograd import Winograd, transform_filter
from csm.runtime.builder import Builder
from csm.runtime.parameters import contiguous
from csm.runtime.values import Value

# The transforms cost too much for fewer channels.
_FEWEST_CHANNELS = 32
# With fewer tiles, the time goes into fetching the larger filter.
_FEWEST_TILES = 32


def _transform(pool: Pool, filters: Array) -> Array:
    return transform_filter(contiguous(filters), pool)


def convolve_in_tiles(
    builder: Builder, image: Value, filters: Value, geometry: Geometry
) -> Value | None:
    settings, (channels, count) = builder.settings, filters.dims[-2:]
    if geometry[:3] != ((3, 3), (1, 1), (1, 1)) or not (
        filters.is_invariant and settings.packs_weights
    ):
        return None
    batch, (height, width) = image.dims[0], geometry.output
    tiles = batch * -(-height // 2) * -(-width // 2)
    is_wasteful = 4 * tiles > 1.5 * batch * height * width
    if min(channels, count) < _FEWEST_CHANNELS or tiles < _FEWEST_TILES or is_wasteful:
        return None
    transformed = Value(
        DType.float32, None, filters.as_parameter().derive(_transform, settings.pool)
    )
    create = partial(
        Winograd, image_shape=image.dims, window=geometry, filters=count, threads=settings.threads
    )
    inputs = [builder.dense(image), transformed, builder.dense(filters)]
    return builder.finishing(create, inputs, (batch, height, width, count))
