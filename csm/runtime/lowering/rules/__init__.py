"""Rules that turn ops into native instructions, one module per family."""

from functools import cache
from importlib import import_module

from csm.runtime.lowering.rules import (  # noqa: F401 (they fill the table)
    elementwise,
    movement,
    normalization,
    products,
    reductions,
    state,
)
from csm.runtime.lowering.rules.table import TABLE, Rules

# Many models need none of these, so each is imported for the first op whose name starts like this.
_ON_DEMAND = {
    "formulas": (
        *("Tan", "Atan", "Asin", "Acos", "Sinh", "Cosh", "Erfinv", "Ndtri"),
        *("MulNoNan", "DivNoNan", "Xdivy", "Xlog"),
    ),
    "gradients": ("Conv2DBackprop", "Conv3DBackprop", "MaxPoolGrad"),
    "integers": (
        *("Bit", "Invert", "LeftShift", "RightShift", "FloorDiv", "FloorMod", "Truncate", "Mod"),
        *("HloShift", "HloDivide", "HloRemainder", "HloConvert", "HloTotalOrder"),
    ),
    "lists": ("TensorList",),
    "masks": ("MatrixBandPart", "Cumsum"),
    "mirroring": ("MirrorPad", "Roll"),
    "quantized": ("UniformQuantized", "QuantizedMatMul", "QuantizedConv2D"),
    "resampling": ("ResizeNearest",),
    "tracing": ("Uniform", "FakeQuant", "QuantizeAnd", "RGBTo", "HSVTo", "Adjust", "LRN"),
    "windows": ("Conv", "Depthwise", "MaxPool", "AvgPool"),
    "xla_elementwise": ("XlaReduce",),
    "xla_indexing": ("XlaGather", "XlaDynamic", "XlaPad"),
    "xla_products": ("XlaDot",),
    "xla_windows": ("XlaConv", "XlaReduceWindow"),
}


@cache
def rules_for(op_name: str) -> Rules:
    for family, starts in _ON_DEMAND.items():
        if op_name.startswith(starts) and op_name not in TABLE:
            import_module(f"{__name__}.{family}")
    return TABLE.get(op_name, Rules())


def has_rule(op_name: str) -> bool:
    return bool(rules_for(op_name).early or rules_for(op_name).ordinary)
