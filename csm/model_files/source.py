"""What a model keeps of its files, so that changing them afterwards changes nothing in it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from math import prod
from pathlib import Path

from csm.checkpoint import Checkpoint
from csm.checkpoint.index import Gate
from csm.dtypes import Array, DType
from csm.errors import Error, failed_precondition
from csm.model_files.budget import Budget
from csm.model_files.formats import refuse_lfs_pointer
from csm.model_files.locating import TEXT_NAME, Stamp, graph_file, stamp
from csm.model_files.reading import is_own_file, view_saved_model
from csm.native.hashes.farmhash import fingerprint64
from csm.ops.file_gate import real_path
from csm.process.forking import cached_property

KERAS_METADATA = "keras_metadata.pb"
# By this file, tensorflow_hub knows a module in its TF1 format.
HUB_MARKER = "tfhub_module.pb"
_SIDE_FOLDERS = ("assets", "assets.extra", "debug")
# Of what only `save` needs, this much is held. The rest waits on the disk, and must not change.
_SPARE_BYTES = 8 << 20


class Source:
    """`location` is the model's archive, or else the same as `folder`."""

    def __init__(self, location: Path, folder: Path, budget: Budget) -> None:
        self.location = location
        self.folder = folder
        self.assets: dict[Path, bytes] = {}
        # Files that the model never reads, but that belong with it. None for one left on the disk.
        self.extras: dict[Path, bytes | None] = {}
        self.digests: dict[str, int] = {}
        self.budget = budget
        self._is_archive = location != folder
        self._stamps: dict[Path, Stamp] = {location: stamp(location)} if self._is_archive else {}
        self._extra_stamps: dict[Path, Stamp] = {}
        self._spare = min(_SPARE_BYTES, budget.memory_limit / 8)
        self._checkpoint: Checkpoint | None = None
        self._other_tensors: dict[str, tuple[Array, DType] | None] = {}
        file = graph_file(folder)
        data = self._read(file)
        self.saved_model = view_saved_model(file, data, budget.poll)
        # Parsing text drops the fields that csm has no use for.
        self.text = data if file.name == TEXT_NAME else None

    @property
    def has_changed(self) -> bool:
        return any(stamp(file) != before for file, before in self._stamps.items())

    @property
    def weight_folders(self) -> set[Path]:
        """Where the files of its checkpoint really lie."""
        files = [file for file in self._stamps if file.parent == self.folder / "variables"]
        return {real_path(file).parent for file in files}

    def hold_assets(self, files: Iterable[Path], gate: Gate) -> None:
        """One that is missing or forbidden fails only the op that reads it."""
        declared = dict.fromkeys(files)
        # An asset may be a folder.
        within = [file for file in self._side_files if not declared.keys().isdisjoint(file.parents)]
        for file in (*declared, *within):
            if file not in self.assets and _is_readable(file, gate):
                self.assets[file] = self._read(file)

    def hold_extras(self, gate: Gate) -> None:
        for file in self._side_files:
            if file not in self.assets and _is_readable(file, gate):
                self._extra_stamps[file] = stamp(file)
                self.extras[file] = file.read_bytes() if self._has_room(_size(file)) else None

    def note_index(self, index: Path, gate: Gate) -> None:
        """A checkpoint's index stands for its weights too, since it has their checksums."""
        if _is_readable(index, gate):
            self._read(index)

    def watch(self, files: Iterable[Path]) -> None:
        """Have `has_changed` look at these too."""
        if not self._is_archive:
            self._stamps = {file: stamp(file) for file in files} | self._stamps

    def hold_other_tensors(self, checkpoint: Checkpoint, restored: Iterable[str]) -> None:
        """Those that the model's state does not cover, such as another MetaGraph's variables."""
        keys = sorted(checkpoint.keys() - set(restored))
        self._checkpoint, self._other_tensors = checkpoint, dict.fromkeys(keys)
        with suppress(Error):  # it is for `save` to complain of them
            infos = map(checkpoint.info, keys)
            if self._has_room(sum(prod(i.shape) * i.dtype.numpy.itemsize for i in infos)):
                self.other_tensors()

    def other_tensors(self) -> dict[str, tuple[Array, DType]]:
        """They are held from the first time on, since saving may replace their files."""
        if (checkpoint := self._checkpoint) is not None:
            arrays = checkpoint.read_many(self._other_tensors, poll=self.budget.poll)
            self._other_tensors = {k: (x, checkpoint.info(k).dtype) for k, x in arrays.items()}
            self._checkpoint = None
        return {key: tensor for key, tensor in self._other_tensors.items() if tensor}

    def extra(self, file: Path) -> bytes:
        if (data := self.extras[file]) is not None:
            return data
        if stamp(file) != self._extra_stamps[file]:
            raise failed_precondition(f"{file} has changed since the model was loaded")
        return file.read_bytes()

    def _read(self, file: Path) -> bytes:
        self.watch([file])
        self.budget.spend(_size(file), file.name)
        data = file.read_bytes()
        refuse_lfs_pointer(file, data)
        self.digests[os.path.relpath(file, self.folder)] = fingerprint64(data)
        return data

    def _has_room(self, size: int) -> bool:
        if size <= self._spare:
            self._spare -= size
            return True
        return self._is_archive  # whose folder will not last

    @cached_property
    def _side_files(self) -> list[Path]:
        files = [self.folder / KERAS_METADATA, self.folder / HUB_MARKER]
        for side in _SIDE_FOLDERS:
            top = self.folder / side
            # A link to a large tree elsewhere is not worth walking.
            if not top.is_symlink() or is_own_file(self.folder, top):
                for parent, _, names in os.walk(top):
                    self.budget.poll()
                    files += [Path(parent, name) for name in sorted(names)]
        return files


def _is_readable(file: Path, gate: Gate) -> bool:
    try:
        return file.is_file() and os.access(gate(file), os.R_OK)
    except (Error, OSError):
        return False


def _size(file: Path) -> int:
    return file.stat().st_size
