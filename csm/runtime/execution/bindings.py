"""The arrays that a plan takes from its model."""

import numpy as np

from csm.dtypes import Array, Shape
from csm.ops.context import Context
from csm.ops.resources import Variable
from csm.runtime.ir.parameters import Parameter


class Bindings:
    """What a call's slots start with. `current` is None once a variable has changed."""

    def __init__(
        self, parameters: list[Parameter], slots: int, assumed_shapes: dict[Variable, Shape]
    ) -> None:
        self.current: list[Array | None] | None = None
        self._parameters, self._slots, self._assumed_shapes = parameters, slots, assumed_shapes

    def still_suit_weights(self) -> bool:
        return still_hold(self._assumed_shapes)

    def refresh(self, context: Context) -> list[Array | None]:
        """Call with the resource store's lock held."""
        with np.errstate(all="ignore"):
            arrays: list[Array | None] = [None, *[x.keep(context) for x in self._parameters]]
        context.resources.outdated.watch(self)
        self.current = arrays + [None] * (self._slots - len(arrays))
        return self.current

    def invalidate(self) -> None:
        self.current = None


def still_hold(shapes: dict[Variable, Shape]) -> bool:
    return [variable.stored_shape for variable in shapes] == list(shapes.values())
