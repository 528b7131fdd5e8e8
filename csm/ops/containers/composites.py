"""A composite tensor, such as an ExtensionType, packed in one variant."""

from dataclasses import dataclass

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.facts import scalar
from csm.ops.registry import op
from csm.ops.variants import unbox


@dataclass(frozen=True, eq=False)
class Composite:
    dtypes: tuple[DType, ...]
    components: list[Array]


# The metadata names the Python type, which means nothing to a graph.
_METADATA = {"metadata": ...}


@op(
    "CompositeTensorVariantFromComponents(components: *Tcomponents) -> encoded: variant",
    shape=scalar,
    ignores=_METADATA,
)
def from_components(components: list[Array], *, Tcomponents: tuple[DType, ...]) -> Composite:
    return Composite(Tcomponents, components)


@op(
    "CompositeTensorVariantToComponents(encoded: variant) -> components: *Tcomponents",
    ignores=_METADATA,
)
def to_components(encoded: Array, *, Tcomponents: tuple[DType, ...]) -> list[Array]:
    composite = unbox(encoded, Composite)
    if composite.dtypes != Tcomponents:
        held, wanted = (", ".join(map(str, dtypes)) for dtypes in (composite.dtypes, Tcomponents))
        raise invalid(f"the composite tensor holds ({held}), not ({wanted})")
    return composite.components
