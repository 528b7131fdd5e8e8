"""The files of a model that hashes are taken from. None may lead out of the model."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from csm.checkpoint import Checkpoint
from csm.model_files.reading import (
    CHECKPOINT_PREFIX,
    INDEX_NAME,
    open_own_file,
    own_file,
    reporting_failures,
)
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.parsing import parse_binary

ASSETS_COLLECTION = "saved_model_assets"
_CHUNK_BYTES = 1 << 20


def open_checkpoint(folder: Path) -> Checkpoint | None:
    if not os.path.lexists(folder / INDEX_NAME):
        return None
    return Checkpoint(
        folder / CHECKPOINT_PREFIX, gate=lambda file: own_file(folder, os.fspath(file))
    )


def declared_assets(meta_graph: Message) -> list[tuple[str, str]]:
    """For each asset, the tensor that is fed its path, and its name within assets/."""
    assets = list(meta_graph.asset_file_def)
    if not assets and ASSETS_COLLECTION in meta_graph.collection_def:
        packed = meta_graph.collection_def[ASSETS_COLLECTION].any_list.value
        assets = [parse_binary(messages.AssetFileDef, item.value, "an asset") for item in packed]
    return [(asset.tensor_info.name, asset.filename) for asset in assets]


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
