import pytest

import csm


@pytest.fixture
def containers(models):
    return csm.load(models / "containers")
