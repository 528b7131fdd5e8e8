import pytest

from csm import c_api as tf


@pytest.fixture
def status():
    return tf.TF_NewStatus()
