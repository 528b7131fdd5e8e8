"""Set operations along the last axis of dense and sparse tensors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import numpy.ma  # or NumPy's set functions would import it in the course of a call

from csm.dtypes import Array
from csm.errors import invalid, listing
from csm.ops.context import Context
from csm.ops.registry import op
from csm.ops.sparse.entries import INT64, check_entries, check_parts, group, sizes_in

_RESULT = "result_indices: int64, result_values: T, result_shape: int64"
_OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "a-b": np.setdiff1d,
    "b-a": lambda a, b: np.setdiff1d(b, a),
    "intersection": np.intersect1d,
    "union": np.union1d,
}


class _Sets(NamedTuple):
    """A tensor of sets: each member, and the index of the set that it is in."""

    owners: Array
    members: Array
    shape: list[int]


def _check_rank(rank: int) -> None:
    if rank < 2:
        raise invalid(f"a tensor of sets must have rank 2 or more, not {rank}")


def _dense_sets(tensor: Array) -> _Sets:
    _check_rank(tensor.ndim)
    owners = np.indices(tensor.shape, INT64)[:-1].reshape(tensor.ndim - 1, tensor.size).T
    return _Sets(owners, tensor.ravel(), list(tensor.shape[:-1]))


def _sparse_sets(indices: Array, values: Array, shape: Array, validate: bool) -> _Sets:
    check_parts(indices, values, shape)
    _check_rank(len(shape))
    check_entries(indices, values, shape, validate)
    return _Sets(indices[:, :-1], values, sizes_in(shape)[:-1])


def _combine(a: _Sets, b: _Sets, operation: str) -> tuple[Array, Array, Array]:
    if operation.lower() not in _OPERATIONS:
        raise invalid(f"set_operation must be one of {listing(_OPERATIONS)}, not {operation!r}")
    if a.shape != b.shape:
        raise invalid(f"cannot combine sets arranged as {a.shape} and as {b.shape}")
    owners, owner_codes = group(np.concatenate([a.owners, b.owners]))
    members, member_codes = np.unique(np.concatenate([a.members, b.members]), return_inverse=True)
    pairs = owner_codes * len(members) + member_codes
    kept = _OPERATIONS[operation.lower()](pairs[: len(a.members)], pairs[len(a.members) :])
    owner_codes, member_codes = np.divmod(kept, len(members))
    columns = np.arange(len(kept)) - np.searchsorted(owner_codes, owner_codes)
    shape = np.array([*a.shape, columns.max(initial=-1) + 1], INT64)
    return np.column_stack([owners[owner_codes], columns]), members[member_codes], shape


def _sparse_operand(name: str) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64"


@op(f"DenseToDenseSetOperation(set1: T, set2: T) -> {_RESULT}", ignores={"validate_indices": True})
def dense_to_dense(a: Array, b: Array, *, set_operation: str) -> tuple[Array, Array, Array]:
    return _combine(_dense_sets(a), _dense_sets(b), set_operation)


@op(f"DenseToSparseSetOperation(set1: T, {_sparse_operand('set2')}) -> {_RESULT}")
def dense_to_sparse(
    a: Array,
    indices: Array,
    values: Array,
    shape: Array,
    *,
    set_operation: str,
    validate_indices: bool = True,
) -> tuple[Array, Array, Array]:
    b = _sparse_sets(indices, values, shape, validate_indices)
    return _combine(_dense_sets(a), b, set_operation)


@op(
    f"SparseToSparseSetOperation({_sparse_operand('set1')}, {_sparse_operand('set2')}) -> {_RESULT}"
)
def sparse_to_sparse(
    *parts: Array, set_operation: str, validate_indices: bool = True
) -> tuple[Array, Array, Array]:
    a, b = (
        _sparse_sets(indices, values, shape, validate_indices)
        for indices, values, shape in (parts[:3], parts[3:])
    )
    return _combine(a, b, set_operation)


@op(f"SetSize({_sparse_operand('set')}) -> size: int32")
def set_size(
    indices: Array, values: Array, shape: Array, *, validate_indices: bool = True, context: Context
) -> Array:
    sets = _sparse_sets(indices, values, shape, validate_indices)
    context.reserve(sets.shape, np.dtype(np.int32))
    member_codes = np.unique(values, return_inverse=True)[1]
    pairs, _ = group(np.column_stack([sets.owners, member_codes]))
    sizes = np.zeros(sets.shape, np.int32)
    np.add.at(sizes, tuple(pairs.T[:-1]), 1)
    return sizes
