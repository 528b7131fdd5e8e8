from collections.abc import Iterable, Sequence
from typing import Any

from csm.c_api.binding.handles import Handle, Tensor, TF_Buffer
from csm.c_api.binding.ops import Subject, TFE_Op
from csm.dtypes import DType
from csm.saved_model.calling.lifetime import Routine
from csm.saved_model.specs import TensorSpec

class Call(Subject):
    def __init__(
        self,
        label: str,
        routine: Routine,
        inputs: Iterable[tuple[str, TensorSpec]],
        result_dtypes: Iterable[DType],
        order: Iterable[int] | None = None,
    ) -> None: ...
    @property
    def label(self) -> str: ...
    def forget(self) -> None: ...
    def describe(self) -> str: ...

class Runner(Handle):
    @property
    def calls(self) -> dict[Any, Call]: ...

def TFE_Execute(op: TFE_Op, room: int | None = None) -> list[Tensor]: ...
def TF_SessionRun(
    session: Runner,
    run_options: TF_Buffer | None,
    feeds: Sequence[tuple[Handle, int]],
    feed_values: list[Tensor],
    fetches: Sequence[tuple[Handle, int]],
    targets: Sequence[Handle],
    run_metadata: TF_Buffer | None,
) -> list[Tensor]: ...
