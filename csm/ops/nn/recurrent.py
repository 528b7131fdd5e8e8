"""The fused LSTM and GRU cells of TF1's `contrib.rnn`, and their gradients."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from csm.dtypes import Array, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact
from csm.ops.nn import _lstm
from csm.ops.numeric import NUMBER, widened
from csm.ops.operands import scalar_of, sizes_of, with_rank
from csm.ops.registry import blas_op
from csm.ops.shortcuts import FLOAT32, Fast

_cell_op = partial(blas_op, dtypes=NUMBER)

_LSTM_INPUTS = "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T"
_ACTIVATIONS = "i: T, cs: T, f: T, o: T, ci: T, co: T"
_PEEPHOLE_GRADIENTS = "wci_grad: T, wcf_grad: T, wco_grad: T"
_GRU_INPUTS = "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T"


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _narrowed(results: Sequence[Any], like: Array) -> tuple[Array, ...]:
    return tuple(result.astype(like.dtype, copy=False) for result in results)


class Lstm(NamedTuple):
    """`order` spells how the columns hold the input, candidate, forget and output gates."""

    weights: Array
    input_peephole: Array
    forget_peephole: Array
    output_peephole: Array
    bias: Array
    order: str
    use_peephole: bool

    def step(
        self, x: Array, cell: Array, hidden: Array, forget_bias: float, clip: float
    ) -> tuple[Array, ...]:
        sums = np.concatenate([x, hidden], 1) @ self.weights + self.bias
        blocks = sums.reshape(len(x), 4, cell.shape[1])
        i, c, f, o = (blocks[:, self.order.index(gate)] for gate in "icfo")
        if self.use_peephole:
            i, f = i + cell * self.input_peephole, f + cell * self.forget_peephole
        i, c, f = _sigmoid(i), np.tanh(c), _sigmoid(f + forget_bias)
        cell = i * c + f * cell
        if clip > 0:
            cell = cell.clip(-clip, clip)
        o = _sigmoid(o + cell * self.output_peephole if self.use_peephole else o)
        squashed = np.tanh(cell)
        return i, cell, f, o, c, squashed, o * squashed

    def step_back(
        self, old_cell: Array, activations: Sequence[Array], of_cell: Any, of_hidden: Any
    ) -> tuple[Array, Array, Array]:
        """The gradients of the old cell state, of the gates' sums, and of the three peepholes."""
        i, cell, f, o, c, squashed = activations
        of_o = o * (1 - o) * of_hidden * squashed
        of_cell = of_cell + (1 - squashed * squashed) * of_hidden * o
        if self.use_peephole:
            of_cell += of_o * self.output_peephole
        of_i, of_f = i * (1 - i) * of_cell * c, f * (1 - f) * of_cell * old_cell
        of_gate = {"i": of_i, "c": (1 - c * c) * of_cell * i, "f": of_f, "o": of_o}
        of_old_cell = of_cell * f
        of_peepholes = np.zeros((3, cell.shape[1]), cell.dtype)
        if self.use_peephole:
            of_old_cell += of_i * self.input_peephole + of_f * self.forget_peephole
            of_peepholes += np.sum([of_i * old_cell, of_f * old_cell, of_o * cell], 1)
        return of_old_cell, np.concatenate([of_gate[gate] for gate in self.order], 1), of_peepholes


def _open_lstm(
    inputs: Sequence[Array], rank: int, order: str, use_peephole: bool
) -> tuple[Array, Array, Array, Lstm]:
    """The input, the two states and the cell, checked against each other."""
    x, cell, hidden, weights, wci, wcf, wco, bias = map(widened, inputs[:8])
    *_, batch, width = sizes_of(x, "x", *[None] * rank)
    _, size = sizes_of(cell, "cs_prev", batch, None)
    sizes_of(hidden, "h_prev", batch, size)
    sizes_of(weights, "w", width + size, 4 * size)
    sizes_of(bias, "b", 4 * size)
    for peephole in (wci, wcf, wco):
        sizes_of(peephole, "a peephole", size if use_peephole else None)
    return x, cell, hidden, Lstm(weights, wci, wcf, wco, bias, order, use_peephole)


def _saved(tensors: Sequence[Array], *shape: int) -> list[Array]:
    for tensor in tensors:
        sizes_of(tensor, "each activation and gradient", *shape)
    return [widened(tensor) for tensor in tensors]


