"""Copy the licence of each thing that a bundle holds into a folder of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import Distribution
from pathlib import Path

_NOTICE = re.compile(r"(^|[/_.-])(licen[cs]es?|copying|copyright|notices?)([/_.-]|$)", re.I)
_CODE = (".py", ".pyc", ".pyi")
_COMMON_TEXT = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


def copy_licences(
    folder: Path, packages: Mapping[str, Distribution], libraries: Mapping[str, Path]
) -> list[str]:
    """Gives the names of the things for which this machine has no licence text."""
    notices = {"python": [Path(sysconfig.get_path("stdlib"), "LICENSE.txt")]}
    notices |= {name: list(_of_package(package)) for name, package in packages.items()}
    notices |= {name: _of_library(file) for name, file in libraries.items()}
    for name, files in notices.items():
        _copy(filter(Path.is_file, files), folder / name)
    return [name for name in notices if not (folder / name).exists()]


def _copy(files: Iterable[Path], folder: Path) -> None:
    """Under as much of their paths as tells them apart."""
    if sources := sorted(set(files)):
        top = os.path.commonpath([file.parent for file in sources])
        for file in sources:
            target = folder / file.relative_to(top)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def _of_package(package: Distribution) -> Iterator[Path]:
    for file in package.files or ():
        if _NOTICE.search(str(file)) and file.suffix not in _CODE:
            yield Path(file.locate()).absolute()


def _of_library(file: Path) -> list[Path]:
    """From whichever package manager installed it."""
    return _from_conda(file) or _from_dpkg(file) or _from_rpm(file)


def _from_conda(file: Path) -> list[Path]:
    for prefix in {Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()}:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_bytes())
            if os.path.relpath(file, prefix) in package["files"]:
                cached = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
                return [*cached, *[prefix / x for x in package["files"] if _NOTICE.search(x)]]
    return []


def _from_dpkg(file: Path) -> list[Path]:
    """It may know the file under /lib or under /usr/lib. Its notices cite the common texts."""
    owners = _ask("dpkg-query", "--search", f"*/{file.parent.name}/{file.name}")
    notices = [Path("/usr/share/doc", line.partition(":")[0], "copyright") for line in owners]
    texts = [notice.read_text(errors="replace") for notice in notices if notice.is_file()]
    return [*notices, *map(Path, _COMMON_TEXT.findall("\n".join(texts)))]


def _from_rpm(file: Path) -> list[Path]:
    lines = _ask("rpm", "--query", "--licensefiles", "--file", str(file))
    return [Path(line) for line in lines if line.startswith("/")]


def _ask(*command: str) -> list[str]:
    if not shutil.which(command[0]):
        return []
    return os.fsdecode(subprocess.run(command, capture_output=True).stdout).splitlines()
