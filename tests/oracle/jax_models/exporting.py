"""Export a JAX function, and hold csm's answers to JAX's own."""

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

import csm
from csm.proto import messages
from tests.oracle.lockstep import TOLERANCES


def load(function, specs):
    """The graph of a TensorFlow function and the names of its inputs and outputs."""
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    graph = messages.GraphDef.FromString(traced.graph.as_graph_def().SerializeToString())
    return graph, [x.name for x in traced.inputs], [x.name for x in traced.outputs]


def specs_of(arguments):
    return [tf.TensorSpec(x.shape, x.dtype) for x in arguments]


def assert_answers(loaded, arguments, expected, monkeypatch, slack=1):
    graph, feeds, fetches = loaded
    for optimize in "10":
        monkeypatch.setenv("CSM_OPTIMIZE", optimize)
        answers = csm.load_graph(graph).run(fetches, dict(zip(feeds, arguments, strict=True)))
        for place, (ours, theirs) in enumerate(zip(answers, expected, strict=True)):
            theirs = np.asarray(theirs)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), place
            if tolerance := TOLERANCES.get(theirs.dtype.name, 0) * slack:
                ours, theirs = ours.astype(complex), theirs.astype(complex)
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=str(place))
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=str(place))


def compare(function, arguments, monkeypatch, shapes=None, slack=1, **options):
    converted = jax2tf.convert(function, polymorphic_shapes=shapes, with_gradient=False, **options)
    specs = specs_of(arguments)
    if shapes:
        specs = [
            tf.TensorSpec(
                [int(n) if n.strip().isdigit() else None for n in text.split(",")], x.dtype
            )
            if text
            else spec
            for text, x, spec in zip(shapes, arguments, specs, strict=True)
        ]
    expected = jax.tree.leaves(jax.jit(function)(*arguments))
    assert_answers(load(converted, specs), arguments, expected, monkeypatch, slack)
