"""Saving and restoring in TensorFlow's first format, where a checkpoint is one file."""

import glob

import numpy as np

from csm.checkpoint import regions
from csm.checkpoint.reader import TensorInfo
from csm.checkpoint.single_file import find_tensor, write_file
from csm.dtypes import Array, DType
from csm.errors import not_found
from csm.ops.context import Context
from csm.ops.registry import op
from csm.ops.state.restoring import prefix_in, wanted_region
from csm.ops.state.saving import parts_to_save
from csm.ops.traits import Effect


@op(
    "SaveSlices(filename: string, tensor_names: string, shapes_and_slices: string, data: *T)",
    effect=Effect.ACTS,
    files="write",
)
def save_slices_to_file(
    filename: Array,
    tensor_names: Array,
    slices: Array,
    tensors: list[Array],
    *,
    T: tuple[DType, ...],
    context: Context,
) -> None:
    parts = parts_to_save(tensor_names.ravel(), slices.ravel(), tensors, T)
    write_file(prefix_in(filename), parts, context.files.writable)


@op("Save(filename: string, tensor_names: string, data: *T)", effect=Effect.ACTS, files="write")
def save_to_file(
    filename: Array, names: Array, tensors: list[Array], *, T: tuple[DType, ...], context: Context
) -> None:
    whole = np.full(len(tensors), b"", object)
    save_slices_to_file(filename, names, whole, tensors, T=T, context=context)


_FROM_FILES = "(file_pattern: string, tensor_name: string{}) -> tensor: dt"
_HINT = {"preferred_shard": -1}


@op("Restore" + _FROM_FILES.format(""), effect=Effect.ACTS, files="read", ignores=_HINT)
@op(
    "RestoreSlice" + _FROM_FILES.format(", shape_and_slice: string"),
    effect=Effect.ACTS,
    files="read",
    ignores=_HINT,
)
def restore_from_files(
    pattern: Array, name: Array, part: Array | None = None, *, dt: DType, context: Context
) -> Array:
    allowed = context.files.readable(prefix_in(pattern))
    matches = [str(allowed)] if allowed.exists() else sorted(glob.glob(str(allowed)))  # noqa: PTH207
    if not matches:
        raise not_found(f"no checkpoint file matches {allowed}")
    saved = find_tensor([context.files.readable(match) for match in matches], name.item())
    info = TensorInfo(saved.dtype, saved.shape)
    region = wanted_region(saved.name, b"" if part is None else part.item(), dt, info, context)
    return saved.read(region or regions.whole(saved.shape))
