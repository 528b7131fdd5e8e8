import pytest

from tests.oracle.definitions import COMPANIONS_OPS, assert_defined_alike
from tests.oracle.lockstep import COMPARED


@pytest.mark.parametrize("op", COMPANIONS_OPS, ids=lambda op: op.name)
def test_definition_matches_the_library(op):
    assert_defined_alike(op)


def test_every_op_was_compared(request):
    if request.config.args != ["tests/oracle/companions"] or request.config.option.keyword:
        pytest.skip("only the whole suite reaches every op")
    assert sorted({op.name for op in COMPANIONS_OPS} - COMPARED) == []
