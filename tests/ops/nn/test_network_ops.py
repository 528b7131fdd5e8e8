"""Subtle values of the network ops, worked out without TensorFlow."""

import numpy as np
import pytest

from csm import Code, Error
from csm.dtypes import DType
from csm.ops.nn import ctc, pooling
from csm.ops.nn.convolution import convolve, convolve_transposed
from csm.ops.nn.windows import Sliding, Window, window
from csm.ops.random.philox import words
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore, Variable


class Unlimited:
    def reserve(self, shape, dtype):
        pass

    def poll(self):
        pass


def test_same_padding_puts_the_odd_pixel_after():
    found = window(
        (1, 3, 8, 7),
        (3, 2),
        strides=(1, 1, 2, 1),
        padding="SAME",
        dilations=(1, 1, 1, 2),
        data_format="NCHW",
    )
    assert found == Window((3, 2), (2, 1), (1, 2), before=(0, 1), after=(1, 1), output=(4, 7))


def test_a_window_that_does_not_fit_is_refused():
    with pytest.raises(Error, match="spans 5") as refusal:
        window((1, 2, 2, 1), (5, 1), strides=(1, 1, 1, 1), padding="VALID", data_format="NHWC")
    assert refusal.value.code is Code.INVALID_ARGUMENT


@pytest.mark.parametrize(("depth", "outputs"), [(4, 3), (2, 6), (1, 4), (1, 8)])
def test_gradients_are_adjoint_with_groups_dilation_and_channels_first(depth, outputs):
    rng = np.random.default_rng(0)
    attrs = {"strides": (1, 1, 2, 1), "padding": "SAME", "dilations": (1, 1, 2, 3)}
    sliding = Sliding(data_format="NCHW", **attrs)
    x, filter = rng.normal(size=(2, 4, 7, 6)), rng.normal(size=(3, 2, depth, outputs))
    y = convolve(x, filter, sliding)
    gradient = rng.normal(size=y.shape)
    of_x = convolve_transposed(x.shape, filter, gradient, sliding, Unlimited())
    of_filter = find_op("Conv2DBackpropFilter").kernel(
        x, np.array(filter.shape), gradient, context=Unlimited(), data_format="NCHW", **attrs
    )
    assert np.vdot(x, of_x) == pytest.approx(np.vdot(y, gradient))
    assert np.vdot(filter, of_filter) == pytest.approx(np.vdot(y, gradient))


def test_pooling_leaves_out_padding_and_max_pooling_skips_nan():
    x, sliding = np.array([-1.0, -3, -8]).reshape(1, 3, 1, 1), Sliding((1, 2, 1, 1), "SAME", "NHWC")
    assert pooling.average_pool(x, (1, 2, 1, 1), sliding).ravel().tolist() == [-2, -8]
    x[0, 0] = np.nan
    assert pooling.max_pool(x, (1, 2, 1, 1), sliding).ravel().tolist() == [-3, -8]


def test_philox_gives_the_published_answer_for_zeros():
    assert words((0, 0), 4).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_a_repeated_row_steps_twice_and_earlier_reads_keep_their_value():
    store = ResourceStore()
    weights, velocity = (Variable(name, DType.float64, (2,), store) for name in "wv")
    weights.assign(np.zeros(2))
    velocity.assign(np.zeros(2))
    before = weights.read()
    find_op("ResourceSparseApplyMomentum").kernel(
        weights, velocity, np.array(1.0), np.array([1.0, 2]), np.array([1, 1]), np.array(0.5)
    )
    assert (weights.read().tolist(), velocity.read().tolist()) == ([0, -3.5], [0, 2.5])
    assert before.tolist() == [0, 0]


def test_ctc_sums_alignments_that_the_greedy_decoder_misses():
    logits, lengths = np.log([[[0.4, 0.6]]] * 2), np.array([2])
    loss, _ = ctc.loss(logits, np.array([[0, 0]]), np.array([0]), lengths, context=Unlimited())
    assert np.exp(-loss) == pytest.approx([1 - 0.6 * 0.6])
    assert ctc.decode_greedily(logits, lengths)[1].tolist() == []
    _, [labels], _, score = ctc.decode_with_beam(
        logits, lengths, context=Unlimited(), beam_width=2, top_paths=1
    )
    assert labels.tolist() == [0]
    assert score[0] == pytest.approx(-loss)
