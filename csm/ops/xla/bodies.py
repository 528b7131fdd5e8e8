"""The functions of scalars that reductions, scatters and sorts are given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.context import Context

UFUNCS: dict[str, np.ufunc] = {
    "AddV2": np.add,
    "Mul": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
}
# The body of a scatter that only stores its updates.
SECOND = "second"


class Body(ABC):
    """What the frontend puts in place of a function's name.

    If it is no more than one op of its two arguments, `simple` is that op's key in `UFUNCS`, or
    `SECOND`. If it compares one key of each of two elements, `order` is "Less" or "Greater".
    If it keeps the better of two pairs of a value and its index, as JAX's argmax does, `pick` is
    "Maximum" or "Minimum".
    """

    simple: str | None = None
    order: str | None = None
    pick: str | None = None

    @abstractmethod
    def __call__(self, context: Context, *arguments: Array) -> list[Array]:
        """Its results for each element of the arguments, which broadcast to one shape."""

    @abstractmethod
    def key(self, context: Context, operands: Sequence[Array]) -> Array:
        """What a body that has an `order` compares."""


def body_of(attr: object) -> Body:
    if not isinstance(attr, Body):
        raise invalid("its attributes do not name its functions")
    return attr


def combine(
    body: Body, context: Context, old: Sequence[Array], new: Sequence[Array]
) -> list[Array]:
    results = body(context, *old, *new)
    if [x.dtype for x in results] != [x.dtype for x in old]:
        raise invalid("its function does not give the dtypes that it takes")
    return results


def holds(body: Body, context: Context, *arguments: Array) -> Array:
    results = body(context, *arguments)
    if [x.dtype.kind for x in results] != ["b"]:
        raise invalid("its function must give one boolean")
    return results[0]


def is_neutral(value: Array, simple: str | None) -> bool:
    """Whether this scalar leaves unchanged whatever the op combines it with."""
    if simple in ("Maximum", "Minimum"):
        if value.dtype.kind in "iu":
            limits = np.iinfo(value.dtype)
            return bool(value == (limits.min if simple == "Maximum" else limits.max))
        return bool(value.item() == (-np.inf if simple == "Maximum" else np.inf))
    return simple in UFUNCS and bool(value.item() == (simple in ("Mul", "LogicalAnd")))
