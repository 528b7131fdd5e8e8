"""What each StableHLO op becomes: TensorFlow's op where that means the same, and else XLA's."""

from csm.stablehlo.rules import (  # noqa: F401 (they fill the table)
    control,
    custom_calls,
    elementwise,
    movement,
    numerics,
    reductions,
)
