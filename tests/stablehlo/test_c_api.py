import numpy as np

from csm import c_api as tf
from tests.c_api.functions.test_graphs import run
from tests.stablehlo.calling import calling


def test_a_session_runs_a_module():
    status, graph = tf.TF_NewStatus(), tf.TF_NewGraph()
    data = calling("lacking").SerializeToString()
    buffer = tf.TF_NewBufferFromString(data)
    tf.TF_GraphImportGraphDef(graph, buffer, tf.TF_NewImportGraphDefOptions(), status)
    session = tf.TF_NewSession(graph, tf.TF_NewSessionOptions(), status)
    x, call = [tf.TF_GraphOperationByName(graph, name) for name in ("x0", "call")]
    assert run(session, {x: np.float32([1, 2])}, call, status) == [-1, -2]
