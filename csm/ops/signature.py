"""The notation for an op's arguments: `ConcatV2(values: N*T, axis: Tidx=int32) -> output: T`.

| An argument's type | Means |
|---|---|
| `int64` | that dtype |
| `T` | the dtype in attribute `T`; `T=int32` also gives the attribute's default |
| `N*T` | as many tensors as attribute `N` says |
| `*Tin` | one tensor for each dtype in the list attribute `Tin` |
| `&T` | a reference to a TF1 variable or resource |
"""

from csm.dtypes import DType
from csm.errors import invalid
from csm.proto.attrs import Attrs

MAX_LIST_LENGTH = 1 << 20


class Argument:
    """It `is_handle` if a kernel deals in the resource itself, not in a tensor that holds it."""

    def __init__(self, text: str) -> None:
        self.name, kind = map(str.strip, text.split(":"))
        kind, _, default = kind.partition("=")
        self.count_attr, star, element = kind.removeprefix("&").rpartition("*")
        self.dtype = DType.__members__.get(element)
        self.default = DType[default] if default else None
        self.type_attr = "" if self.dtype else element
        self.is_list, self.is_ref = bool(star), kind.startswith("&")
        self.is_handle = self.is_ref or self.dtype is DType.resource

    def dtypes(self, attrs: Attrs) -> list[DType]:
        """The dtype of each tensor that this argument stands for."""
        if self.is_list and not self.count_attr:
            return list(attrs[self.type_attr])
        dtype = self.dtype or attrs[self.type_attr]
        if not self.is_list:
            return [dtype]
        if not 0 <= (count := attrs[self.count_attr]) <= MAX_LIST_LENGTH:
            raise invalid(f"{self.count_attr} must be from 0 to {MAX_LIST_LENGTH}, not {count}")
        return [dtype] * count


class Signature:
    def __init__(self, text: str) -> None:
        inputs, _, outputs = text.partition("(")[2].partition(")")
        self.inputs, self.outputs = _arguments(inputs), _arguments(outputs.replace("->", ""))
        arguments = self.inputs + self.outputs
        self.default_types = {arg.type_attr: arg.default for arg in arguments if arg.default}


def _arguments(text: str) -> list[Argument]:
    return [Argument(item) for item in text.split(",") if item.strip()]
