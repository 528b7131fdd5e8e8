"""The passes over layers of images."""

import pytest

from csm.runtime.ir.instructions import (
    BatchToSpace,
    Convolution,
    Depthwise,
    Pooling,
    SpaceToBatch,
)
from csm.runtime.passes import bands, dilation, padding, pointwise, rearrangements
from tests.runtime.passes.lists import kinds, text


def spaced(draft, x):
    output = draft.buffer(x.dtype, (4, 6, 6, 3))
    return draft.add(SpaceToBatch("", [x], [output], (2, 2), (2, 2)))


def unspaced(draft, x, block=(2, 2)):
    output = draft.buffer(x.dtype, (1, x.dims[1] * block[0], x.dims[2] * block[1], x.dims[3]))
    return draft.add(BatchToSpace("", [x], [output], (0, 0), block))


def test_recover_dilation(draft):
    x = draft.given(1, 8, 8, 3)
    y = unspaced(draft, draft.window(Convolution, spaced(draft, x), 3))
    *_, layer = draft.after(dilation, y)
    assert (layer.inputs[0], layer.outputs) == (x, [y])
    assert layer.window == ((3, 3), (1, 1), (2, 2), (2, 2), (8, 8))


@pytest.mark.parametrize(("window", "block"), [({"before": 1}, (2, 2)), ({}, (4, 1))])
def test_only_a_plain_convolution_between_equal_blocks_is_dilated(draft, window, block):
    inner = draft.window(Convolution, spaced(draft, draft.given(1, 8, 8, 3)), 3, **window)
    y = unspaced(draft, inner, block)
    assert kinds(draft.after(dilation, y)) == "SpaceToBatch Convolution BatchToSpace"


@pytest.mark.parametrize(("filling", "folds"), [(0, True), (1, False)])
def test_fold_padding(draft, filling, folds):
    x = draft.given(1, 4, 4, 3)
    padded = draft.pad(x, (0, 1, 2, 0), (1, 7, 7, 3), draft.scalar(filling))
    _, layer = draft.after(padding, draft.window(Depthwise, padded, 3, before=1))
    assert (layer.inputs[0], layer.window.before) == ((x, (2, 3)) if folds else (padded, (1, 1)))


@pytest.mark.parametrize(
    ("function", "before", "folds"),
    [("largest", 0, True), ("largest", 1, False), ("average", 0, False)],
)
def test_a_pooling_takes_only_zeros_that_it_can_tell_from_its_own_padding(
    draft, function, before, folds
):
    x = draft.given(1, 4, 4, 3)
    y = draft.window(Pooling, draft.pad(x, (0, 1, 1, 0), (1, 6, 6, 3)), 3, function, before=before)
    _, layer = draft.after(padding, y)
    assert (layer.inputs[0] is x, layer.pads_with_zeros) == (folds, folds)


@pytest.mark.parametrize(("stride", "kind"), [(1, "MatMul"), (2, "Convolution")])
def test_multiply_pointwise(draft, stride, kind):
    y = draft.window(Convolution, draft.given(2, 4, 4, 3), 1, stride=stride, filters=5)
    assert kinds(draft.after(pointwise, y)) == kind


def test_expand_rearrangements(draft):
    y = draft.pad(draft.given(2, 3), (0, 1), (2, 6))
    assert text(draft.after(rearrangements, y)) == [
        "t0<strides [6, 1]>: float32[2, 1] = Map(0.0, function=copy)",
        "t0+4<strides [6, 1]>: float32[2, 2] = Map(0.0, function=copy)",
        "t0+1<strides [6, 1]>: float32[2, 3] = Map(a0, function=copy)",
    ]


@pytest.mark.parametrize(
    ("size", "is_kept", "expected"),
    [
        (80, False, "Bands"),
        (80, True, "Convolution Depthwise"),
        (20, False, "Convolution Depthwise"),
    ],
)
def test_fuse_bands(draft, size, is_kept, expected):
    wide = draft.window(Convolution, draft.given(1, size, size, 3), 3, filters=16)
    y = draft.window(Depthwise, wide, 3)
    assert kinds(draft.after(bands, y, *[wide] * is_kept)) == expected
