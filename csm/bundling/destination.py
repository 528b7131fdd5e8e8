"""Put a bundle in its folder only once it is whole, and never over anything but an older bundle."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from csm.bundling.layout import MANIFEST
from csm.errors import Code, Error
from csm.process.interrupts import SignalsHeld
from csm.writing.scratch import Scratch, is_scratch

_CHUNK_SIZE = 1 << 20


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """An empty folder, whose contents go to `target` if the block succeeds.

    What is put beside that folder is removed in any case.
    """
    target = Path(os.path.realpath(target))
    nearest = next(folder for folder in (target, *target.parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise Error(Code.ALREADY_EXISTS, f"{nearest} is a file, and a bundle is a folder")
    _refuse_other_files(target)
    try:
        scratch = Scratch(nearest)
    except OSError as cause:
        cause.filename = nearest
        raise
    with scratch:
        (draft := scratch.folder / "bundle").mkdir()
        yield draft
        (draft / MANIFEST).write_text(json.dumps(dict(_listing(draft)), indent=0))
        _refuse_other_files(target)  # some may have come in the meantime
        with SignalsHeld():
            if target.exists():
                _swap_contents(draft, target, scratch.folder)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(target)


def _refuse_other_files(target: Path) -> None:
    """A file that was changed since the bundle was made, such as a model's weights, is one."""
    manifest = target / MANIFEST
    try:
        known = dict(json.loads(manifest.read_bytes())) if manifest.is_file() else {}
    except (ValueError, TypeError):
        known = {}
    for name, contents in _listing(target) if target.exists() else ():
        if known.get(name) != contents and not (known and name == str(MANIFEST)):
            problem = "has changed since it was bundled" if name in known else "is in the way"
            remedy = "choose an empty folder, or one that holds only a bundle"
            raise Error(Code.ALREADY_EXISTS, f"{target / name} {problem}; {remedy}")


def _listing(top: Path, within: str = "") -> Iterator[tuple[str, str]]:
    for entry in sorted((top / within).iterdir()):
        name = within + entry.name
        if entry.is_symlink():
            yield name, f"-> {entry.readlink()}"
        elif entry.is_file():
            yield name, _digest(entry)
        elif not is_scratch(entry.name):
            yield name, "folder" if entry.is_dir() else "special"
            yield from _listing(top, f"{name}/") if entry.is_dir() else ()


def _digest(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as opened:
        while chunk := opened.read(_CHUNK_SIZE):
            digest.update(chunk)
    return digest.hexdigest()


def _swap_contents(draft: Path, target: Path, scratch: Path) -> None:
    """The folder itself stays, since it may be a mount point or someone's working directory."""
    (old := scratch / "old").mkdir()
    moves = [(x, old / x.name) for x in target.iterdir() if not is_scratch(x.name)]
    moves += [(x, target / x.name) for x in draft.iterdir()]
    for done, (source, place) in enumerate(moves):
        try:
            source.rename(place)
        except OSError:
            for back, moved in reversed(moves[:done]):
                moved.rename(back)
            raise
