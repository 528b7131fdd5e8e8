"""Small lists of instructions, for trying one pass alone."""

import numpy as np

from csm.dtypes import DType
from csm.native.kernels.geometry import Geometry
from csm.runtime.ir.builder import Builder
from csm.runtime.ir.instructions import Convolution, Jump, Label, Return
from csm.runtime.ir.printing import listing
from csm.runtime.ir.values import Slot, Value, constant
from csm.runtime.passes.target import Target


class Draft(Builder):
    def given(self, *shape, dtype=DType.float32):
        return Value(dtype, shape, Slot())

    def weights(self, *shape):
        return constant(np.ones(shape, np.float32))

    def window(self, kind, image, size, *details, stride=1, before=0, filters=None):
        """A square window over a square image, padded alike on every side."""
        extent = (image.dims[1] + 2 * before - size) // stride + 1
        geometry = Geometry(*[(n, n) for n in (size, stride, 1, before, extent)])
        output = self.buffer(image.dtype, (image.dims[0], extent, extent, filters or image.dims[3]))
        count = output.dims[3] if kind is Convolution else 1
        inputs = [image] if details else [image, self.weights(size, size, image.dims[3], count)]
        return self.add(kind("", inputs, [output], geometry, *details))

    def begin_loop(self):
        self.instructions.append(top := Label("", [], []))
        return top

    def end_loop(self, top):
        self.instructions.append(Jump("", [self.given(dtype=DType.bool)], [], top))

    def after(self, rewrite, *results, **target):
        """What the pass leaves, less the `Return`."""
        return rewrite.run([*self.instructions, Return("", list(results), [])], Target(**target))[
            :-1
        ]


def kinds(instructions):
    return " ".join(type(each).__name__ for each in instructions)


def text(instructions):
    return listing([], instructions)[1:]
