"""Contexts, and single ops that run at once on their NumPy kernels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from csm.c_api.binding.handles import Handle, Tensor, copy_array
from csm.c_api.functions.attributes import implied_attrs
from csm.c_api.functions.calls import TFE_Op, check_room
from csm.c_api.functions.devices import absence_of
from csm.c_api.functions.settings import TFE_ContextOptions, options_of
from csm.dtypes import Array, DType
from csm.errors import Error, from_exception, invalid, not_found, unimplemented
from csm.graph.importing import Library
from csm.ops.context import Site
from csm.ops.registry import Op, find_op
from csm.process.forking import cached_property
from csm.proto import messages
from csm.proto.attrs import decode_attrs
from csm.runtime.engine import Engine
from csm.runtime.execution.context import Context

_MAX_KERNELS = 1024
_MAX_KEPT_ATTR_BYTES = 4096


class _Kernel(NamedTuple):
    run: Callable[[Context, Sequence[Array]], list[Array]]
    result_dtypes: list[DType]
    keeps_inputs: bool


class TFE_Context(Handle):
    def __init__(self, options: TFE_ContextOptions | None) -> None:
        self.options = options_of(options)
        # Kept for speed, and so that a seeded random op goes on with its sequence.
        self.kernels: dict[object, _Kernel] = {}

    @cached_property
    def engine(self) -> Engine:
        """An op that the host runs is the host's own request, so it may use any file."""
        options = self.options._replace(allow_read="/", allow_write="/")
        return Engine(Library(messages.FunctionDefLibrary()), options)


class _SingleOp(TFE_Op):
    def __init__(self, context: TFE_Context, op_type: str) -> None:
        if (op := find_op(op_type)) is None:
            raise not_found(f"csm does not know the op {op_type!r}")
        self.context = context
        self.op = op
        self.inputs = []
        self.list_lengths: list[int] = []
        self.attrs: dict[str, bytes] = {}
        self.failure: Error | None = None
        self._early_attrs: tuple[str, ...] = ()

    def add(self, handles: list[Tensor]) -> None:
        if not self.inputs:
            self._early_attrs = tuple(self.attrs)
        self.inputs += [handle.shared() for handle in handles]

    def note_failure(self, error: Error) -> None:
        self.failure = self.failure or Error(error.code, error.message)

    def execute(self, inputs: list[Tensor], room: int | None) -> list[Tensor]:
        lengths, self.list_lengths = tuple(self.list_lengths), []
        if self.failure:
            raise self.failure.within(self.op.name)
        try:
            kernel = self._kernel(tuple([tensor.dtype for tensor in inputs]), lengths)
            check_room(len(kernel.result_dtypes), room)
            arrays = [x.view().copy() if kernel.keeps_inputs else x.view() for x in inputs]
            with np.errstate(all="ignore"):
                results = kernel.run(Context(self.context.engine.environment), arrays)
        except Exception as cause:
            raise from_exception(cause).within(self.op.name) from None
        pairs = zip(results, kernel.result_dtypes, strict=True)
        return [copy_array(array, dtype, as_handle=True) for array, dtype in pairs]

    def _kernel(self, dtypes: tuple[DType, ...], lengths: tuple[int, ...]) -> _Kernel:
        kernels = self.context.kernels
        key = self.op, dtypes, lengths, self._early_attrs, *self.attrs.items()
        if (kernel := kernels.get(key)) is None:
            # As in TensorFlow, a dtype that an input has settled stays. cppflow counts on it.
            settled = {x.type_attr for x in self.op.signature.inputs if not x.is_list}
            late = settled - set(self._early_attrs)
            attrs = {name: value for name, value in self.attrs.items() if name not in late}
            kernel = _bind(self.op, attrs, dtypes, lengths, self.context.engine.optimize)
            if len(kernels) >= _MAX_KERNELS:
                kernels.clear()
            if sum(map(len, self.attrs.values())) <= _MAX_KEPT_ATTR_BYTES:
                kernels[key] = kernel
        return kernel


def _bind(
    op: Op,
    encoded: dict[str, bytes],
    dtypes: tuple[DType, ...],
    lengths: tuple[int, ...],
    optimize: bool,
) -> _Kernel:
    if any(argument.is_ref for argument in (*op.signature.inputs, *op.signature.outputs)):
        raise unimplemented("an op on references runs only in a graph")
    given = decode_attrs({name: messages.AttrValue.FromString(x) for name, x in encoded.items()})
    attrs = op.complete(given | implied_attrs(op, given, dtypes, lengths))
    results = op.output_dtypes(attrs)
    run = (op.bind_fast if optimize else op.bind)(attrs, Site(op.name))
    return _Kernel(run, results, not op.is_pure or DType.variant in results)


TFE_NewContext = TFE_Context
TFE_NewOp = _SingleOp


def TFE_OpAddInput(op: TFE_Op, handle: Tensor) -> None:
    _single(op).add([handle])


def TFE_OpAddInputList(op: TFE_Op, handles: list[Tensor]) -> None:
    _single(op).add(handles)
    _single(op).list_lengths.append(len(handles))


def TFE_OpSetDevice(op: TFE_Op, device: str) -> None:
    op.device_error = absence_of(device)


def TFE_TensorHandleCopyToDevice(handle: Tensor, context: TFE_Context, device: str) -> Tensor:
    if error := absence_of(device):
        raise error
    return handle.shared(as_handle=True)


def _single(op: TFE_Op) -> _SingleOp:
    if not isinstance(op, _SingleOp):
        raise invalid("a function's call op is given all its inputs when it is made")
    return op
