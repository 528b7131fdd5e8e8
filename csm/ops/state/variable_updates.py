"""Ops that update part of a variable. Each comes for a resource and for a TF1 reference."""

from csm.dtypes import Array, DType
from csm.ops.arrays.scatter import (
    COMBINERS,
    ND_SUFFIXES,
    assign_slice,
    scatter_rows,
    scatter_slices,
)
from csm.ops.arrays.slicing import strided_index
from csm.ops.context import Context
from csm.ops.registry import op
from csm.ops.resources import Variable
from csm.ops.state.variables import variable_of
from csm.ops.traits import Effect

_UPDATES = "indices: Tindices, updates: T"


def _register_row_updates(suffix: str) -> None:
    @op(
        f"Scatter{suffix}(ref: &T, {_UPDATES}) -> output_ref: &T",
        effect=Effect.WRITES,
        ignores={"use_locking": suffix == "Update"},
    )
    def update_ref(
        ref: object, indices: Array, updates: Array, *, T: DType, context: Context
    ) -> Variable:
        variable = variable_of(ref, T)
        with variable.mutate() as target:
            scatter_rows(target, indices, updates, COMBINERS[suffix], context)
        return variable

    @op(
        f"ResourceScatter{suffix}(resource: resource, indices: Tindices, updates: dtype)",
        effect=Effect.UPDATES,
    )
    def update_resource(
        handle: object, indices: Array, updates: Array, *, dtype: DType, context: Context
    ) -> None:
        update_ref(handle, indices, updates, T=dtype, context=context)


def _register_slice_updates(suffix: str) -> None:
    @op(
        f"ScatterNd{suffix}(ref: &T, {_UPDATES}) -> output_ref: &T",
        effect=Effect.WRITES,
        ignores={"use_locking": suffix == "Update"},
    )
    def update_ref(
        ref: object,
        indices: Array,
        updates: Array,
        *,
        T: DType,
        context: Context,
        bad_indices_policy: str = "",
    ) -> Variable:
        variable = variable_of(ref, T)
        with variable.mutate() as target:
            scatter_slices(target, indices, updates, COMBINERS[suffix], bad_indices_policy, context)
        return variable

    @op(
        f"ResourceScatterNd{suffix}(ref: resource, {_UPDATES})",
        effect=Effect.UPDATES,
        ignores={"use_locking": True},
    )
    def update_resource(
        handle: object,
        indices: Array,
        updates: Array,
        *,
        T: DType,
        context: Context,
        bad_indices_policy: str = "",
    ) -> None:
        update_ref(
            handle, indices, updates, T=T, context=context, bad_indices_policy=bad_indices_policy
        )


for _suffix in COMBINERS:
    _register_row_updates(_suffix)
for _suffix in ND_SUFFIXES:
    _register_slice_updates(_suffix)


def _register_slice_assignment(notation: str) -> None:
    gives_ref = "->" in notation

    @op(notation, effect=Effect.WRITES if gives_ref else Effect.UPDATES)
    def assign_strided_slice(
        handle: object,
        begin: Array,
        end: Array,
        strides: Array,
        value: Array,
        *,
        T: DType,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> Variable | None:
        masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
        variable = variable_of(handle, T)
        with variable.mutate() as target:
            assign_slice(target, strided_index(begin, end, strides, *masks), value)
        return variable if gives_ref else None


_SLICE = "begin: Index, end: Index, strides: Index, value: T"
_register_slice_assignment(f"StridedSliceAssign(ref: &T, {_SLICE}) -> output_ref: &T")
_register_slice_assignment(f"ResourceStridedSliceAssign(ref: resource, {_SLICE})")
