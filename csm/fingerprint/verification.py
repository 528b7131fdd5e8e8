"""Check a model against its stored fingerprint and its tensors' checksums."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from csm.errors import Code, Error
from csm.fingerprint.sources import open_checkpoint
from csm.model_files.fingerprint_pb import storage
from csm.model_files.fingerprint_pb.hashes import compute_with
from csm.model_files.fingerprint_pb.record import Fingerprint
from csm.model_files.fingerprint_pb.rules import rules_of_producer
from csm.model_files.locating import BINARY_NAME, CHECKPOINT_PREFIX, graph_file, model_folder
from csm.model_files.reading import read_own_file
from csm.native.hashes.farmhash import fingerprint64
from csm.ops.file_gate import AnyPath

# The failures that tell of the model's state. Any other means that it could not be checked.
_DAMAGE = (Code.DATA_LOSS, Code.NOT_FOUND, Code.INVALID_ARGUMENT)


class Problem(NamedTuple):
    kind: Literal["file", "hash", "tensor"]
    name: str
    detail: str


@dataclass(frozen=True)
class Verification:
    """True if nothing is wrong."""

    problems: list[Problem]

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(path: AnyPath) -> Verification:
    """Everything in which a model departs from its fingerprint.pb and its checksums."""
    folder = model_folder(path)
    return Verification(_fingerprint_problems(folder) + _tensor_problems(folder))


def _fingerprint_problems(folder: Path) -> list[Problem]:
    try:
        stored = storage.read(folder / storage.FILE_NAME)
    except Error as error:
        return [_damaged_file(storage.FILE_NAME, error)]
    if not any(stored.hashes().values()):
        return [Problem("file", storage.FILE_NAME, "it holds no hashes to check the model against")]
    try:
        return _hash_problems(folder, stored)
    except Error as error:
        return [_damaged_file(graph_file(folder).name, error)]


def _hash_problems(folder: Path, stored: Fingerprint) -> list[Problem]:
    """One producer may stand for several algorithms: the problems under the closest of them."""
    outcomes, failures = [], []
    for rules in rules_of_producer(stored.producer):
        try:
            problems = _mismatches(folder, stored, compute_with(rules, folder))
        except Error as error:
            failures.append(error)
            continue
        if not problems:
            return []
        outcomes.append(problems)
    if not outcomes:
        raise failures[0]
    return min(outcomes, key=len)


def _mismatches(folder: Path, stored: Fingerprint, computed: Fingerprint) -> list[Problem]:
    pairs = zip(stored.hashes().items(), computed.hashes().values(), strict=True)
    return [
        Problem("hash", name, f"{expected} is stored, but the model gives {actual}")
        for (name, expected), actual in pairs
        if expected != actual and not _is_checksum_of_file(folder, name, expected)
    ]


def _is_checksum_of_file(folder: Path, name: str, value: int) -> bool:
    """Some published models store the hash of the file's own bytes, not of the canonical ones."""
    data = read_own_file(folder, BINARY_NAME) if name == "saved_model_checksum" else None
    return data is not None and fingerprint64(data) == value


def _tensor_problems(folder: Path) -> list[Problem]:
    try:
        checkpoint = open_checkpoint(folder)
        damaged = [] if checkpoint is None else checkpoint.verify()
    except Error as error:
        return [_damaged_file(CHECKPOINT_PREFIX, error)]
    return [Problem("tensor", key, "its bytes do not match its checksum") for key in damaged]


def _damaged_file(name: str, error: Error) -> Problem:
    if error.code not in _DAMAGE:
        raise error
    return Problem("file", name, error.message)
