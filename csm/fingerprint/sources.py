"""The files of a model that hashes are taken from. None may lead out of the model."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from csm.checkpoint import Checkpoint
from csm.model_files.locating import CHECKPOINT_PREFIX, INDEX_NAME, reporting_failures
from csm.model_files.reading import open_own_file, own_file

_CHUNK_BYTES = 1 << 20


def open_checkpoint(folder: Path) -> Checkpoint | None:
    if not os.path.lexists(folder / INDEX_NAME):
        return None
    return Checkpoint(
        folder / CHECKPOINT_PREFIX, gate=lambda file: own_file(folder, os.fspath(file))
    )


def asset_names(folder: Path) -> list[str]:
    """What lies in assets/, but for the hidden files that file managers leave there."""
    assets = folder / "assets"
    with reporting_failures():
        names = [entry.name for entry in assets.iterdir()] if assets.is_dir() else []
    return [name for name in names if not name.startswith(".")]


def asset_digests(folder: Path, name: str) -> Mapping[str, str]:
    """The SHA-256 of each file of an asset, by its path within it: "" for a plain file.

    An asset may also be a folder, or missing.
    """
    asset, digests = own_file(folder, os.fspath(Path("assets", name))), {}
    with reporting_failures():
        files = [asset, *asset.rglob("*")] if asset.is_dir() else [asset]
        for file in files:
            if own_file(folder, os.fspath(file)).is_file():
                digests["/".join(file.relative_to(asset).parts)] = _sha256(folder, file)
    return digests


def _sha256(folder: Path, path: Path) -> str:
    hasher = hashlib.sha256()
    with open_own_file(folder, os.fspath(path)) as file:
        while chunk := file.read(_CHUNK_BYTES):
            hasher.update(chunk)
    return hasher.hexdigest()
