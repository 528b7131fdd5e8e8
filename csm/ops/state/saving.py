"""The ops of which a Saver's save is made."""

from contextlib import suppress
from pathlib import Path

from csm.checkpoint.index import absolute_prefix, index_path
from csm.checkpoint.staging import changeable
from csm.checkpoint.values import as_tensor
from csm.checkpoint.writer import Part, merge, write_parts
from csm.dtypes import Array, DType
from csm.errors import Error, invalid
from csm.ops.context import Context
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.state.restoring import names_and_slices, parse_slice, prefix_in
from csm.ops.traits import Effect


@op(
    "SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: *dtypes)",
    effect=Effect.ACTS,
    files="write",
)
def save(
    prefix: Array,
    tensor_names: Array,
    shape_and_slices: Array,
    tensors: list[Array],
    *,
    dtypes: tuple[DType, ...],
    context: Context,
) -> None:
    parts = parts_to_save(tensor_names, shape_and_slices, tensors, dtypes)
    write_parts(prefix_in(prefix), parts, context.files.writable)


def parts_to_save(
    tensor_names: Array, shape_and_slices: Array, tensors: list[Array], dtypes: tuple[DType, ...]
) -> list[Part]:
    parts = []
    names = names_and_slices(tensor_names, shape_and_slices, len(tensors))
    for (name, text), tensor, dtype in zip(names, tensors, dtypes, strict=True):
        array, _ = as_tensor(tensor, dtype)
        shape, extents = parse_slice(text) if text else (array.shape, None)
        parts.append(Part(name, dtype, array, shape, extents))
    return parts


@op(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string)",
    effect=Effect.ACTS,
    files="write",
)
def merge_checkpoints(
    checkpoint_prefixes: Array,
    destination_prefix: Array,
    *,
    delete_old_dirs: bool = True,
    allow_missing_files: bool = False,
    context: Context,
) -> None:
    if checkpoint_prefixes.ndim != 1:
        raise invalid("checkpoint_prefixes must be a vector")
    scalar_of(destination_prefix, "destination_prefix")
    gate = context.files.writable
    prefixes = list(map(absolute_prefix, checkpoint_prefixes))
    present = {prefix: gate(index_path(prefix)).exists() for prefix in prefixes}
    for prefix in prefixes:
        if not present[prefix] and not allow_missing_files:
            raise invalid(f"there is no checkpoint at {prefix} to merge")
    if not any(present.values()):
        raise invalid("there is no checkpoint to merge")
    merge([prefix for prefix in prefixes if present[prefix]], prefix_in(destination_prefix), gate)
    folders: set[Path] = {index_path(prefix).parent for prefix in prefixes}
    for folder in folders if delete_old_dirs else ():
        with suppress(OSError, Error):  # it still holds files, or is not the model's to remove
            changeable(folder, gate).rmdir()


@op(
    "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> filename: string",
    shape=scalar,
)
def sharded_filename(basename: Array, shard: Array, num_shards: Array) -> bytes:
    numbers = scalar_of(shard, "shard"), scalar_of(num_shards, "num_shards")
    return b"%s-%05d-of-%05d" % (scalar_of(basename, "basename"), *numbers)


@op("ShardedFilespec(basename: string, num_shards: int32) -> filename: string", shape=scalar)
def sharded_filespec(basename: Array, num_shards: Array) -> bytes:
    count = scalar_of(num_shards, "num_shards")
    return b"%s-?????-of-%05d" % (scalar_of(basename, "basename"), count)
