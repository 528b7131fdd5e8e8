"""Make the functions of `csm.c_api` from their declarations."""

import operator
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from csm.c_api.binding.declarations import Declaration, Parameter, read_constants, read_declarations
from csm.c_api.binding.handles import Tensor, copy_array
from csm.c_api.binding.implementations import failure, find
from csm.c_api.functions.plain import TF_SetStatus, TF_Status
from csm.c_api.locations import get_include
from csm.dtypes import Array, DType
from csm.errors import Code, from_exception, invalid
from csm.saved_model.conversion import to_tensor

_RECORDS = ("TF_Output", "TF_Input", "TF_TString", "TF_AttrMetadata", "CSM_Fingerprint")
_FAILURES = {"int": -1, "int64_t": -1, "size_t": 0}
Check = Callable[[Any], Any]


def tensor_from_numpy(value: Any, dtype: int | None = None) -> Tensor:
    """A TF_Tensor that holds a copy of `value`, converted to `dtype` if that is given."""
    try:
        kind = DType.from_numpy(np.asarray(value).dtype) if dtype is None else DType(dtype)
        return copy_array(to_tensor(value, kind), kind)
    except Exception as cause:
        raise from_exception(cause) from None


def tensor_to_numpy(tensor: Tensor) -> Array:
    """A copy of the value of a TF_Tensor or a TFE_TensorHandle."""
    if not isinstance(tensor, Tensor) or tensor.is_deleted:
        raise invalid(f"expected a TF_Tensor or a TFE_TensorHandle, but got {tensor!r}")
    try:
        return tensor.view().copy()
    except Exception as cause:
        raise from_exception(cause) from None


@cache
def namespace() -> dict[str, Any]:
    include = Path(get_include())
    return {
        **{name: _constant(name, number) for name, number in read_constants(include).items()},
        **{name: _Function(declared) for name, declared in read_declarations(include).items()},
        **{name: find(name) for name in _RECORDS},
        "tensor_from_numpy": tensor_from_numpy,
        "tensor_to_numpy": tensor_to_numpy,
    }


class _Function:
    """Checks its arguments as the bridge checks a C host's, and turns exceptions into a status."""

    def __init__(self, declaration: Declaration) -> None:
        self.__name__, self.__doc__ = declaration.name, declaration.prototype
        self._declaration = declaration
        self._inputs = declaration.inputs
        self._checks = [_check_for(parameter) for parameter in self._inputs]
        self._has_status = declaration.has_status

    def __repr__(self) -> str:
        names = [parameter.name for parameter in self._inputs] + ["status"] * self._has_status
        return f"<{self.__name__}({', '.join(names)})>"

    def __call__(self, *arguments: Any) -> Any:
        given, status = self._split(arguments)
        try:
            result = self._run(given)
            code, message = Code.OK, ""
        except Exception as cause:
            error = failure(cause, given[0] if given and not self._has_status else None)
            result, code, message = self._failed_result(), error.code, error.message
        if isinstance(status, TF_Status):
            TF_SetStatus(status, code, message)
        return result

    def _split(self, arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
        if self._declaration.home == "UNIMPLEMENTED":
            return (), next((each for each in arguments if isinstance(each, TF_Status)), None)
        left_out = self._inputs[len(arguments) :]
        if not self._has_status and all(parameter.is_nullable for parameter in left_out):
            arguments += (None,) * len(left_out)
        if len(arguments) != len(self._inputs) + self._has_status:
            raise TypeError(f"{self!r} cannot take {len(arguments)} arguments")
        return (arguments[:-1], arguments[-1]) if self._has_status else (arguments, None)

    def _run(self, given: tuple[Any, ...]) -> Any:
        declaration = self._declaration
        if declaration.is_deleter and given[0] is None:
            return None
        function = None if declaration.is_deleter else find(declaration.name)
        values = list(map(self._accept, self._inputs, self._checks, given))
        try:
            result: Any = function and function(*values)
        finally:
            if values and self._inputs[0].role == "TAKEN" and values[0].is_owned:
                values[0].delete()
        if declaration.is_owned:
            result.is_owned = True
        return result

    def _accept(self, parameter: Parameter, check: Check, value: Any) -> Any:
        try:
            return check(value)
        except (TypeError, ValueError) as cause:
            raise invalid(f"{self.__name__}: argument {parameter.name!r}: {cause}") from None

    def _failed_result(self) -> Any:
        declaration = self._declaration
        if declaration.answer_count > 1:
            return (None,) * declaration.answer_count
        is_list = any(output.related for output in declaration.outputs)
        return [] if is_list else _FAILURES.get(declaration.result)


def _constant(name: str, number: int) -> int:
    return Code.__members__.get(name.removeprefix("TF_"), number)


def _check_for(parameter: Parameter) -> Check:
    depth = {"IN": 1, "OPTIONAL": 1, "CURSOR": 1, "IN_ROWS": 2}.get(parameter.role, 0)
    element = parameter.type.removesuffix("*" * depth)
    check = _scalar_check(element)
    if depth and parameter.role != "CURSOR":
        check = _to_bytes if element in ("void", "char") else partial(_to_list, check)
    if parameter.is_nullable or parameter.role == "OPTIONAL":
        check = partial(_unless_none, check)
    return partial(_to_list, check) if depth == 2 else check


def _scalar_check(kind: str) -> Check:
    if kind in ("void*", "CSM_Deallocator", "TF_PayloadVisitor"):
        return lambda value: value
    if kind.endswith("*"):
        return os.fsdecode if kind == "char*" else partial(_to_handle, kind[:-1])
    if kind in ("TF_Output", "TF_Input"):
        return _to_port
    return float if kind in ("float", "double") else operator.index


def _unless_none(check: Check, value: Any) -> Any:
    return None if value is None else check(value)


def _to_list(check: Check, values: Any) -> list[Any]:
    if isinstance(values, str | bytes):
        raise TypeError(f"expected a list, but got {values!r}")
    return [] if values is None else [check(value) for value in values]


def _to_bytes(value: Any) -> bytes:
    if hasattr(value, "SerializeToString"):
        value = value.SerializeToString()
    return value.encode() if isinstance(value, str) else bytes(memoryview(value))


def _to_handle(kind: str, value: Any) -> Any:
    if not isinstance(value, find(kind)):
        raise TypeError(f"expected a {kind}, but got {type(value).__name__}")
    if value.is_deleted:
        raise ValueError(f"this {kind} has been deleted")
    return value


def _to_port(value: Any) -> tuple[Any, int]:
    operation, index = value
    return _to_handle("TF_Operation", operation), operator.index(index)
