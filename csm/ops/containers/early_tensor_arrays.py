"""The TensorArray ops of TensorFlow 0.12, whose handle is a pair of strings."""

import numpy as np

from csm.dtypes import Array, DType, Shape
from csm.ops.containers.tensor_arrays import NamedHandle, TensorArray, gradient_array, new_array
from csm.ops.registry import find_op, op
from csm.ops.traits import Effect


def _handle(array: TensorArray) -> Array:
    name = NamedHandle(b"TensorArray")
    name.array = array
    handle = np.full(2, b"_tensor_arrays", object)
    handle[1] = name
    return handle


@op(
    "TensorArrayV2(size: int32) -> handle: string",
    effect=Effect.ACTS,
    ignores={"tensor_array_name": ""},
)
def new_named_array(
    size: Array,
    *,
    dtype: DType,
    element_shape: Shape = None,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
) -> Array:
    options = {"dynamic_size": dynamic_size, "clear_after_read": clear_after_read}
    return _handle(new_array(size, dtype=dtype, element_shape=element_shape, **options)[0])


@op(
    "TensorArrayGradV2(handle: string, flow_in: float32) -> grad_handle: string", effect=Effect.ACTS
)
def named_gradient_array(handle: Array, flow: Array, *, source: str) -> Array:
    return _handle(gradient_array(handle, flow, source=source)[0])


for _verb in ("Write", "Read", "Gather", "Scatter", "Concat", "Split", "Size", "Close"):
    _current = find_op(f"TensorArray{_verb}V3")
    assert _current
    _notation = _current.notation.replace("V3(handle: resource", "V2(handle: string")
    op(_notation, shape=_current.shape_rule, effect=Effect.ACTS)(_current.kernel)
