"""The epilogue of a product or window kernel."""

import math
from typing import NamedTuple

# The microkernels read whole vectors of the terms.
CHANNEL_PADDING = 16
MOST_STEPS = 8


class Epilogue(NamedTuple):
    """Steps that are applied to each sum in turn, each rounded as if it ran alone, then a clamp.

    "add" and "multiply" each take the next row of operand 3, which has a term for each channel. Its
    rows are `term_step` floats apart, and `CHANNEL_PADDING` floats follow them. "residual" adds
    operand 4, which is laid out like the output. A `Product` ends with the `activation`, a map of
    one operand.
    """

    steps: tuple[str, ...] = ()
    term_step: int = 0
    lowest: float = -math.inf
    highest: float = math.inf
    activation: str = ""
