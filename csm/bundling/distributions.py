"""Find the packages that csm and its extras need: this environment's, or else ones from pip."""

import json
import subprocess
import sys
from collections.abc import Collection
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from csm.errors import failed_precondition, invalid, listing


def checked_extras(names: Collection[str]) -> list[str]:
    offered = distribution("csm").metadata.get_all("Provides-Extra") or []
    extras = sorted({canonicalize_name(name) for name in names})
    if unknown := [name for name in extras if name not in offered]:
        raise invalid(f"csm has no extra {unknown[0]!r}; its extras are {listing(offered)}")
    return list(extras)


def gather(extras: Collection[str], spare: Path) -> dict[str, Distribution]:
    """By name, csm included. pip puts what is lacking in `spare`, and not in the environment."""
    wanted = f"csm[{','.join(extras)}]"
    found, missing = _resolve(wanted, sys.path)
    if missing:
        print(f"Fetching {', '.join(missing)} with pip", file=sys.stderr)
        _fetch(missing, found, spare)
        found, missing = _resolve(wanted, [str(spare), *sys.path])
    if missing:
        problem = f"this environment lacks {listing(missing)}, and pip could not fetch that"
        raise failed_precondition(f"{problem}; install {wanted.removesuffix('[]')} here first")
    return found


def _resolve(wanted: str, path: list[str]) -> tuple[dict[str, Distribution], list[str]]:
    found, missing, seen = dict[str, Distribution](), set[str](), set[tuple[str, str]]()
    waiting = [Requirement(wanted)]
    while waiting:
        requirement = waiting.pop()
        name, requirement.marker = canonicalize_name(requirement.name), None
        installed = next(iter(Distribution.discover(name=name, path=path)), None)
        if installed is None or not (name == "csm" or _will_do(installed, requirement)):
            missing.add(str(requirement))
            continue
        found[name] = installed
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, installed.requires or ())
                waiting += [x for x in needs if not x.marker or x.marker.evaluate({"extra": extra})]
    return found, sorted(missing)


def _will_do(installed: Distribution, requirement: Requirement) -> bool:
    """A system's package, or an editable one, does not list its files."""
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    is_listed = installed.read_text("RECORD") and not origin.get("dir_info", {}).get("editable")
    return bool(is_listed) and requirement.specifier.contains(installed.version, prereleases=True)


def _fetch(missing: list[str], found: dict[str, Distribution], spare: Path) -> None:
    """At versions that agree with those in the environment. pip says why if it fails."""
    spare.mkdir()
    pins = spare / "constraints.txt"
    pins.write_text("".join(f"{name}=={each.version}\n" for name, each in found.items()))
    options = ["--quiet", "--no-compile", "--disable-pip-version-check", "--no-warn-conflicts"]
    command = [sys.executable, "-m", "pip", "install", *options, "-c", str(pins), "-t", str(spare)]
    subprocess.run([*command, *missing], stdout=sys.__stderr__, check=False)
