"""What passes may know of the model that a plan is for."""

from typing import NamedTuple


class Target(NamedTuple):
    """Weights that are shared with other processes cannot be packed."""

    threads: int = 1
    packs_weights: bool = True
