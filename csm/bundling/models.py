"""Put a model in a bundle, and find the extras that it needs."""

import os
import shutil
import stat
from functools import partial
from pathlib import Path

from csm.errors import invalid
from csm.model_files import locating, reading
from csm.model_files.fingerprint_pb.storage import FILE_NAME as FINGERPRINT_NAME
from csm.model_files.source import HUB_MARKER
from csm.ops.registry import find_op
from csm.writing.scratch import is_scratch

# A model's folder may also hold training data, secrets or the bundle itself. Those stay behind.
_PARTS = (
    *locating.GRAPH_NAMES,
    *(FINGERPRINT_NAME, HUB_MARKER, "keras_metadata.pb"),
    *("variables", "assets", "assets.extra"),
)


def copy_model(path: str, target: Path) -> None:
    """As plain files, which are no more readable than the model or its archive was."""
    location, folder = locating.locate(path), locating.model_folder(path)
    mode = location.stat().st_mode & 0o777
    if location.is_file():
        mode |= (mode & 0o444) >> 2  # whoever could read the archive can enter the folder
    target.mkdir(mode | stat.S_IRWXU)
    seen: set[Path] = set()
    for name in _PARTS:
        if os.path.lexists(folder / name):
            _copy(folder, name, target, seen)


def extras_for(path: str, tags: str | None) -> set[str]:
    graph = reading.choose_meta_graph(reading.read_saved_model(path), tags).graph_def
    bodies = [graph.node, *[function.node_def for function in graph.library.function]]
    ops = map(find_op, {node.op for body in bodies for node in body})
    return {op.extra.name for op in ops if op and op.extra}


def _copy(folder: Path, name: str, target: Path, seen: set[Path]) -> None:
    """A model is untrusted, so a link that leads out of it is refused and not followed."""
    source = folder / name
    if not source.is_dir():
        with reading.open_own_file(folder, name) as file:
            opener = partial(os.open, mode=os.fstat(file.fileno()).st_mode & 0o666)
            with open(target / name, "xb", opener=opener) as copy:
                shutil.copyfileobj(file, copy)
        return
    if source.resolve() in seen:
        raise invalid(f"{source} links to a folder that the model holds already")
    seen.add(source.resolve())
    (target / name).mkdir(source.stat().st_mode & 0o777 | stat.S_IRWXU)
    for entry in sorted(reading.own_file(folder, name).iterdir()):
        if not is_scratch(entry.name):
            _copy(folder, f"{name}/{entry.name}", target, seen)
