"""Rules that turn ops into native instructions, one module per family."""

from functools import cache
from importlib import import_module

from csm.runtime.lowering import (  # noqa: F401 (they fill the table)
    elementwise,
    movement,
    normalization,
    products,
    reductions,
    state,
)
from csm.runtime.lowering.rules import TABLE, Lowering

# Imported only for an op whose name starts like this, since many models have none.
_ON_DEMAND = {
    "dilation": ("SpaceToBatch", "BatchToSpace"),
    "gradients": ("Conv2DBackprop", "Conv3DBackprop", "MaxPoolGrad"),
    "lists": ("TensorList",),
    "resampling": ("Resize", "MirrorPad"),
    "windows": ("Conv", "Depthwise", "MaxPool", "AvgPool"),
}


@cache
def lowering_of(op_name: str) -> Lowering:
    for family, starts in _ON_DEMAND.items():
        if op_name.startswith(starts):
            import_module(f"{__name__}.{family}")
    return TABLE.get(op_name, Lowering())


def has_rule(op_name: str) -> bool:
    return lowering_of(op_name).has_rule
