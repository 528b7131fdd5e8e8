import numpy as np
import pytest

from csm import Code
from tests.oracle.samples import sample
from tests.oracle.sessions import only_outputs

ACTIVATIONS = ("i", "cs", "f", "o", "ci", "co", "h")


def tensors(rng, **shapes):
    return {name: sample(rng, shape) for name, shape in shapes.items()}


def lstm(rng, x, use_peephole):
    given = tensors(rng, x=x, cs_prev=(2, 4), h_prev=(2, 4), w=(7, 16), wci=4, wcf=4, wco=4, b=16)
    return given | {"use_peephole": use_peephole}


@pytest.mark.parametrize("use_peephole", [False, True])
def test_lstm_cell(ops, rng, use_peephole):
    given = lstm(rng, (2, 3), use_peephole)
    outputs = ops.LSTMBlockCell(cell_clip=0.8, forget_bias=0.5, **given)
    saved = dict(zip(ACTIVATIONS[:6], outputs, strict=False))
    ops.LSTMBlockCellGrad(**given, **saved, **tensors(rng, cs_grad=(2, 4), h_grad=(2, 4)))
    assert ops.LSTMBlockCell(**given | tensors(rng, w=(6, 16))) is Code.INVALID_ARGUMENT


@pytest.mark.parametrize("use_peephole", [False, True])
@pytest.mark.parametrize("version", ["", "V2"])
def test_block_lstm(ops, rng, use_peephole, version):
    given = lstm(rng, (5, 2, 3), use_peephole)
    forward, backward = (getattr(ops, name + version) for name in ("BlockLSTM", "BlockLSTMGrad"))
    saved = dict(zip(ACTIVATIONS, forward(seq_len_max=np.int64(5), **given), strict=True))
    forward(seq_len_max=np.int64(3), compare=only_outputs([1, 6]), **given)
    for steps in (3, 5):
        gradients = tensors(rng, cs_grad=(5, 2, 4), h_grad=(5, 2, 4))
        backward(seq_len_max=np.int64(steps), **given, **saved, **gradients)


def test_gru_cell(ops, rng):
    given = tensors(rng, x=(2, 3), h_prev=(2, 4), w_ru=(7, 8), w_c=(7, 4), b_ru=8, b_c=4)
    r, u, c, _ = ops.GRUBlockCell(**given)
    ops.GRUBlockCellGrad(r=r, u=u, c=c, d_h=sample(rng, (2, 4)), **given)
    assert ops.GRUBlockCell(**given | tensors(rng, b_c=3)) is Code.INVALID_ARGUMENT
