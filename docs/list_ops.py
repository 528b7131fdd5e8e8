"""Rewrite the registry's index and the list in ops.md. `--check` only says if they are current."""

import inspect
import sys
from collections import defaultdict
from pathlib import Path

from csm.ops import registry

PAGE = Path(__file__).with_name("ops.md")
MARK = "<!-- What follows is written by `python -m docs.list_ops`. -->\n"


class OpsByModule(dict[str, registry.Op]):
    """Stands in for the registry's table, to note which module's import adds each op."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, list[str]] = defaultdict(list)

    def __setitem__(self, name: str, op: registry.Op) -> None:
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        assert frame
        self.names[frame.f_globals["__name__"]].append(name)
        super().__setitem__(name, op)


def summary(module: str) -> str:
    return (sys.modules[module].__doc__ or "").splitlines()[0].split(". ")[0].rstrip(".")


def register_all() -> OpsByModule:
    assert not registry._OPS, "ops were registered before they could be watched"
    table = registry._OPS = OpsByModule()
    registry.all_ops()
    return table


def index(table: OpsByModule) -> str:
    return "".join(f"{module} {' '.join(sorted(x))}\n" for module, x in sorted(table.names.items()))


def listing(table: OpsByModule) -> str:
    from csm.runtime.lowering.rules import has_rule

    native = set(filter(has_rule, table))
    rows: dict[str, list[str]] = defaultdict(list)
    for module, names in sorted(table.names.items()):
        listed = ", ".join(f"**{name}**" if name in native else name for name in sorted(names))
        rows[module.rpartition(".")[0]].append(f"| {summary(module)} | {listed} |\n")
    sections = [f"csm has {len(table)} ops. The {len(native)} in **bold** can run natively.\n"]
    for package in sorted(rows):
        title = "Graph structure" if package == "csm.ops" else f"`{package}`"
        sections.append(f"### {title}\n\n| Family | Ops |\n|---|---|\n{''.join(rows[package])}")
    return "\n".join(sections)


def main() -> str | None:
    table = register_all()
    page = f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n{listing(table)}"
    for path, current in {registry.INDEX: index(table), PAGE: page}.items():
        if "--check" not in sys.argv:
            path.write_text(current)
        elif current != path.read_text():
            return f"{path.name} is out of date: run `python -m docs.list_ops`"
    return None


if __name__ == "__main__":
    sys.exit(main())
