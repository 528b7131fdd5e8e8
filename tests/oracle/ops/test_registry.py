import pytest

from tests.oracle.definitions import CORE_OPS, assert_defined_alike
from tests.oracle.lockstep import COMPARED

# TensorFlow.js's converter writes these, and TensorFlow has no definition of them.
JAVASCRIPT = ("Prelu", "FusedDepthwiseConv2dNative")
# Nor has it one of the StableHLO ops, which only a module can hold.
OPS = [op for op in CORE_OPS if op.name not in JAVASCRIPT and not op.name.startswith("Hlo")]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_definition_matches_tensorflow(op):
    assert_defined_alike(op)


def test_every_op_was_compared(request):
    if request.config.args != ["tests/oracle"] or request.config.option.keyword:
        pytest.skip("only the whole suite reaches every op")
    assert sorted({op.name for op in CORE_OPS} - COMPARED) == []
