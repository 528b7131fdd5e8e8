"""Write arrays to files that NumPy loads without pickle and without ml_dtypes."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csm.cli.output import printable
from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.writing.replacing import replacing

# NumPy takes a string's trailing NULs for padding, so an array that has any comes with its lengths.
LENGTHS_SUFFIX = ":lengths"


def lengths_file(file: Path) -> Path:
    """Where the lengths of a .npy file's strings would be."""
    return file.with_name(f"{file.stem}{LENGTHS_SUFFIX}.npy")


def portable(name: str, array: Array) -> Iterator[tuple[str, Array]]:
    dtype = DType.from_numpy(array.dtype)
    if dtype is DType.string:
        if not all(isinstance(item, bytes) for item in array.flat):
            raise invalid(f"{name!r} is a resource or a variant, which has no value to write")
        yield name, array.astype(bytes)
        if any(item.endswith(b"\0") for item in array.flat):
            yield name + LENGTHS_SUFFIX, np.vectorize(len, otypes=[np.int64])(array)
    elif dtype is DType.bfloat16 or dtype >= DType.float8_e5m2:
        yield name, array.astype(np.float32 if "float" in dtype.name else np.int8)
    else:
        yield name, array


def write_npz(output: Path, arrays: Iterable[tuple[str, Array]]) -> list[str]:
    """One array at a time. Gives the names that they were stored under."""
    names: dict[str, None] = {}
    with replacing(output) as file, zipfile.ZipFile(file, "w") as archive:
        for key, array in (item for named in arrays for item in portable(*named)):
            name = printable(key)
            if name in names:
                raise invalid(f"two arrays would both be named {name!r}")
            names[name] = None
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return list(names)


def named_arrays(result: Any, name: str = "") -> Iterator[tuple[str, Array]]:
    """A structure's arrays, each by its dotted path. Unnamed ones are `output_0` and so on."""
    if isinstance(result, np.ndarray):
        yield name or "output_0", result
        return
    if hasattr(result, "_asdict"):
        result = result._asdict()
    elif isinstance(result, list | tuple):
        result = {f"{'' if name else 'output_'}{n}": item for n, item in enumerate(result)}
    for key, item in result.items() if isinstance(result, dict) else ():
        yield from named_arrays(item, f"{name}.{key}" if name else key)
