"""A step that is not native says why, and a fault in a rule is not taken for a reason."""

from importlib import import_module

import numpy as np
import pytest

import csm
from csm.runtime.ir.builder import NotNative
from csm.runtime.lowering import rules
from tests.runtime.sketch import Compiled

X = np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("build", "x", "reason"),
    [
        (lambda g, x: g.Digamma(x), X, "Digamma has no native kernel"),
        (lambda g, x: g.Tanh(x), X.astype(complex), "there is no native tanh of complex128"),
        (
            lambda g, x: g.Relu(x),
            X.astype(np.int8),
            "its native kernel is for floats, not int8",
        ),
        (lambda g, x: g.Tanh(x), X[:0], "an input is empty"),
        (lambda g, x: g.Pow(x, x), X, "its input 1 is not a constant"),
        (lambda g, x: g.Pow(x, 0.3), X, "its exponent is not 1, 2, 3 or 4"),
        (lambda g, x: g.Neg(g.Where(x)), X, "an input's shape depends on data"),
        (
            lambda g, x: g.Transpose(x, [1, 0]),
            X.astype("S").astype(object),
            "an input holds string",
        ),
    ],
)
def test_reasons(build, x, reason):
    assert Compiled(build, [x]).reasons(x)[-1] == reason


def test_nothing_is_native_without_optimisation():
    assert Compiled(lambda g, x: g.Tanh(x), [X], False).reasons(X) == ["optimisation is off"]


def failing_with(error):
    def rule(call):
        call.builder.gather(call.inputs[0], call.builder.scalar(7, csm.DType.int32))
        raise error

    return rule


def test_a_rule_that_declines_leaves_no_instruction(monkeypatch):
    monkeypatch.setattr(rules.rules_for("Neg"), "ordinary", failing_with(NotNative("not today")))
    run = Compiled(lambda g, x: g.Neg(x), [X])
    assert (run.kernels(X), run.reasons(X)) == (["NumPy"], ["not today"])


@pytest.mark.parametrize(
    "error", [ValueError("slip"), IndexError("slip"), csm.errors.invalid("slip")]
)
def test_any_other_exception_in_a_rule_shows(monkeypatch, error):
    monkeypatch.setattr(rules.rules_for("Neg"), "ordinary", failing_with(error))
    with pytest.raises(csm.Error, match=r"INTERNAL: Neg node .*slip"):
        Compiled(lambda g, x: g.Neg(x), [X])(X)


def test_each_family_of_rules_is_imported_for_its_ops():
    for family in rules._ON_DEMAND:
        import_module(f"{rules.__name__}.{family}")
    for op, entry in rules.TABLE.items():
        for rule in filter(None, (entry.early, entry.ordinary)):
            assert op.startswith(rules._ON_DEMAND.get(rule.__module__.rpartition(".")[2], ""))
