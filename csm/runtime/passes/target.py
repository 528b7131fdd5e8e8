"""What passes may know of the model that a plan is for."""

from collections.abc import Set
from typing import NamedTuple


class Target(NamedTuple):
    """Weights that are shared with other processes cannot be packed.

    Nor are `tables`, such as tied embeddings: rows are taken from those, so they would exist twice.
    """

    threads: int = 1
    packs_weights: bool = True
    tables: Set[object] = frozenset()