def _compiled_block(
    order: str,
    forget_bias: float,
    clip: float,
    use_peephole: bool,
    context: Context,
    *inputs: Array,
) -> list[Array] | None:
    limit, x, cell, hidden, weights, *peepholes, bias = inputs
    if limit.ndim or any(each.ndim != 1 for each in peepholes):
        return None
    parts = weights, bias, peepholes if use_peephole else ()
    return _lstm.run(context, x, cell, hidden, *parts, order, forget_bias, clip, limit.item())


def _compiled_cell(
    forget_bias: float, clip: float, use_peephole: bool, context: Context, x: Array, *rest: Array
) -> list[Array] | None:
    options = "icfo", forget_bias, clip, use_peephole
    outputs = _compiled_block(*options, context, np.array(1), x[None], *rest)
    return outputs and [output[0] for output in outputs]


def _shortcut(function: Callable[..., Any], *first: Any) -> Fast:
    return Fast(function, *first, "cell_clip", "use_peephole", shares=True, T=FLOAT32)


@_cell_op(
    f"LSTMBlockCell({_LSTM_INPUTS}) -> {_ACTIVATIONS}, h: T",
    shape=lambda x, cell, *_: [cell.shape] * 7,
    fast=_shortcut(_compiled_cell, "forget_bias"),
)
def lstm_cell(
    *inputs: Array, forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    x, cell, hidden, lstm = _open_lstm(inputs, 2, "icfo", use_peephole)
    return _narrowed(lstm.step(x, cell, hidden, forget_bias, cell_clip), inputs[0])


@_cell_op(
    f"LSTMBlockCellGrad({_LSTM_INPUTS}, {_ACTIVATIONS}, cs_grad: T, h_grad: T)"
    f" -> cs_prev_grad: T, dicfo: T, {_PEEPHOLE_GRADIENTS}"
)
def lstm_cell_gradient(*inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    _, cell, _, lstm = _open_lstm(inputs, 2, "icfo", use_peephole)
    *activations, of_cell, of_hidden = _saved(inputs[8:], *cell.shape)
    of_cell, of_sums, of_peepholes = lstm.step_back(cell, activations, of_cell, of_hidden)
    return _narrowed([of_cell, of_sums, *of_peepholes], inputs[0])


def _steps(limit: Array, x: Array) -> int:
    steps: int = scalar_of(limit, "seq_len_max")
    if not 0 <= steps <= len(x):
        raise invalid(f"seq_len_max {steps} is not between 0 and the input's {len(x)} steps")
    return steps


def _run_lstm(
    inputs: Sequence[Array],
    order: str,
    forget_bias: float,
    clip: float,
    use_peephole: bool,
    context: Context,
) -> tuple[Array, ...]:
    x, cell, hidden, lstm = _open_lstm(inputs[1:], 3, order, use_peephole)
    history = np.zeros((7, len(x), *cell.shape), x.dtype)
    for time in range(_steps(inputs[0], x)):
        context.poll()
        history[:, time] = step = lstm.step(x[time], cell, hidden, forget_bias, clip)
        cell, hidden = step[1], step[6]
    return _narrowed(list(history), inputs[1])


def _history_shapes(limit: Fact, x: Fact, cell: Fact, *_: Fact) -> list[Shape]:
    return [(with_rank(x.shape, 3, "x")[0], *with_rank(cell.shape, 2, "cs_prev"))] * 7


_BLOCK = f"(seq_len_max: int64, {_LSTM_INPUTS}) -> {_ACTIVATIONS}, h: T"


@_cell_op(
    "BlockLSTM" + _BLOCK,
    shape=_history_shapes,
    fast=_shortcut(partial(_compiled_block, "icfo"), "forget_bias"),
)
def block_lstm(
    *inputs: Array,
    context: Context,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> tuple[Array, ...]:
    return _run_lstm(inputs, "icfo", forget_bias, cell_clip, use_peephole, context)


@_cell_op(
    "BlockLSTMV2" + _BLOCK,
    shape=_history_shapes,
    fast=_shortcut(partial(_compiled_block, "ifco"), 0.0),
)
def block_lstm_v2(
    *inputs: Array, context: Context, cell_clip: float = 0.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    return _run_lstm(inputs, "ifco", 0.0, cell_clip, use_peephole, context)


def _register_block_gradient(name: str, order: str) -> None:
    @_cell_op(
        f"{name}(seq_len_max: int64, {_LSTM_INPUTS}, {_ACTIVATIONS}, h: T, cs_grad: T, h_grad: T)"
        " -> x_grad: T, cs_prev_grad: T, h_prev_grad: T, w_grad: T,"
        f" {_PEEPHOLE_GRADIENTS}, b_grad: T",
        # Peepholes that are not used may have any shape.
        shape=lambda limit, *given: [*[x.shape for x in given[:4]], *[None] * 3, given[7].shape],
    )
    def kernel(
        limit: Array, *inputs: Array, context: Context, use_peephole: bool
    ) -> tuple[Array, ...]:
        x, first_cell, first_hidden, lstm = _open_lstm(inputs, 3, order, use_peephole)
        *history, hiddens, of_cells, of_hiddens = _saved(inputs[8:], len(x), *first_cell.shape)
        of_x, of_cell, of_hidden, of_weights, of_bias = map(
            np.zeros_like, (x, first_cell, first_hidden, lstm.weights, lstm.bias)
        )
        of_peepholes = np.zeros((3, first_cell.shape[1]), x.dtype)
        for time in reversed(range(_steps(limit, x))):
            context.poll()
            of_cell, of_sums, of_this_step = lstm.step_back(
                history[1][time - 1] if time else first_cell,
                [activation[time] for activation in history],
                of_cell + of_cells[time],
                of_hidden + of_hiddens[time],
            )
            of_x[time], of_hidden = np.split(of_sums @ lstm.weights.T, [x.shape[2]], 1)
            hidden = hiddens[time - 1] if time else first_hidden
            of_weights += np.concatenate([x[time], hidden], 1).T @ of_sums
            of_bias += of_sums.sum(0)
            of_peepholes += of_this_step
        return _narrowed([of_x, of_cell, of_hidden, of_weights, *of_peepholes, of_bias], inputs[0])


_register_block_gradient("BlockLSTMGrad", "icfo")
_register_block_gradient("BlockLSTMGradV2", "ifco")


def _open_gru(inputs: Sequence[Array]) -> list[Array]:
    x, hidden, gate_weights, weights, gate_bias, bias = inputs[:6]
    batch, width = sizes_of(x, "x", None, None)
    _, size = sizes_of(hidden, "h_prev", batch, None)
    sizes_of(gate_weights, "w_ru", width + size, 2 * size)
    sizes_of(weights, "w_c", width + size, size)
    sizes_of(gate_bias, "b_ru", 2 * size)
    sizes_of(bias, "b_c", size)
    return [widened(tensor) for tensor in inputs[:6]]


@_cell_op(
    f"GRUBlockCell({_GRU_INPUTS}) -> r: T, u: T, c: T, h: T",
    shape=lambda x, hidden, *_: [hidden.shape] * 4,
)
def gru_cell(*inputs: Array) -> tuple[Array, ...]:
    x, hidden, gate_weights, weights, gate_bias, bias = _open_gru(inputs)
    gates = _sigmoid(np.concatenate([x, hidden], 1) @ gate_weights + gate_bias)
    reset, update = gates[:, : len(bias)], gates[:, len(bias) :]
    new = np.tanh(np.concatenate([x, hidden * reset], 1) @ weights + bias)
    return _narrowed([reset, update, new, update * (hidden - new) + new], inputs[0])


@_cell_op(
    f"GRUBlockCellGrad({_GRU_INPUTS}, r: T, u: T, c: T, d_h: T)"
    " -> d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T"
)
def gru_cell_gradient(*inputs: Array) -> tuple[Array, ...]:
    x, hidden, gate_weights, weights, _, _ = _open_gru(inputs)
    reset, update, new, gradient = _saved(inputs[6:], *hidden.shape)
    of_new = gradient * (1 - update) * (1 - new * new)
    of_x, of_reset_hidden = np.split(of_new @ weights.T, [x.shape[1]], 1)
    of_reset = of_reset_hidden * hidden * reset * (1 - reset)
    of_gates = np.concatenate([of_reset, gradient * (hidden - new) * update * (1 - update)], 1)
    more_of_x, of_hidden = np.split(of_gates @ gate_weights.T, [x.shape[1]], 1)
    of_hidden = of_hidden + of_reset_hidden * reset + gradient * update
    return _narrowed([of_x + more_of_x, of_hidden, of_new, of_gates], inputs[0])
