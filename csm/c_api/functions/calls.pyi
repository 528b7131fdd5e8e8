from collections.abc import Iterable
from typing import Any

from csm.c_api.binding.handles import Handle, Tensor, TF_Buffer
from csm.dtypes import DType
from csm.errors import Error
from csm.saved_model.calling.lifetime import Routine
from csm.saved_model.specs import TensorSpec

class Call:
    def __init__(
        self,
        label: str,
        routine: Routine,
        inputs: Iterable[tuple[str, TensorSpec]],
        result_dtypes: Iterable[DType],
        order: Iterable[int] | None = None,
    ) -> None: ...
    def forget(self) -> None: ...
    def describe(self) -> str: ...

class TFE_Op(Handle):
    inputs: list[Tensor]
    device_error: Error | None
    def execute(self, inputs: list[Tensor], room: int | None) -> list[Tensor]: ...

class Runner(Handle):
    @property
    def calls(self) -> dict[Any, Call]: ...

def check_room(needed: int, room: int | None) -> None: ...
def TFE_Execute(op: TFE_Op, room: int | None = None) -> list[Tensor]: ...
def TF_SessionRun(
    session: Runner,
    run_options: TF_Buffer | None,
    feeds: list[tuple[Handle, int]],
    feed_values: list[Tensor],
    fetches: list[tuple[Handle, int]],
    targets: list[Handle],
    run_metadata: TF_Buffer | None,
) -> list[Tensor]: ...
