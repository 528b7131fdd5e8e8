"""Compare datasets with TensorFlow's, element by element."""

import tensorflow as tf
from tensorflow.python.data.util import structure

import csm
from tests.oracle.graphs import Twins
from tests.oracle.lockstep import COMPARED

MOST_ELEMENTS = 30


def note_ops(graph_def):
    functions = graph_def.library.function
    nodes = [*graph_def.node, *(node for function in functions for node in function.node_def)]
    COMPARED.update(
        node.op
        for node in nodes
        if any(word in node.op for word in ("Dataset", "Iterator", "Dummy", "MapDefun"))
    )


def compare_elements(make, in_function=True):
    """Both sides must agree on the cardinality, and on each element or error. Gives those."""
    with tf.Graph().as_default():
        dataset = tf.function(make, autograph=False)() if in_function else make()
        flat = dataset._flat_structure
        iterator = tf.raw_ops.IteratorV2(shared_name="rows", container="", **flat)
        start = tf.raw_ops.MakeIterator(dataset=dataset._variant_tensor, iterator=iterator)
        parts = tf.raw_ops.IteratorGetNext(iterator=iterator, **flat)
        element = structure.from_tensor_list(dataset.element_spec, parts)
        tensors = tf.nest.flatten(element, expand_composites=True)
        cardinality, twins = dataset.cardinality(), Twins()
    note_ops(twins.graph_def)
    if isinstance(refusal := twins.run(cardinality, targets=start), csm.Code):
        return [refusal]
    answers = []
    while len(answers) < MOST_ELEMENTS:
        if (answer := twins.run(tensors)) is csm.Code.OUT_OF_RANGE:
            break
        answers.append(answer)
    return answers
