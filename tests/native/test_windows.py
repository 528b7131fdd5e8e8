import numpy as np
import pytest

from tests.runtime.sketch import check, normal, sizes


def random_window(rng, rank=2, dilates=True):
    """The kernel's sizes, the image's, and the attributes."""
    kernel = [3] * rank if rng.random() < 0.4 else sizes(rng, rank, 5)
    is_dilated = dilates and rng.random() < 0.25
    strides = [1] * rank if is_dilated else sizes(rng, rank, 3)
    dilations = sizes(rng, rank, 3) if is_dilated else [1] * rank
    padding = str(rng.choice(["SAME", "VALID"]))
    spans = [(k - 1) * d * (padding == "VALID") for k, d in zip(kernel, dilations, strict=True)]
    image = np.add(spans, sizes(rng, rank, 16 if rank == 2 else 5)).tolist()
    attrs = {"strides": (1, *strides, 1), "padding": padding}
    return kernel, image, attrs | ({"dilations": (1, *dilations, 1)} if dilates else {})


@pytest.mark.parametrize("seed", range(80))
def test_convolution(rng, seed):
    rank = 3 if seed % 5 == 0 else 2
    kernel, image, attrs = random_window(rng, rank)
    groups = rng.choice([1, 1, 1, 2, 3]) if rank == 2 else 1
    channels, filters = rng.choice([1, 3, 8, 17, 50]), rng.integers(1, 70)
    x = normal(rng, rng.integers(1, 3), *image, groups * channels)
    w, bias = normal(rng, *kernel, channels, groups * filters), normal(rng, groups * filters)

    def build(g, x, given):
        convolve = g.Conv2D if rank == 2 else g.Conv3D
        y = convolve(x, given if seed % 3 == 0 else g.weight(w), **attrs)
        return g.Relu(g.BiasAdd(y, g.weight(bias)))

    check(build, x, w)


def test_a_deep_convolution_is_summed_in_chunks(rng):
    w = normal(rng, 2, 2, 500, 20)

    def build(g, x):
        return g.Conv2D(x, g.weight(w), strides=(1, 1, 1, 1), padding="SAME")

    assert check(build, normal(rng, 1, 5, 4, 500)) == ["Convolution"]


@pytest.mark.parametrize("seed", range(60))
def test_depthwise(rng, seed):
    kernel, image, attrs = random_window(rng)
    attrs["strides"] = (1, *[attrs["strides"][1]] * 2, 1)
    channels, multiplier = rng.choice([1, 5, 16, 48, 50]), rng.choice([1, 1, 2])
    w, scale = normal(rng, *kernel, channels, multiplier), normal(rng, channels * multiplier)

    def build(g, x):
        return g.Relu6(g.Mul(g.DepthwiseConv2dNative(x, g.weight(w), **attrs), scale))

    assert check(build, normal(rng, 2, *image, channels))[-1] == "Sliding"


@pytest.mark.parametrize("name", ["MaxPool", "AvgPool"])
@pytest.mark.parametrize("seed", range(20))
def test_pooling(rng, name, seed):
    kernel, image, attrs = random_window(rng, dilates=False)
    x = normal(rng, 2, *image, rng.integers(1, 40))
    x.flat[:: 50 if seed % 4 == 0 else x.size] = np.nan
    assert check(lambda g, x: getattr(g, name)(x, ksize=(1, *kernel, 1), **attrs), x) == ["Sliding"]


@pytest.mark.parametrize("seed", range(30))
def test_a_pad_becomes_the_window_s_own(rng, seed):
    kernel, image, attrs = random_window(rng)
    attrs["strides"] = (1, *[attrs["strides"][1]] * 2, 1)
    pads = [[0, 0], *rng.integers(0, 4, (2, 2)).tolist(), [0, 0]]
    w = normal(rng, *kernel, 16, 1 if seed % 2 else 9)

    def build(g, x):
        convolve = g.DepthwiseConv2dNative if seed % 2 else g.Conv2D
        return convolve(g.Pad(x, pads), g.weight(w), **attrs)

    assert len(check(build, normal(rng, 1, *image, 16))) == 1


