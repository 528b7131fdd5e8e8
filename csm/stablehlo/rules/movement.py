"""Ops that make, measure, rearrange or pick elements."""

from collections.abc import Sequence

import numpy as np

from csm.dtypes import DType
from csm.ops.xla.dimensions import SliceDimensions
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.translation import Call, translates


@translates("constant")
def _constant(call: Call) -> Tensor:
    value, kind = call["value"], call.result
    return constant(value.view(kind.dtype.numpy) if kind.quantization else value[...])


def _result_shape(call: Call, given: Sequence[Tensor]) -> Tensor:
    """From the operand that a dynamic op has for it, or else from the result's type."""
    return call.build.indices(given[0]) if given else constant(call.result.shape)


def _result_rank(call: Call) -> int:
    return Tensor(*call.result[:2]).rank


@translates("broadcast_in_dim", "dynamic_broadcast_in_dim")
def _broadcast_in_dim(call: Call, x: Tensor, *shape: Tensor) -> Tensor:
    axes = call.integers("broadcast_dimensions")
    return call.build.broadcast(x, axes, _result_shape(call, shape), _result_rank(call))


@translates("broadcast")
def _broadcast(call: Call, x: Tensor) -> Tensor:
    build, leading = call.build, constant(call.integers("broadcast_sizes"))
    return build("BroadcastTo", x, build("ConcatV2", [leading, build.shape_of(x)], 0))


@translates("iota", "dynamic_iota")
def _iota(call: Call, *given: Tensor) -> Tensor:
    build, axis, shape = call.build, call.integer("iota_dimension"), _result_shape(call, given)
    size = build("GatherV2", shape, axis, 0)
    counts = build.cast(build("Range", constant(0, size.dtype), size, 1), call.result.dtype)
    counts.shape = (Tensor(*call.result[:2]).sizes[axis],)
    return build.broadcast(counts, [axis], shape, _result_rank(call))


@translates("reshape", "dynamic_reshape")
def _reshape(call: Call, x: Tensor, *shape: Tensor) -> Tensor:
    if x.is_static and x.shape == call.result.shape:
        return x
    return call.build("Reshape", x, _result_shape(call, shape))


@translates("get_dimension_size")
def _size(call: Call, x: Tensor) -> Tensor:
    axis = call.integer("dimension")
    if (size := x.sizes[axis]) is not None:
        return constant(size, DType.int32)
    return call.build("GatherV2", call.build("Shape", x), axis, 0)


@translates("set_dimension_size")
def _set_size(call: Call, x: Tensor, size: Tensor) -> Tensor:
    build, is_axis = call.build, np.arange(x.rank) == call.integer("dimension")
    return build(
        "Slice", x, constant([0] * x.rank, size.dtype), build("SelectV2", is_axis, size, -1)
    )


@translates("transpose")
def _transpose(call: Call, x: Tensor) -> Tensor:
    return call.build("Transpose", x, call.integers("permutation"))


@translates("reverse")
def _reverse(call: Call, x: Tensor) -> Tensor:
    return call.build("ReverseV2", x, call.integers("dimensions"))


@translates("concatenate")
def _concatenate(call: Call, *parts: Tensor) -> Tensor:
    axis = call.integer("dimension")
    return parts[0] if len(parts) == 1 else call.build("ConcatV2", list(parts), axis)


@translates("slice")
def _slice(call: Call, x: Tensor) -> Tensor:
    bounds = map(call.integers, ("start_indices", "limit_indices", "strides"))
    return call.build("StridedSlice", x, *bounds) if x.rank else x


def _alike(build: Builder, *tensors: Tensor) -> list[Tensor]:
    """Integers in one dtype that ops take for indices."""
    indices = list(map(build.indices, tensors))
    is_mixed = len({x.dtype for x in indices}) > 1
    return [build.cast(x, DType.int64) for x in indices] if is_mixed else indices


@translates("real_dynamic_slice")
def _slice_between(call: Call, x: Tensor, start: Tensor, limit: Tensor, strides: Tensor) -> Tensor:
    """A limit that is the start plus a size gives a shape that does not depend on the start."""
    build, (op, terms) = call.build, limit.origin
    if op == "AddV2" and start in terms and _is_all_ones(strides):
        size = build("BroadcastTo", terms[terms[0] is start], [x.rank])
        return build("XlaDynamicSlice", x, *_alike(build, start, size))
    return build("StridedSlice", x, *_alike(build, start, limit, strides))


def _is_all_ones(x: Tensor) -> bool:
    pending, seen = [x], set()
    while pending:
        op, inputs = (x := pending.pop()).origin
        if x in seen:
            continue
        seen.add(x)
        if op in ("ConcatV2", "Reshape", "BroadcastTo", "Cast"):
            pending += inputs[:-1] or inputs
        elif x.value is None or x.value.size > 64 or (x.value != 1).any():
            return False
    return True


@translates("dynamic_slice")
def _dynamic_slice(call: Call, x: Tensor, *starts: Tensor) -> Tensor:
    build, sizes = call.build, call.integers("slice_sizes")
    return (
        build("XlaDynamicSlice", x, build("Pack", _alike(build, *starts)), sizes) if starts else x
    )


@translates("dynamic_update_slice")
def _update_slice(call: Call, x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    build = call.build
    if not starts:
        return update
    return build("XlaDynamicUpdateSlice", x, update, build("Pack", _alike(build, *starts)))


@translates("pad")
def _pad(call: Call, x: Tensor, value: Tensor) -> Tensor:
    low, high = call.integers("edge_padding_low"), call.integers("edge_padding_high")
    if any(interior := call.integers("interior_padding")) or min(low + high, default=-1) < 0:
        return call.build("XlaPad", x, value, low, high, interior)
    return call.build("PadV2", x, list(zip(low, high, strict=True)), value)


@translates("dynamic_pad")
def _dynamic_pad(call: Call, x: Tensor, value: Tensor, *amounts: Tensor) -> Tensor:
    return call.build("XlaPad", x, value, *_alike(call.build, *amounts))


@translates("gather", "dynamic_gather")
def _gather(call: Call, x: Tensor, indices: Tensor, *given: Tensor) -> Tensor:
    build, indices = call.build, call.build.indices(indices)
    numbers = SliceDimensions(
        call.integers("offset_dims"),
        call.integers("collapsed_slice_dims"),
        call.integers("start_index_map"),
        call.integer("index_vector_dim"),
        call.integers("operand_batching_dims"),
        call.integers("start_indices_batching_dims"),
    )
    sizes = build.cast(given[0], indices.dtype) if given else call.integers("slice_sizes")
    return build(
        "XlaGather", x, indices, sizes, dimension_numbers=numbers, indices_are_sorted=False
    )


@translates("torch_index_select")
def _index_select(call: Call, x: Tensor, indices: Tensor) -> Tensor:
    build, axis = call.build, call.integer("dim")
    return build("GatherV2", x, build.indices(indices), axis, batch_dims=call.integer("batch_dims"))
