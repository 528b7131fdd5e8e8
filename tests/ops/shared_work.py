"""Run an op by its kernel or its shortcut, on any number of threads."""

import numpy as np

from csm.native.core.kernel import Pool
from csm.ops.context import Site
from csm.ops.file_gate import FileGate
from csm.ops.registry import find_op
from csm.ops.resources import ResourceStore
from csm.runtime.execution.context import Context, Environment
from tests.ops.test_shortcuts import typed

CONTEXTS = [Context(Environment(ResourceStore(), FileGate(), Pool(n))) for n in (1, 3)]


def _on_any_threads(call):
    alone, shared = map(call, CONTEXTS)
    assert alone is not None, "the shortcut declined"
    for first, second in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(first, second, strict=True)
    return alone


def by_kernel(name, *arguments, **attrs):
    op = find_op(name)
    inputs, attrs = typed(op, arguments, attrs)
    return _on_any_threads(lambda context: op.bind(attrs, Site(name))(context, inputs))


def by_shortcut(name, *arguments, **attrs):
    op = find_op(name)
    inputs, attrs = typed(op, arguments, attrs)
    return _on_any_threads(lambda context: op.shortcut(attrs)(context, *inputs))