@pytest.mark.parametrize("seed", range(12))
def test_max_pooling_takes_a_pad_s_zeros_as_its_own(rng, seed):
    kernel, image, attrs = random_window(rng, dilates=False)
    pads = [[0, 0], *[rng.integers(0, size, 2).tolist() for size in kernel], [0, 0]]
    x = normal(rng, 2, *image, 5) - 1
    x[0, :3, :4] = np.nan
    kernels = check(lambda g, x: g.MaxPool(g.Pad(x, pads), ksize=(1, *kernel, 1), **attrs), x)
    assert kernels == ["Sliding"] or attrs["padding"] == "SAME"


def test_channels_first(rng):
    w, bias = normal(rng, 3, 2, 5, 7), normal(rng, 7)
    first = {"data_format": "NCHW"}

    def build(g, x):
        y = g.Conv2D(x, g.weight(w), strides=(1, 1, 2, 1), padding="SAME", **first)
        y = g.BiasAdd(y, g.weight(bias), **first)
        return g.MaxPool(y, ksize=(1, 1, 2, 2), strides=(1, 1, 1, 2), padding="SAME", **first)

    check(build, normal(rng, 2, 5, 9, 8))


def test_batch_norm_joins_the_convolution(rng):
    w, statistics = normal(rng, 3, 3, 4, 10), np.abs(normal(rng, 4, 10))

    def build(g, x):
        y = g.Conv2D(x, g.weight(w), strides=(1, 1, 1, 1), padding="SAME")
        return g.FusedBatchNormV3(y, *map(g.weight, statistics), is_training=False)[:5]

    assert check(build, normal(rng, 1, 6, 6, 4)) == ["Convolution"]


def test_batch_norm_takes_a_large_mean_off_before_it_scales():
    statistics = np.float32([[1, 1], [0.25, 0.25], [1.7e9, 1.7e9], [9e4, 9e4]])

    def build(g, x):
        y = g.Conv2D(x, np.eye(2, dtype="f")[None, None], strides=(1, 1, 1, 1), padding="SAME")
        return g.FusedBatchNormV3(y, *map(g.weight, statistics), is_training=False)[0]

    assert check(build, np.float32([[[[1.7e9, 1.7e9 + 128]]]]), tolerance=0) == ["Product"]


@pytest.mark.parametrize("seed", range(40))
def test_convolution_gradients(rng, seed):
    rank = 3 if seed % 8 == 0 else 2
    kernel, image, attrs = random_window(rng, rank, dilates=False)
    x = normal(rng, 3, *image, rng.integers(1, 20))
    w = normal(rng, *kernel, x.shape[-1], rng.integers(1, 20))

    def build(g, x):
        if rank == 3:
            return g.Conv3DBackpropInputV2(
                g.Shape(x), g.weight(w), g.Conv3D(x, w, **attrs), **attrs
            )
        y = g.Conv2D(x, w, **attrs)
        return [
            g.Conv2DBackpropInput(g.Shape(x), g.weight(w), y, **attrs),
            g.Conv2DBackpropFilter(x, w.shape, y, **attrs),
        ]

    check(build, x)


@pytest.mark.parametrize("size", [(6, 8), (7, 9)])
def test_max_pool_gradient_goes_to_the_first_of_equals(rng, size):
    attrs = {"ksize": (1, 2, 2, 1), "strides": (1, 2, 2, 1), "padding": "VALID"}

    def build(g, x, gradient):
        return g.MaxPoolGrad(x, g.MaxPool(x, **attrs), gradient, **attrs)

    check(build, normal(rng, 2, *size, 5).round(), normal(rng, 2, 3, 4, 5))


@pytest.mark.parametrize("seed", range(24))
def test_dilation_is_recovered_from_space_to_batch(rng, seed):
    count, is_depthwise = 1 + seed % 2, seed % 3 == 0
    block, image, kernel = (np.array(sizes(rng, count, n)) for n in (3, 9, 3))
    before = rng.integers(0, 4, count)
    after = (kernel + 2) * block + -(image + before) % block
    pads, crops = np.stack([before, after], 1), rng.integers(0, 2, (count, 2))
    w = normal(rng, *[1] * (2 - count), *kernel, 16, 1 if is_depthwise else 5)

    def build(g, x):
        spaced = g.SpaceToBatchND(x, block, pads)
        convolve = g.DepthwiseConv2dNative if is_depthwise else g.Conv2D
        y = g.ExpandDims(spaced, 1) if count == 1 else spaced
        y = convolve(y, g.weight(w), strides=(1, 1, 1, 1), padding="VALID")
        y = g.Squeeze(y, squeeze_dims=(1,)) if count == 1 else y
        return g.BatchToSpaceND(g.Neg(y) if seed > 17 else y, block, crops)

    kernels = check(build, normal(rng, 2, *image, 16))
    assert len(kernels) == 1 or seed > 17


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize("factor", [1.0, 0.1])
def test_batch_norm_in_training(rng, data_format, factor):
    def build(g, x, *vectors):
        attrs = {"data_format": data_format, "exponential_avg_factor": factor}
        return g.FusedBatchNormV3(x, *vectors, **attrs)[:5]

    check(build, normal(rng, 2, 5, 3, 5), *normal(rng, 4, 5))


@pytest.mark.parametrize("convention", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resizing(rng, convention):
    for x in (normal(rng, 2, 5, 9, 3), rng.integers(0, 256, (1, 4, 4, 2), np.uint8)):
        check(lambda g, x: g.ResizeNearestNeighbor(x, [11, 4], **convention), x)
        check(lambda g, x: g.ResizeNearestNeighbor(x, [3, 7], **convention), x)


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_mirroring(rng, mode):
    pads = [[0, 0], [2, 1], [0, 3]]
    check(lambda g, x: g.MirrorPad(x, pads, mode=mode), normal(rng, 2, 3, 4))


@pytest.mark.parametrize("seed", range(24))
def test_layers_run_band_by_band(rng, seed):
    channels = [16, 24, 21][seed % 3]
    first, expand, project = (
        normal(rng, *s) / 4 for s in [(3, 3, 3, 8), (1, 1, 8, channels), (1, 1, channels, 8)]
    )
    windows = [random_window(rng) for _ in range(2)]
    filters = [normal(rng, *kernel, channels, 1) / 3 for kernel, _, _ in windows]
    plain = {"strides": (1, 1, 1, 1), "padding": "SAME"}

    def build(g, x):
        stem = g.Conv2D(x, g.weight(first), **plain)
        y = g.Relu6(g.Conv2D(stem, g.weight(expand), **plain))
        if seed % 4 == 0:
            y = g.DepthwiseConv2dNative(y, g.weight(filters[0]), **plain)
            return g.AddV2(stem, g.Conv2D(y, g.weight(project), **plain))
        for own, (_, _, attrs) in zip(filters, windows, strict=True):
            y = g.Pad(y, [[0, 0], [seed % 7, seed % 5], [0, 0], [0, 0]])
            strides = {"strides": (1, *[min(attrs["strides"][1], 2)] * 2, 1)}
            y = g.Relu(g.DepthwiseConv2dNative(y, g.weight(own), **attrs | strides))
        return g.Conv2D(y, g.weight(project), **plain)

    assert "Bands" in check(build, normal(rng, 1 + seed % 2, 110, 90, 3))


def test_an_image_that_is_also_added_back_is_kept_whole(rng):
    expand, own = normal(rng, 1, 1, 8, 16), normal(rng, 3, 3, 16, 1)
    plain = {"strides": (1, 1, 1, 1), "padding": "SAME"}

    def build(g, x):
        y = g.Conv2D(x, g.weight(expand), **plain)
        return g.AddV2(y, g.DepthwiseConv2dNative(y, g.weight(own), **plain))

    assert check(build, normal(rng, 1, 80, 80, 8)) == ["Product", "Sliding"]
