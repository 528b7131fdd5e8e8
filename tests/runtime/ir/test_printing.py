import numpy as np

from csm.runtime.profiling import plans
from tests.runtime.sketch import Compiled, counted

X = np.ones((2, 3), np.float32)


def statements(build, x):
    listings = plans(Compiled(build, [x]).executable, [x])
    return [[line.partition("  #")[0] for line in lines] for lines in listings]


def test_a_loop():
    def build(g, x):
        return counted(g, 2, lambda g, i, x: [g.MatMul(x, g.Exp(g.weight(X.T @ X)))], x)

    assert statements(build, X) == [
        [
            "Arguments(a0: float32[2, 3])",
            "t0: int32[] = Chain(0, stages=copy, rows=1, length=1)",
            "t1: float32[2, 3] = Chain(a0, stages=copy, rows=6, length=1)",
            "label0:",
            "t2: bool[] = Chain(t0, 2, stages=less, rows=1, length=1)",
            "Jump(t2, target=label1)",
            "t3: int32[] = Chain(t0, 1, stages=add, rows=1, length=1)",
            "t4: float32[2, 3] = MatMul(t1, Exp('weight0'))",
            "t0: int32[] = Chain(t3, stages=copy, rows=1, length=1)",
            "t1: float32[2, 3] = Chain(t4, stages=copy, rows=6, length=1)",
            "Jump(target=label0)",
            "label1:",
            "Return(t1)",
        ]
    ]


def test_a_segment_s_plan_follows():
    def build(g, x):
        return g.MatMul(g.GatherNd(x, g.Where(g.Sum(x, 1))), x, transpose_b=True)

    outer, segment = statements(build, X)
    assert outer[-2:] == ["a3: float32[...] = Segment(a2, a0, by_value=[])", "Return(a3)"]
    assert segment[1] == "t0: float32[2, 2] = MatMul(a0, a1<strides [1, 3]>)"
