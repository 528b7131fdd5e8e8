import sys
from types import SimpleNamespace

import pytest
import tensorflow as tf
import tensorflow_text  # noqa: F401
import ydf_tf  # noqa: F401

from tests.oracle.lockstep import Lockstep

RAW_OPS = SimpleNamespace(**vars(tf.raw_ops))
for module in list(sys.modules.values()):
    if "_IS_TENSORFLOW_PLUGIN" in getattr(module, "__dict__", ()):  # from `tf.load_op_library`
        vars(RAW_OPS).update({k.replace("TFText_", "TFText>"): x for k, x in vars(module).items()})


@pytest.fixture
def ops(tmp_path):
    return Lockstep(tmp_path, RAW_OPS)
