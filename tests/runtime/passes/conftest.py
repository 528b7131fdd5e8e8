import pytest

from tests.runtime.passes.lists import Draft


@pytest.fixture
def draft():
    return Draft()
