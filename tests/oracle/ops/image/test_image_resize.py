import numpy as np
import pytest

from tests.oracle.samples import FLOATS, random_shape, sample

CONVENTIONS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
FILTERS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic"]


def images_and_size(rng, dtype=np.float32):
    shape = (rng.integers(1, 3), *random_shape(rng, 2, 1, 14), rng.integers(1, 5))
    return sample(rng, shape, dtype), np.int32(random_shape(rng, 2, 1, 14))


@pytest.mark.parametrize("name", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"])
@pytest.mark.parametrize("convention", CONVENTIONS, ids=str)
def test_resize(ops, rng, name, convention):
    for dtype in (*FLOATS, np.uint8, np.int32) * 3:
        images, size = images_and_size(rng, dtype)
        getattr(ops, name)(images=images, size=size, **convention)


def test_bilinear_is_exact(ops, rng):
    for convention in CONVENTIONS:
        images, size = images_and_size(rng)
        exactly = np.testing.assert_array_equal
        ops.ResizeBilinear(images=images, size=size, compare=exactly, **convention)


def test_area(ops, rng):
    for dtype in (np.float32, np.uint8) * 10:
        images, size = images_and_size(rng, dtype)
        ops.ResizeArea(images=images, size=size, align_corners=bool(rng.integers(2)))


@pytest.mark.parametrize("name", ["Bilinear", "NearestNeighbor", "Bicubic", "Area"])
def test_edges(ops, rng, name):
    resize = getattr(ops, "Resize" + name)
    for shape in [(0, 2, 2, 3), (1, 0, 2, 3), (1, 2, 2, 0), (2, 2, 3)]:
        resize(images=sample(rng, shape), size=np.int32([3, 3]))
    holed = sample(rng, (1, 6, 7, 3))
    holed[0, 2, 2] = np.nan
    for size in ([6, 7], [12, 14], [3, 3]):
        resize(images=holed, size=np.int32(size))
    for size in [[0, 2], [-1, 2], [2], [[2, 2]]]:
        resize(images=sample(rng, (1, 2, 2, 3)), size=np.int32(size))


@pytest.mark.parametrize("convention", CONVENTIONS, ids=str)
def test_gradients(ops, rng, convention):
    for dtype in (np.float32,) * 6 + (np.float16,):
        images, size = images_and_size(rng, dtype)
        grads = sample(rng, (len(images), *size, images.shape[3]))
        ops.ResizeBilinearGrad(grads=grads, original_image=images, **convention)
        ops.ResizeBicubicGrad(grads=grads, original_image=np.float32(images), **convention)
        ops.ResizeNearestNeighborGrad(grads=grads, size=np.int32(images.shape[1:3]), **convention)


@pytest.mark.parametrize("kernel_type", [*FILTERS, "mitchellcubic", "unheard of"])
def test_scale_and_translate(ops, rng, kernel_type):
    for trial in range(8):
        images, size = images_and_size(rng)
        arguments = {
            "scale": np.float32(size / images.shape[1:3]),
            "translation": sample(rng, 2) * (trial // 4),
            "kernel_type": kernel_type,
            "antialias": trial % 2 == 0,
        }
        ops.ScaleAndTranslate(images=images, size=size, **arguments)
        grads = sample(rng, (len(images), *size, images.shape[3]))
        ops.ScaleAndTranslateGrad(grads=grads, original_image=images, **arguments)
