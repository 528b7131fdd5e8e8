"""A model's variables, as its host sees them."""

from typing import Any

from csm.dtypes import Array, DType, Shape, format_shape
from csm.errors import Error
from csm.ops import resources
from csm.process.interrupts import SignalsHeld
from csm.saved_model.calling.lifetime import Lifetime, public
from csm.saved_model.specs import TensorSpec


class Variable:
    def __init__(self, path: str, variable: resources.Variable, lifetime: Lifetime) -> None:
        self.path = path
        self.dtype: DType = variable.dtype
        self.shape: Shape = variable.shape
        self._held = lifetime.lend(lambda: variable)

    def __repr__(self) -> str:
        return f"<Variable {self.path}: {self.dtype}{format_shape(self.shape)}>"

    @public
    def numpy(self) -> Array:
        """A copy of the value."""
        return self._held.get().peek().copy()

    @public
    def assign(self, value: Any) -> None:
        try:
            tensor = TensorSpec(self.dtype, self.shape).convert(value)
        except Error as error:
            raise error.within(f"variable {self.path!r}") from None
        variable, tensor = self._held.get(), tensor.copy()
        with SignalsHeld():
            variable.assign(tensor)
