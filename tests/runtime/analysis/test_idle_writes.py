import numpy as np

from tests.runtime.sketch import Compiled, check

ONES = np.ones(3, np.float32)


def test_a_variable_that_is_handed_back_counts_as_a_weight():
    def build(g, x):
        value = g.read(handle := g.handle("mean", ONES))
        g.AssignVariableOp(handle, g.EnsureShape(value, shape=(3,)))
        return g.Mul(x, g.Exp(value))

    assert check(build, ONES) == ["Chain"]


def test_an_assignment_that_undoes_another_stays():
    def build(g, x):
        before = g.read(handle := g.handle("mean", ONES))
        g.AssignAddVariableOp(handle, x)
        g.AssignVariableOp(handle, before)
        g.AssignVariableOp(g.handle("other", ONES * 5), before)
        return x

    model = Compiled(build, [ONES])
    model(ONES)
    assert [x.peek().tolist() for x in model.variables.values()] == [[1, 1, 1]] * 2
