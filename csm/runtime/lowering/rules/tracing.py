"""Ops whose NumPy kernels are plain arithmetic on whole tensors, by tracing those kernels."""

from typing import Any

from csm.runtime.ir.builder import require
from csm.runtime.ir.parameters import HALVES
from csm.runtime.ir.values import Value
from csm.runtime.lowering.rules.table import Call, left_to_kernel, lowers
from csm.runtime.lowering.rules.traced import Traced

_MOST_NEIGHBOURS = 32


@lowers("RGBToHSV", "HSVToRGB", "AdjustHue", "AdjustSaturation", "AdjustContrastv2")
@lowers(*[f"FakeQuantWithMinMax{x}" for x in ("Args", "Vars", "VarsPerChannel")])
@lowers(*[f"QuantizeAndDequantize{x}" for x in ("", "V2", "V3", "V4")])
def _of_floats(call: Call) -> Value:
    call.floats(1)
    is_widened = call.attrs.get("T") in HALVES and call.name.startswith("Quantize")
    require(not is_widened, "it rounds to halves at each step")
    return by_tracing(call)


@lowers("LRN")
def _local_response_norm(call: Call) -> Value:
    reach = min(call.attrs["depth_radius"], call.shape[-1])
    require(reach <= _MOST_NEIGHBOURS, "it sums very many channels")
    return _of_floats(call)


@lowers("UniformQuantize", "UniformDequantize", "UniformRequantize")
@lowers("UniformQuantizedAdd", "UniformQuantizedClipByValue")
def by_tracing(call: Call, traced: int = 1) -> Value:
    """After the first `traced` inputs, the kernel is given constants as they are."""
    inputs: list[Any] = [
        Traced(call.builder, x) if place < traced or x.value is None else x.value
        for place, x in enumerate(call.inputs)
    ]
    op, context = call.operation.op, call.builder.settings.folding
    with left_to_kernel():
        result: Value = op.kernel(*inputs, **op.keywords(call.attrs, context)).value
    return result.moved_to(result.storage, call.operation.dtypes[0])
