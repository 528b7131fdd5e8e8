"""Optimizer steps. Each formula is written once, and serves up to four ops.

Those are dense or sparse, on resource variables or on TF1 references. A formula takes the op's
inputs in order, with each variable's value in its place, and returns the variables' new values.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from csm.dtypes import Array, DType, format_shape
from csm.errors import invalid
from csm.ops.numeric import INEXACT, widened
from csm.ops.operands import check_indices, sizes_of
from csm.ops.registry import op
from csm.ops.resources import Variable, expect
from csm.ops.shortcuts import FLOAT32, Fast
from csm.ops.traits import Effect

Values: TypeAlias = tuple[Any, ...]
Formula: TypeAlias = Callable[..., Values]

_DENSE = ("Apply", "ResourceApply")
_ALL = (*_DENSE, "SparseApply", "ResourceSparseApply")
_FIXED_TYPES = {"indices": "Tindices", "global_step": "int64"}

# An op's attributes are its kernel's keywords. A formula has at most one.
_KERNELS: dict[str, Callable[[Callable[..., Any]], Callable[..., Any]]] = {
    "": lambda step: lambda *inputs: step(inputs),
    "use_nesterov": lambda step: lambda *inputs, use_nesterov=False: step(inputs, use_nesterov),
    "update_slots": lambda step: lambda *inputs, update_slots=True: step(inputs, update_slots),
    "multiply_linear_by_lr": lambda step: (
        lambda *inputs, multiply_linear_by_lr=False: step(inputs, multiply_linear_by_lr)
    ),
}


def optimizer(
    name: str,
    variables: str,
    inputs: str,
    forms: Sequence[str] = _ALL,
    flag: str = "",
    fast: Fast | None = None,
) -> Callable[[Formula], Formula]:
    """Register a formula under each prefix in `forms`. Attribute `flag` follows its inputs."""

    def register(formula: Formula) -> Formula:
        for form in forms:
            held = "resource" if "Resource" in form else "&T"
            names = inputs.replace("grad", "grad indices").replace("delta", "grad indices")
            given = (names if "Sparse" in form else inputs).split()
            arguments = [f"{variable}: {held}" for variable in variables.split()]
            arguments += [f"{item}: {_FIXED_TYPES.get(item, 'T')}" for item in given]
            output = "" if "Resource" in form else " -> out: &T"
            op(
                f"{form}{name}({', '.join(arguments)}){output}",
                effect=Effect.WRITES if output else Effect.UPDATES,
                ignores={"use_locking": False},
                dtypes=INEXACT,
                fast=fast if form == "ResourceApply" else None,
            )(_KERNELS[flag](_step(formula, len(variables.split()), given, bool(output))))
        return formula

    return register


def _step(
    formula: Formula, count: int, names: list[str], gives_reference: bool
) -> Callable[..., Any]:
    gradient_name = "grad" if "grad" in names else "delta"

    def step(inputs: Sequence[Any], *flag: bool) -> Variable | None:
        variables = [expect(handle, Variable) for handle in inputs[:count]]
        given = dict(zip(names, inputs[count:], strict=True))
        indices, gradient = given.pop("indices", None), given[gradient_name]
        for name, value in given.items():
            if name != gradient_name:
                sizes_of(value, name)
        with variables[0].lock:
            _check_variables(variables, gradient, indices)
            given = {name: widened(value) for name, value in given.items()}
            if indices is None:
                old = [widened(variable.peek()) for variable in variables]
                new = formula(*old, *given.values(), *flag)
                for variable, value in zip(variables, new, strict=True):
                    variable.assign(np.asarray(value, gradient.dtype))
            else:
                for turn in _turns(indices):
                    arguments = given | {gradient_name: given[gradient_name][turn]}
                    _update_rows(variables, indices[turn], formula, *arguments.values(), *flag)
        return variables[0] if gives_reference else None

    return step


def _check_variables(variables: list[Variable], gradient: Array, indices: Array | None) -> None:
    shape = variables[0].peek().shape
    for variable in variables:
        sizes_of(variable.peek(), f"variable {variable.name!r}", *shape)
        if variable.dtype.numpy != gradient.dtype:
            raise invalid(
                f"variable {variable.name!r} holds {variable.dtype}, "
                f"but the gradient is {DType.from_numpy(gradient.dtype)}"
            )
    if indices is not None:
        if not shape:
            raise invalid(f"a variable of shape {format_shape(shape)} has no rows to update")
        check_indices(indices, shape[0], "indices")
        shape = (*sizes_of(indices, "indices", None), *shape[1:])
    sizes_of(gradient, "the gradient", *shape)


def _turns(indices: Array) -> Iterator[Array]:
    """Sets of positions in which no index repeats, since a repeated row steps again, in order."""
    order = indices.argsort(kind="stable")
    ordered = indices[order]
    repeats = np.arange(len(order)) - ordered.searchsorted(ordered)
    for turn in range(repeats.max(initial=-1) + 1):
        yield order[repeats == turn]


def _update_rows(variables: list[Variable], rows: Array, formula: Formula, *rest: Any) -> None:
    new = formula(*[widened(variable.peek()[rows]) for variable in variables], *rest)
    for variable, value in zip(variables, new, strict=True):
        with variable.mutate() as storage:
            storage[rows] = value
        del storage  # a lingering reference would make the next write copy the variable


def _shrunk(x: Any, amount: Any) -> Any:
    """`x` moved towards zero by `amount`, but not past it."""
    return np.sign(x) * np.maximum(abs(x) - amount, 0) if amount > 0 else x


@optimizer("GradientDescent", "var", "alpha delta", _DENSE)
def gradient_descent(*inputs: Any) -> Values:
    var, rate, grad = inputs
    return (var - rate * grad,)


@optimizer("ProximalGradientDescent", "var", "alpha l1 l2 delta")
def proximal_gradient_descent(*inputs: Any) -> Values:
    var, rate, l1, l2, grad = inputs
    moved = var - rate * grad
    if l1 > 0:
        moved = np.sign(moved) * np.maximum(abs(moved) - rate * l1, 0)
    return (moved / (1 + rate * l2),)


@optimizer("Momentum", "var accum", "lr grad momentum", flag="use_nesterov")
def momentum(*inputs: Any) -> Values:
    var, velocity, rate, grad, decay, nesterov = inputs
    velocity = velocity * decay + grad
    return var - rate * (grad + decay * velocity if nesterov else velocity), velocity


@optimizer(
    "KerasMomentum",
    "var accum",
    "lr grad momentum",
    ("ResourceApply", "ResourceSparseApply"),
    "use_nesterov",
)
def keras_momentum(*inputs: Any) -> Values:
    var, velocity, rate, grad, decay, nesterov = inputs
    velocity = velocity * decay - rate * grad
    return var + (velocity * decay - rate * grad if nesterov else velocity), velocity


@optimizer("AdagradV2", "var accum", "lr epsilon grad", flag="update_slots")
def adagrad_v2(*inputs: Any) -> Values:
    var, squares, rate, epsilon, grad, accumulate = inputs
    squares = squares + grad * grad if accumulate else squares
    return var - rate * grad / (np.sqrt(squares) + epsilon), squares


@optimizer("Adagrad", "var accum", "lr grad", flag="update_slots")
def adagrad(*inputs: Any) -> Values:
    var, squares, rate, grad, accumulate = inputs
    return adagrad_v2(var, squares, rate, 0, grad, accumulate)


@optimizer("ProximalAdagrad", "var accum", "lr l1 l2 grad")
def proximal_adagrad(*inputs: Any) -> Values:
    var, squares, rate, l1, l2, grad = inputs
    if not (rate > 0 and l1 >= 0 and l2 >= 0):
        raise invalid("lr must be positive, and the penalties at least 0")
    squares = squares + grad * grad
    return *proximal_gradient_descent(var, rate / np.sqrt(squares), l1, l2, grad), squares


@optimizer(
    "AdagradDA",
    "var gradient_accumulator gradient_squared_accumulator",
    "grad lr l1 l2 global_step",
)
def adagrad_dual_averaging(*inputs: Any) -> Values:
    _, total, squares, grad, rate, l1, l2, step = inputs
    total, squares = total + grad, squares + grad * grad
    var = -rate * _shrunk(total, l1 * int(step)) / (l2 * int(step) * rate + np.sqrt(squares))
    return var, total, squares


@optimizer("Adadelta", "var accum accum_update", "lr rho epsilon grad")
def adadelta(*inputs: Any) -> Values:
    var, squares, moves, rate, rho, epsilon, grad = inputs
    squares = squares * rho + grad * grad * (1 - rho)
    move = np.sqrt(moves + epsilon) / np.sqrt(squares + epsilon) * grad
    return var - rate * move, squares, moves * rho + move * move * (1 - rho)


@optimizer("RMSProp", "var ms mom", "lr rho momentum epsilon grad")
def rms_prop(*inputs: Any) -> Values:
    var, squares, velocity, rate, rho, decay, epsilon, grad = inputs
    squares = squares + (grad * grad - squares) * (1 - rho)
    velocity = velocity * decay + rate * grad / np.sqrt(squares + epsilon)
    return var - velocity, squares, velocity


@optimizer("CenteredRMSProp", "var mg ms mom", "lr rho momentum epsilon grad")
def centered_rms_prop(*inputs: Any) -> Values:
    var, mean, squares, velocity, rate, rho, decay, epsilon, grad = inputs
    mean = mean + (grad - mean) * (1 - rho)
    squares = squares + (grad * grad - squares) * (1 - rho)
    velocity = velocity * decay + rate * grad / np.sqrt(squares - mean * mean + epsilon)
    return var - velocity, mean, squares, velocity


_COMPILED_ADAM = Fast("adam", "use_nesterov", T=FLOAT32)
_ADAM_INPUTS = "beta1_power beta2_power lr beta1 beta2 epsilon grad"


@optimizer("Adam", "var m v", _ADAM_INPUTS, _DENSE, "use_nesterov", _COMPILED_ADAM)
def adam(*inputs: Any) -> Values:
    var, m, v, beta1_power, beta2_power, rate, beta1, beta2, epsilon, grad, nesterov = inputs
    m, v = m + (grad - m) * (1 - beta1), v + (grad * grad - v) * (1 - beta2)
    rate = rate * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    direction = grad * (1 - beta1) + beta1 * m if nesterov else m
    return var - direction * rate / (np.sqrt(v) + epsilon), m, v


@optimizer("AdamWithAmsgrad", "var m v vhat", _ADAM_INPUTS, ("ResourceApply",))
def amsgrad(*inputs: Any) -> Values:
    var, m, v, peak, beta1_power, beta2_power, rate, beta1, beta2, epsilon, grad = inputs
    m, v = m + (grad - m) * (1 - beta1), v + (grad * grad - v) * (1 - beta2)
    rate = rate * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    peak = np.maximum(peak, v)
    return var - m * rate / (np.sqrt(peak) + epsilon), m, v, peak


@optimizer("AdaMax", "var m v", "beta1_power lr beta1 beta2 epsilon grad", _DENSE)
def adamax(*inputs: Any) -> Values:
    var, m, v, beta1_power, rate, beta1, beta2, epsilon, grad = inputs
    m, v = m + (grad - m) * (1 - beta1), np.maximum(beta2 * v, abs(grad))
    return var - rate / (1 - beta1_power) * (m / (v + epsilon)), m, v


@optimizer("AddSign", "var m", "lr alpha sign_decay beta grad", _DENSE)
def add_sign(*inputs: Any) -> Values:
    var, m, rate, alpha, sign_decay, beta, grad = inputs
    m = m * beta + grad * (1 - beta)
    return var - rate * (alpha + sign_decay * np.sign(grad) * np.sign(m)) * grad, m


@optimizer("PowerSign", "var m", "lr logbase sign_decay beta grad", _DENSE)
def power_sign(*inputs: Any) -> Values:
    var, m, rate, log_base, sign_decay, beta, grad = inputs
    m = m * beta + grad * (1 - beta)
    return var - rate * np.exp(log_base * sign_decay * np.sign(grad) * np.sign(m)) * grad, m


@optimizer(
    "FtrlV2",
    "var accum linear",
    "grad lr l1 l2 l2_shrinkage lr_power",
    flag="multiply_linear_by_lr",
)
def ftrl_v2(*inputs: Any) -> Values:
    var, old_squares, linear, grad, rate, l1, l2, shrinkage, power, linear_has_rate = inputs
    if not (rate > 0 or (rate == 0 and linear_has_rate)) or min(l1, l2, shrinkage, -power) < 0:
        raise invalid("lr must be positive, lr_power at most 0, and the penalties at least 0")
    gain, divisor = (rate, 1) if linear_has_rate else (1, rate)
    squares = old_squares + grad * grad
    scale = squares**-power
    pull = (scale - old_squares**-power) / divisor * var
    linear = linear + ((grad + 2 * shrinkage * var) * gain - pull)
    var = -_shrunk(linear, l1 * gain) / (scale / divisor + 2 * l2 * gain)
    return np.where(abs(linear) > l1 * gain, var, 0), squares, linear


@optimizer("Ftrl", "var accum linear", "grad lr l1 l2 lr_power", flag="multiply_linear_by_lr")
def ftrl(*inputs: Any) -> Values:
    *leading, power, linear_has_rate = inputs
    return ftrl_v2(*leading, 0, power, linear_has_rate)
