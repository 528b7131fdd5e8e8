import numpy as np
import pytest

from tests.oracle.samples import random_shape, sample


def uniform(rng, *shape, low=0.0, high=1.0):
    return np.float32(rng.uniform(low, high, shape))


def test_color(ops, rng):
    for shape in ((2, 5, 4, 3), (5, 4, 3), (0, 2, 3), (3,), (2, 2, 4)):
        for images in (uniform(rng, *shape), np.float32(rng.integers(-1, 3, shape))):
            ops.RGBToHSV(images=images)
            ops.HSVToRGB(images=images)
            for amount in np.float32([-0.7, 0, 0.3, 1.9]):
                ops.AdjustHue(images=images, delta=amount)
                ops.AdjustSaturation(images=images, scale=amount)
                ops.AdjustContrastv2(images=images, contrast_factor=amount)
    for dtype in (np.float16, np.float64):
        ops.HSVToRGB(images=ops.RGBToHSV(images=uniform(rng, 9, 3).astype(dtype)))


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop_and_resize(ops, rng, method):
    for trial in range(12):
        image = sample(rng, random_shape(rng, 4, 1, 6), (np.float32, np.uint8)[trial % 2])
        count, size = trial % 5, np.int32(random_shape(rng, 2, 1, 5))
        boxes = {
            "boxes": uniform(rng, count, 4, low=-0.2, high=1.2).round(1 + trial % 3),
            "box_ind": np.int32(rng.integers(0, len(image), count)),
        }
        crops = ops.CropAndResize(
            image=image, crop_size=size, method=method, extrapolation_value=2.5, **boxes
        )
        grads = sample(rng, crops.shape)
        ops.CropAndResizeGradBoxes(grads=grads, image=image, **boxes)
        ops.CropAndResizeGradImage(
            grads=grads, image_size=np.int32(image.shape), T=np.float32, method=method, **boxes
        )
    for corner, owner, side in ((np.nan, 0, 2), (0, 9, 2), (0, 0, 0)):
        ops.CropAndResize(
            image=image,
            boxes=np.float32([[corner, 0, 1, 1]]),
            box_ind=np.int32([owner]),
            crop_size=np.int32([side, 2]),
        )


def test_suppression(ops, rng):
    for trial in range(24):
        count = rng.integers(0, 40)
        given = {
            "scores": uniform(rng, count).round(1 + trial % 3),
            "max_output_size": np.int32(rng.integers(-1, 30)),
        }
        boxes, limit = uniform(rng, count, 4).round(1), np.float32(rng.choice([0, 0.2, 0.5, 1, 2]))
        ops.NonMaxSuppression(boxes=boxes, iou_threshold=float(limit), **given)
        ops.NonMaxSuppressionV2(boxes=boxes, iou_threshold=limit, **given)
        given["score_threshold"] = np.float32(rng.choice([-np.inf, 0, 0.3]))
        overlaps = uniform(rng, count, count)
        ops.NonMaxSuppressionWithOverlaps(overlaps=overlaps, overlap_threshold=limit, **given)
        given |= {"boxes": boxes, "iou_threshold": limit}
        ops.NonMaxSuppressionV3(**given)
        ops.NonMaxSuppressionV4(pad_to_max_output_size=trial % 2 == 0, **given)
        for sigma in np.float32([0, 0.4, -1]):
            padded = trial % 2 == 0
            ops.NonMaxSuppressionV5(soft_nms_sigma=sigma, pad_to_max_output_size=padded, **given)


def test_combined_suppression(ops, rng):
    for trial in range(16):
        count = rng.integers(0, 20)
        ops.CombinedNonMaxSuppression(
            boxes=uniform(rng, 2, count, rng.choice([1, 3, 3, 2]), 4, low=-0.2, high=1.2),
            scores=uniform(rng, 2, count, 3),
            max_output_size_per_class=np.int32(rng.integers(0, 7)),
            max_total_size=np.int32(rng.integers(1, 20)),
            iou_threshold=np.float32(0.3),
            score_threshold=np.float32(0.4),
            pad_per_class=trial % 2 == 0,
            clip_boxes=trial % 4 < 2,
        )


@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("fill_mode", ["CONSTANT", "NEAREST", "REFLECT", "WRAP"])
def test_projective_transform(ops, rng, interpolation, fill_mode):
    for trial, dtype in enumerate((np.float32, np.uint8, np.float64, np.int32) * 2):
        images = sample(rng, (2, *random_shape(rng, 3, 1, 6)), dtype)
        transforms = sample(rng, (1 + trial % 2, 8)) * np.float32([1, 1, 5, 1, 1, 5, 0.1, 0.1])
        given = {
            "images": images,
            "transforms": transforms if trial < 5 else (transforms * 4).round() / 4,
            "output_shape": np.int32(random_shape(rng, 2, 1, 9)),
            "interpolation": interpolation,
            "fill_mode": fill_mode,
        }
        ops.ImageProjectiveTransformV2(**given)
        ops.ImageProjectiveTransformV3(fill_value=np.float32(2.5), **given)


@pytest.mark.parametrize("name", ["ExtractGlimpse", "ExtractGlimpseV2"])
def test_glimpses(ops, rng, name):
    extract = getattr(ops, name)
    images, size = sample(rng, (9, 8, 7, 2)), np.int32([3, 4])
    for centered, normalized in np.ndindex(2, 2):
        extract(
            input=images,
            size=size,
            offsets=sample(rng, (9, 2)) * (1 if normalized else 4),
            centered=bool(centered),
            normalized=bool(normalized),
            uniform_noise=False,
            noise="zero",
        )
    extract(input=images, size=size, offsets=np.zeros((9, 2), np.float32))
    extract(input=images, size=size, offsets=np.zeros((9, 2), np.float32), noise="zero")


def test_drawing(ops, rng):
    for channels in (1, 2, 3, 4):
        images, boxes = (
            sample(rng, (2, 9, 11, channels)),
            uniform(rng, 2, 30, 4, low=-0.4, high=1.4),
        )
        ops.DrawBoundingBoxes(images=images, boxes=boxes)
        for colors in ((3, 4), (0, 4), (2, 1)):
            ops.DrawBoundingBoxesV2(images=images, boxes=boxes, colors=sample(rng, colors))


def test_random_crops(ops, rng):
    for trial in range(1, 40):
        corners = np.sort(uniform(rng, 1, trial % 4, 2, 2), 2).reshape(1, -1, 4)
        given = {
            "image_size": np.int32([*rng.integers(1, 300, 2), 3]),
            "bounding_boxes": corners,
            "area_range": [0.05, float(rng.choice([0.2, 1]))],
            "use_image_if_no_bounding_boxes": trial % 8 == 0,
        }
        ops.SampleDistortedBoundingBox(seed=trial, seed2=1, **given)
        given["min_object_covered"] = np.float32(rng.choice([0, 0.5, 1]))
        ops.SampleDistortedBoundingBoxV2(seed=trial, **given)
        ops.StatelessSampleDistortedBoundingBox(seed=np.int32([trial, 7]), **given)
