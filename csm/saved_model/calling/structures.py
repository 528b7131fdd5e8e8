"""The nested lists, tuples and dicts in which a saved function takes and gives its tensors."""

from collections import namedtuple
from collections.abc import Iterator
from functools import lru_cache
from keyword import iskeyword
from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.proto.messages import Message
from csm.proto.tensors import decode_shape, decode_tensor
from csm.saved_model.specs import CompositeSpec, Spec, TensorSpec, ragged_spec, sparse_spec

_MAX_COMPONENTS = 1 << 16


def decode_structure(proto: Message) -> Any:
    """A StructuredValue as Python values, with specs in place of tensors."""
    kind = proto.WhichOneof("kind")
    value: Any = getattr(proto, kind) if kind else None
    match kind:
        case "tensor_spec_value" | "bounded_tensor_spec_value":
            return TensorSpec(DType.from_proto(value.dtype), decode_shape(value.shape))
        case "list_value":
            return [decode_structure(item) for item in value.values]
        case "tuple_value":
            return tuple(decode_structure(item) for item in value.values)
        case "dict_value":
            return {key: decode_structure(value.fields[key]) for key in sorted(value.fields)}
        case "named_tuple_value":
            record = _record_class(value.name, tuple(pair.key for pair in value.values))
            return record(*[decode_structure(pair.value) for pair in value.values])
        case "type_spec_value":
            return decode_type_spec(value)
        case "tensor_shape_value":
            return decode_shape(value)
        case "tensor_dtype_value":
            return DType.from_proto(value)
        case "tensor_value" | "numpy_value":
            return decode_tensor(value)
        case "none_value":
            return None
    return value


def decode_type_spec(proto: Message) -> Spec:
    state = decode_structure(proto.type_state)
    match proto.type_spec_class, state:
        case proto.SPARSE_TENSOR_SPEC, (shape, DType() as dtype):
            return sparse_spec(dtype, shape)
        case proto.RAGGED_TENSOR_SPEC, (shape, DType() as dtype, int(rank), DType() as splits):
            if 0 <= rank < _MAX_COMPONENTS:
                return ragged_spec(dtype, shape, rank, splits)
        case proto.INDEXED_SLICES_SPEC, (_, DType() as dtype, DType() as indices, dense, _):
            parts = [TensorSpec(kind, None) for kind in (dtype, indices, dense) if kind]
            return CompositeSpec("indexed slices", tuple(parts))
        case proto.EXTENSION_TYPE_SPEC | proto.REGISTERED_TYPE_SPEC, _:
            if len(parts := flat_specs(state)) == proto.num_flat_components:
                return CompositeSpec(proto.type_spec_class_name, tuple(parts))
    # Datasets, optionals and the like are opaque, and cannot be passed in.
    count = min(max(proto.num_flat_components, 1), _MAX_COMPONENTS)
    return CompositeSpec(proto.type_spec_class_name, (TensorSpec(DType.variant, None),) * count)


def flat_specs(structure: Any) -> list[TensorSpec]:
    """The tensors of a structure in TensorFlow's order: depth first, and dicts by sorted key."""
    if isinstance(structure, TensorSpec):
        return [structure]
    if isinstance(structure, CompositeSpec):
        return list(structure.components)
    items = structure.values() if isinstance(structure, dict) else structure
    is_nested = isinstance(structure, dict | list | tuple)
    return [spec for item in items for spec in flat_specs(item)] if is_nested else []


def rebuild(structure: Any, tensors: Iterator[Array]) -> Any:
    """`structure` with the next of `tensors` for each of its specs."""
    if isinstance(structure, TensorSpec):
        return next(tensors)
    if isinstance(structure, CompositeSpec):
        return structure.join([next(tensors) for _ in structure.components])
    if isinstance(structure, dict):
        return {key: rebuild(item, tensors) for key, item in structure.items()}
    if isinstance(structure, list | tuple):
        items = [rebuild(item, tensors) for item in structure]
        return getattr(structure, "_make", type(structure))(items)
    return structure.copy() if isinstance(structure, np.ndarray) else structure


def split_signature(structure: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The positional and the keyword arguments that a trace was made for."""
    match structure:
        case (tuple() | list() as positional, dict() as named):
            return tuple(positional), named
    raise invalid("a function's saved arguments are not a tuple and a dict")


@lru_cache(maxsize=256)
def _record_class(name: str, fields: tuple[str, ...]) -> Any:
    is_usable = name.isidentifier() and not iskeyword(name)
    return namedtuple(name if is_usable else "Record", fields, rename=True)
