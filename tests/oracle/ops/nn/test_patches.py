import numpy as np
import pytest

from tests.oracle.samples import sample
from tests.oracle.windows import per_axis, random_sliding


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.uint8])
def test_patches(ops, rng, dtype):
    for _ in range(12):
        x = sample(rng, (rng.integers(3), *rng.integers(5, 9, 2), 2), dtype)
        attrs = random_sliding(rng, 2) | {"rates": per_axis(rng, 2, 2)}
        ops.ExtractImagePatches(images=x, ksizes=per_axis(rng, 2, 3), **attrs)
        volume = sample(rng, (2, *rng.integers(3, 6, 3), 2), dtype)
        ops.ExtractVolumePatches(input=volume, ksizes=per_axis(rng, 3, 3), **random_sliding(rng, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_dilation(ops, rng, dtype):
    for _ in range(12):
        given = random_sliding(rng, 2) | {"rates": per_axis(rng, 2, 2)}
        given["input"] = sample(rng, (2, *rng.integers(5, 9, 2), 2), dtype)
        given["filter"] = sample(rng, (*rng.integers(1, 4, 2), 2), dtype)
        gradient = sample(rng, ops.Dilation2D(**given).shape, dtype)
        ops.Dilation2DBackpropInput(out_backprop=gradient, **given)
        ops.Dilation2DBackpropFilter(out_backprop=gradient, **given)


@pytest.mark.parametrize(
    ("source", "target"),
    [("NHWC", "NCHW"), ("NHWC", "WHCN"), ("NDHWC", "NCWDH"), ("NHWC", "NHWW"), ("NHW", "WHN")],
)
def test_data_formats(ops, rng, source, target):
    formats = {"src_format": source, "dst_format": target}
    ops.DataFormatDimMap(x=np.arange(-4, 4, dtype=np.int32), **formats)
    ops.DataFormatDimMap(x=np.int64(-1), **formats)
    for shape in ((2,), (3,), (4,), (5,), (2, 2), (4, 2), (5, 2), (4, 3), ()):
        ops.DataFormatVecPermute(x=sample(rng, shape, np.int32), **formats)
