"""Short ways to build and run through csm.c_api."""

from csm import c_api as tf


def add(graph, op_type, name, status, *inputs, **attrs):
    draft = tf.TF_NewOperation(graph, op_type, name)
    for source in inputs:
        if isinstance(source, list):
            tf.TF_AddInputList(draft, [(each, 0) for each in source])
        else:
            tf.TF_AddInput(draft, (source, 0))
    for key, (kind, *value) in attrs.items():
        getattr(tf, f"TF_SetAttr{kind}")(draft, key, *value)
    return tf.TF_FinishOperation(draft, status)


def constant(graph, name, value, status):
    tensor = tf.tensor_from_numpy(value)
    dtype = "Type", tf.TF_TensorType(tensor)
    return add(graph, "Const", name, status, dtype=dtype, value=("Tensor", tensor, status))


def placeholder(graph, name, dims, status):
    return add(graph, "Placeholder", name, status, dtype=("Type", 1), shape=("Shape", dims))


def run(session, feeds, fetch, status):
    ports, values = [(x, 0) for x in feeds], [tf.tensor_from_numpy(x, 1) for x in feeds.values()]
    results = tf.TF_SessionRun(session, None, ports, values, [(fetch, 0)], [], None, status)
    assert tf.TF_GetCode(status) == tf.TF_OK, tf.TF_Message(status)
    return tf.tensor_to_numpy(results[0]).tolist()


def eager(context, op_type, status, *inputs, **attrs):
    op = tf.TFE_NewOp(context, op_type, status)
    for handle in inputs:
        tf.TFE_OpAddInput(op, handle, status)
    for key, (kind, *value) in attrs.items():
        getattr(tf, f"TFE_OpSetAttr{kind}")(op, key, *value)
    return tf.TFE_Execute(op, status)
