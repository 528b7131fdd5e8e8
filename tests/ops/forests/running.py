"""Load a forest from files held in memory, and run the ops on it."""

import numpy as np

from csm.native.core.kernel import Pool
from csm.ops.file_gate import FileGate
from csm.ops.forests import inference
from csm.ops.resources import ResourceStore
from csm.runtime.execution.context import Context, Environment


class Loaded:
    def __init__(self, files, threads=1, output_types=(), **limits):
        gate = FileGate()
        gate.held = {b"assets/" + name.encode(): data for name, data in files.items()}
        self.environment = Environment(ResourceStore(), gate, Pool(threads), **limits)
        self.holder, path = inference.ForestHolder(), np.array(b"assets", object)
        context = Context(self.environment)
        inference.load(self.holder, path, context=context, output_types=output_types)

    def predict(self, inputs, timeout=np.inf):
        width, context = len(self.holder.forest.labels), Context(self.environment, timeout)
        arguments = *inputs.values(), self.holder
        return inference.predict(*arguments, context=context, dense_output_dim=width)[0]

    def leaves(self, inputs):
        context = Context(self.environment)
        return inference.find_leaves(*inputs.values(), self.holder, context=context)
