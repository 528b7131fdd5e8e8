"""What csm adds for looking at models: names, variables and fingerprints."""

from collections.abc import Iterable
from typing import NamedTuple

from csm import fingerprint
from csm.c_api.binding.handles import Handle, Tensor, copy_array
from csm.c_api.functions.saved_models import (
    Listing,
    TF_FunctionMetadata,
    TF_SavedModel,
    TF_TensorSpec,
    dotted,
)
from csm.errors import data_loss, invalid
from csm.saved_model.calling.variables import Variable


class CSM_Fingerprint(NamedTuple):
    saved_model_checksum: int
    graph_def_program_hash: int
    signature_def_hash: int
    saved_object_graph_hash: int
    checkpoint_hash: int


class CSM_Names(Listing):
    def __init__(self, paths: Iterable[str | tuple[str, ...]]) -> None:
        super().__init__(map(dotted, paths))


class CSM_Variable(Handle):
    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.spec = TF_TensorSpec(variable.dtype, variable.shape)


def CSM_Start() -> None:
    """Getting here is all that it takes."""


def CSM_ListSignatures(saved: TF_SavedModel) -> CSM_Names:
    return CSM_Names(saved.model.signatures)


def CSM_ListFunctions(saved: TF_SavedModel) -> CSM_Names:
    return CSM_Names(saved.model.function_paths())


def CSM_ListVariables(saved: TF_SavedModel) -> CSM_Names:
    return CSM_Names(saved.model.variable_paths())


def CSM_NamesSize(names: CSM_Names) -> int:
    return len(names.items)


CSM_NamesGet = Listing.item


def CSM_FunctionMetadataNumOutputs(metadata: TF_FunctionMetadata) -> int:
    return metadata.most_results


def CSM_GetSavedModelVariable(saved: TF_SavedModel, path: str) -> CSM_Variable:
    return saved.lend(CSM_Variable, path, saved.model.variable, saved.model.variable_paths)


def CSM_VariableSpec(held: CSM_Variable) -> TF_TensorSpec:
    return held.spec


def CSM_ReadVariable(held: CSM_Variable) -> Tensor:
    return copy_array(held.variable.numpy(), held.variable.dtype)


def CSM_AssignVariable(held: CSM_Variable, value: Tensor) -> None:
    variable = held.variable
    if value.dtype != variable.dtype:
        raise invalid(f"variable {variable.path!r} is {variable.dtype}, not {value.dtype}")
    variable.assign(value.view())


def CSM_ComputeFingerprint(folder: str) -> CSM_Fingerprint:
    return CSM_Fingerprint(*fingerprint.compute(folder).hashes().values())


def CSM_ReadFingerprint(folder: str) -> CSM_Fingerprint:
    return CSM_Fingerprint(*fingerprint.read(folder).hashes().values())


def CSM_VerifyModel(folder: str) -> None:
    if problems := fingerprint.verify(folder).problems:
        raise data_loss("; ".join(f"{x.kind} {x.name!r}: {x.detail}" for x in problems))
