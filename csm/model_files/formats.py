"""Say what a path is, and what to do about it, when it is not a SavedModel."""

import os
import re
from pathlib import Path

from csm.errors import Code, Error, data_loss, invalid, listing, not_found

_ARCHIVE = rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|.{257}ustar"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_EXPORT = "load it with Keras, and call model.export(folder) to get a SavedModel"
_ORIGINAL = "csm runs the SavedModel that it was converted from"
# For each format: the ends of its files' names, how its bytes start, what it is and what to do.
_FORMATS = [
    (r"\.keras", None, "a Keras model", _EXPORT),
    (r"\.h5|\.hdf5", rb"\x89HDF", "a Keras model or its weights, in HDF5", _EXPORT),
    (r"\.tflite|\.lite", rb".{4}TFL3", "a TensorFlow Lite model", f"use LiteRT, or {_ORIGINAL}"),
    (r"\.onnx", None, "an ONNX model", f"use ONNX Runtime, or {_ORIGINAL}"),
    (r"^model\.json", None, "a TensorFlow.js model", _ORIGINAL),
    (r"\.pth?|\.safetensors", None, "weights for another framework", "export a SavedModel"),
    (
        r"\.cpb",
        None,
        "a SavedModel in chunks, which is not supported",
        "export it again without experimental_image_format",
    ),
    (
        r"\.index|\.data-\d+-of-\d+|^checkpoint",
        None,
        "part of a checkpoint, which has weights but no program",
        "export a SavedModel from the training code, read the weights with csm.checkpoint.read,"
        " or give its .meta file, if it has one, to csm.load_graph",
    ),
    (r"\.meta", None, "a TF1 MetaGraph", "use csm.load_graph"),
    (
        r"\.pb|\.pbtxt",
        None,
        "not named saved_model.pb",
        "if it is a frozen GraphDef, use csm.load_graph",
    ),
]


def is_archive(path: Path) -> bool:
    """Keras's and PyTorch's own files are zips too."""
    return bool(re.match(_ARCHIVE, _head(path), re.S)) and not _explain_file(path)


def refuse_lfs_pointer(file: Path, head: bytes | None = None) -> None:
    if (_head(file) if head is None else head).startswith(_LFS_POINTER):
        advice = "run `git lfs pull` in its repository"
        raise data_loss(f"{file} is a Git LFS pointer, and not the file itself; {advice}") from None


def explain(path: Path) -> Error:
    """Why `path` cannot be loaded."""
    if not path.exists():
        if Path(f"{path}.index").is_file():
            path = Path(f"{path}.index")
        elif re.search(r"/(https?|gs|s3|hdfs):/", str(path)):
            return not_found(f"{path} does not exist; csm reads local files, so download it first")
        else:
            return not_found(f"{path} does not exist")
    if path.is_dir():
        return _explain_folder(path)
    refuse_lfs_pointer(path)
    return _explain_file(path) or invalid(f"{path} is neither a SavedModel nor an archive of one")


def _explain_folder(folder: Path) -> Error:
    problem = f"{folder} is not a SavedModel: it holds no saved_model.pb or saved_model.pbtxt"
    graphs = [*folder.glob("*/saved_model.pb*"), *folder.glob("*/*/saved_model.pb*")]
    if inner := sorted({os.path.relpath(graph.parent, folder) for graph in graphs}):
        return not_found(f"{problem}; name one of the models inside it: {listing(inner)}")
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if os.path.lexists(folder / name):
            return not_found(f"{folder / name} is a broken link, or is not a regular file")
    for file in sorted(folder.iterdir(), key=lambda file: (file.suffix != ".cpb", file)):
        if file.name not in ("fingerprint.pb", "keras_metadata.pb") and (
            why := _explain_file(file)
        ):
            is_chunked = why.code is Code.UNIMPLEMENTED
            return why if is_chunked else not_found(f"{problem}. {why.message}")
    return not_found(problem)


def _explain_file(file: Path) -> Error | None:
    head = _head(file)
    for ending, start, kind, advice in _FORMATS if file.is_file() else ():
        if re.search(f"({ending})$", file.name.lower()) or (start and re.match(start, head, re.S)):
            code = Code.UNIMPLEMENTED if file.suffix == ".cpb" else Code.INVALID_ARGUMENT
            return Error(code, f"{file} is {kind}; {advice}")
    return None


def _head(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(512)
