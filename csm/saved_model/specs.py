"""Descriptions of the tensors and composite values that a function takes and gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from csm.dtypes import Array, DType, Shape, format_shape, shapes_agree
from csm.errors import invalid
from csm.saved_model.conversion import to_tensor


class SparseTensor(NamedTuple):
    indices: Array
    values: Array
    dense_shape: Array


class RaggedTensor(NamedTuple):
    flat_values: Array
    nested_row_splits: tuple[Array, ...]


class TensorSpec(NamedTuple):
    dtype: DType
    shape: Shape

    def __repr__(self) -> str:
        return f"{self.dtype}{format_shape(self.shape)}"

    def convert(self, value: Any) -> Array:
        tensor = to_tensor(value, self.dtype)
        if not shapes_agree(self.shape, tensor.shape):
            shapes = format_shape(self.shape), format_shape(tensor.shape)
            raise invalid("expected shape {}, but got {}".format(*shapes))
        return tensor

    @property
    def specificity(self) -> int:
        return 0 if self.shape is None else 1 + sum(size is not None for size in self.shape)


class CompositeSpec(NamedTuple):
    """A value that a graph sees as several tensors, its `components`."""

    kind: str
    components: tuple[TensorSpec, ...]
    join: Callable[[Sequence[Array]], Any] = tuple
    whole: TensorSpec | None = None

    def __repr__(self) -> str:
        return f"{self.kind} {self.whole or list(self.components)}"

    def split(self, value: Any) -> list[Any]:
        """The parts of one of csm's named tuples, of TensorFlow's own classes, or of a tuple."""
        fields = {"sparse": SparseTensor._fields, "ragged": RaggedTensor._fields}.get(self.kind)
        if fields and all(hasattr(value, field) for field in fields):
            value = [getattr(value, field) for field in fields]
        elif fields and isinstance(value, dict) and value.keys() == set(fields):
            value = [value[field] for field in fields]
        elif not isinstance(value, tuple):
            wanted = f"a csm.{self.kind.title()}Tensor" if fields else "a tuple of its parts"
            raise invalid(f"expected {self!r}, as {wanted}, but got {type(value).__name__}")
        is_ragged = self.kind == "ragged" and len(value) == 2 and isinstance(value[1], list | tuple)
        parts = [value[0], *value[1]] if is_ragged else list(value)
        if len(parts) != len(self.components):
            raise invalid(f"expected {self!r}, of {len(self.components)} parts, not {len(parts)}")
        return parts


Spec = TensorSpec | CompositeSpec


def sparse_spec(dtype: DType, shape: Shape) -> CompositeSpec:
    rank = None if shape is None else len(shape)
    components = (
        TensorSpec(DType.int64, (None, rank)),
        TensorSpec(dtype, (None,)),
        TensorSpec(DType.int64, (rank,)),
    )
    return CompositeSpec("sparse", components, SparseTensor._make, TensorSpec(dtype, shape))


def ragged_spec(dtype: DType, shape: Shape, ragged_rank: int, splits_dtype: DType) -> Spec:
    if ragged_rank == 0:
        return TensorSpec(dtype, shape)
    values = TensorSpec(dtype, None if shape is None else (None, *shape[ragged_rank + 1 :]))
    components = (values, *[TensorSpec(splits_dtype, (None,))] * ragged_rank)
    return CompositeSpec("ragged", components, _join_ragged, TensorSpec(dtype, shape))


def _join_ragged(parts: Sequence[Array]) -> RaggedTensor:
    return RaggedTensor(parts[0], tuple(parts[1:]))


def components_of(spec: Spec) -> tuple[TensorSpec, ...]:
    return (spec,) if isinstance(spec, TensorSpec) else spec.components


def convert(spec: Spec, value: Any) -> list[Array]:
    """A caller's value as the tensors that the graph sees."""
    if isinstance(spec, TensorSpec):
        return [spec.convert(value)]
    return [part.convert(x) for part, x in zip(spec.components, spec.split(value), strict=True)]
