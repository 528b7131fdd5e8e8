"""Read and write a model's fingerprint.pb."""

import os
from pathlib import Path

from csm.errors import invalid, not_found
from csm.model_files.fingerprint_pb.hashes import compute
from csm.model_files.fingerprint_pb.record import Fingerprint
from csm.model_files.locating import (
    graph_file,
    holds_model,
    locate,
    model_folder,
    reporting_failures,
)
from csm.model_files.reading import is_in_cache, own_file, read_own_file
from csm.ops.file_gate import AnyPath, real_path
from csm.proto import messages
from csm.proto.parsing import parse_binary
from csm.writing.replacing import replacing

FILE_NAME = "fingerprint.pb"


def read(path: AnyPath) -> Fingerprint:
    """The fingerprint stored in a model, given its folder or the fingerprint.pb itself."""
    is_file = isinstance(path, str | bytes | os.PathLike) and _name(path) == FILE_NAME
    parent = Path(os.fsdecode(path)).parent if is_file else None
    folder = parent if parent and holds_model(parent) else model_folder(parent or path)
    data = read_own_file(folder, FILE_NAME)
    if data is None:
        raise not_found(f"{folder} has no {FILE_NAME}")
    return Fingerprint.from_proto(parse_binary(messages.FingerprintDef, data, folder / FILE_NAME))


def write(path: AnyPath, tf_version: str | None = None) -> Fingerprint:
    """Compute the model's fingerprint and store it. A failure leaves the old one whole."""
    folder = locate(path)
    if not folder.is_dir():
        raise invalid(f"{folder} is an archive; unpack it to write a fingerprint into it")
    fingerprint = compute(graph_file(folder), tf_version)
    with reporting_failures():
        store(fingerprint, place_in(folder), graph_file(folder))
    return fingerprint


def place_in(folder: Path) -> Path:
    """The file to replace. A model's link is followed only as far as reading follows it."""
    file = own_file(folder, FILE_NAME)
    return file if is_in_cache(folder, file) else real_path(file)


def store(fingerprint: Fingerprint, place: Path, *like: Path) -> None:
    with replacing(place, *like, follow_links=False) as file:
        file.write(fingerprint.to_proto().SerializeToString())


def _name(path: AnyPath) -> str:
    return Path(os.fsdecode(path)).name
