"""Write arrays to files that NumPy loads without pickle and without ml_dtypes."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from csm.cli.output import printable
from csm.cli.spooling import Spool
from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.saved_model.conversion import to_tensor
from csm.writing.replacing import replacing

Tensor: TypeAlias = Array | Spool

# NumPy takes a string's trailing NULs for padding, so an array that has any comes with its lengths.
LENGTHS_SUFFIX = ":lengths"


def lengths_file(file: Path) -> Path:
    """Where the lengths of a .npy file's strings would be."""
    return file.with_name(f"{file.stem}{LENGTHS_SUFFIX}.npy")


def portable_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """One of NumPy's own that holds the same numbers."""
    if (known := DType.from_numpy(dtype)) is DType.bfloat16 or known >= DType.float8_e5m2:
        return np.dtype(np.float32 if "float" in known.name else np.int8)
    return dtype


def portable(name: str, tensor: Tensor) -> Iterator[tuple[str, Callable[[IO[bytes]], None]]]:
    """The name of each array that holds it, and what writes that as a .npy."""
    if tensor.dtype.kind != "O":
        yield name, partial(_save, tensor, portable_dtype(tensor.dtype), np.asarray)
        return
    kinds = {type(item) for part in _parts(tensor) for item in part.flat}
    if kinds in ({int}, {float}, {int, float}, {bool}):  # a table's column that is kept
        yield name, partial(_save, tensor, np.result_type(*kinds), np.asarray)
        return
    if not kinds <= {bytes, str}:
        raise invalid(f"{name!r} holds a resource, a variant or mixed values, which no array can")
    strings = partial(to_tensor, dtype=DType.string)
    longest, ends_in_nul = 1, False
    for items in (strings(part).ravel().tolist() for part in _parts(tensor)):
        longest = max(longest, max(map(len, items), default=0))
        ends_in_nul = ends_in_nul or any(item.endswith(b"\0") for item in items)
    yield name, partial(_save, tensor, np.dtype(f"S{longest}"), strings)
    if ends_in_nul:
        lengths, int64 = np.vectorize(len, otypes=[np.int64]), np.dtype(np.int64)
        yield name + LENGTHS_SUFFIX, partial(_save, tensor, int64, lambda x: lengths(strings(x)))


def _parts(tensor: Tensor) -> Iterable[Array]:
    return tensor.parts() if isinstance(tensor, Spool) else [tensor]


def _save(
    tensor: Tensor, dtype: np.dtype[Any], convert: Callable[[Array], Array], file: IO[bytes]
) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": tensor.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for part in _parts(tensor):
        file.write(np.ascontiguousarray(convert(part), dtype).ravel().view(np.uint8).data)


def write_npz(output: Path, arrays: Iterable[tuple[str, Tensor]]) -> list[str]:
    """One array at a time. Gives the names that they were stored under."""
    names: dict[str, None] = {}
    with replacing(output) as file, zipfile.ZipFile(file, "w") as archive:
        for key, save in (item for named in arrays for item in portable(*named)):
            name = printable(key)
            if name in names:
                raise invalid(f"two arrays would both be named {name!r}")
            names[name] = None
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                save(member)
    return list(names)


def members(result: Any, name: str = "") -> dict[str, Any]:
    """The parts of a structure by name. Unnamed ones are `output_0` and so on."""
    if isinstance(result, list | tuple) and not hasattr(result, "_asdict"):
        return {f"{'' if name else 'output_'}{n}": item for n, item in enumerate(result)}
    parts = result._asdict() if hasattr(result, "_asdict") else result
    return parts if isinstance(parts, dict) else {}


def named_arrays(result: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A structure's arrays or spools, each by its dotted path."""
    if isinstance(result, np.ndarray | Spool):
        yield name or "output_0", result
        return
    for key, item in members(result, name).items():
        yield from named_arrays(item, f"{name}.{key}" if name else key)
