import jax
import pytest

from csm.ops.registry import Op
from tests.oracle.lockstep import COMPARED


@pytest.fixture(autouse=True)
def _note_compared_ops(monkeypatch):
    """XLA's ops run only in a compiled graph, so they are compared there and not in lockstep."""
    complete = Op.complete

    def noting(op, attrs):
        if op.name.startswith(("Xla", "Hlo")):
            COMPARED.add(op.name)
        return complete(op, attrs)

    monkeypatch.setattr(Op, "complete", noting)


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield
