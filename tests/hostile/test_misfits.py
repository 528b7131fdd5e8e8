"""Inputs and attributes that do not fit their op are the caller's error, and never INTERNAL."""

import numpy as np
import pytest

import csm
from tests.runtime.sketch import Compiled


def test_a_png_with_a_side_that_is_too_long():
    image = np.zeros((1_000_001, 1, 1), np.uint8)
    with pytest.raises(csm.Error, match=r"INVALID_ARGUMENT.*1000001 by 1"):
        Compiled(lambda g, x: g.EncodePng(x), [image])(image)


@pytest.mark.parametrize("dilation", [2, 7])
def test_a_gradient_that_does_not_fit_its_convolution(dilation):
    def build(g, image, gradient):
        window = {"strides": (1, 1, 1, 1), "dilations": (1, dilation, 1, 1), "padding": "VALID"}
        return g.Conv2DBackpropFilter(image, [2, 2, 3, 2], gradient, **window)

    inputs = np.ones((2, 7, 7, 3), np.float32), np.ones((2, 6, 6, 2), np.float32)
    with pytest.raises(csm.Error, match="INVALID_ARGUMENT"):
        Compiled(build, inputs)(*inputs)


def test_indices_that_are_not_integers():
    x = np.ones(3, np.float32)
    with pytest.raises(csm.Error, match="out_idx"):
        Compiled(lambda g, x: g.UniqueWithCounts(x, out_idx=csm.DType.string), [x])(x)
