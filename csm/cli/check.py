"""`csm check`: say whether csm can run each signature and function. Nothing is run."""

from argparse import ArgumentParser, Namespace
from typing import Any

from csm.cli.loading import add_model_options, model_path
from csm.cli.output import print_json, print_table, printable, progress
from csm.model_files.reading import choose_meta_graph, tags_of
from csm.runtime.engine import Options
from csm.saved_model.loading import Loaded, read_source
from csm.saved_model.support import Assessor
from csm.saved_model.survey import Verdict


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> int:
    source = read_source(model_path(arguments))
    loaded = Loaded(choose_meta_graph(source.saved_model, arguments.tags), source, Options(1))
    assessor = Assessor(loaded)
    signatures = {
        key: assessor.signature(signature)
        for key, signature in progress(list(loaded.signatures().items()), "signatures")
    }
    offered = loaded.objects.offered_functions() if loaded.objects else {}
    functions = {
        ".".join(names): assessor.function(number)
        for number, names in progress(list(offered.items()), "functions")
    }
    # A TF2 model loads without the resources that it cannot set up. A TF1 model does not.
    needed = [*signatures.values(), *([] if loaded.objects else [assessor.loading])]
    is_ok = not Verdict.of_all(needed).problem
    if arguments.json:
        print_json(
            {
                "ok": is_ok,
                "tags": sorted(tags_of(loaded.meta_graph)),
                "loading": _fields(assessor.loading),
                "signatures": {key: _fields(verdict) for key, verdict in signatures.items()},
                "functions": {path: _fields(verdict) for path, verdict in functions.items()},
            }
        )
    else:
        _print({"loading": assessor.loading}, signatures, functions)
    return 0 if is_ok else 1


def _fields(verdict: Verdict) -> dict[str, Any]:
    return {
        "ok": verdict.problem is None,
        "problem": verdict.problem,
        "missing_ops": sorted(verdict.missing),
        "unsupported": sorted(verdict.unsupported),
        "missing_extras": sorted(verdict.extras),
        "reads_files": sorted(verdict.reads),
        "writes_files": sorted(verdict.writes),
    }


def _print(*groups: dict[str, Verdict]) -> None:
    print_table(
        ("cannot run" if verdict.problem else "ok", f"{kind}{name}", _notes(verdict))
        for kind, group in zip(("", "signature ", "function "), groups, strict=True)
        for name, verdict in group.items()
    )
    counts = [
        f"{sum(not verdict.problem for verdict in group.values())} of {len(group)} {noun}"
        for noun, group in zip(("signatures", "functions"), groups[1:], strict=True)
    ]
    print(printable(f"csm can run {' and '.join(counts)}"))


def _notes(verdict: Verdict) -> str:
    sets = {
        "missing": verdict.missing,
        "unsupported": verdict.unsupported,
        "install": frozenset(f"csm[{name}]" for name in verdict.extras),
        "reads files": verdict.reads,
        "writes files": verdict.writes,
    }
    notes = [f"{label}: {', '.join(sorted(ops))}" for label, ops in sets.items() if ops]
    is_explained = verdict.missing or verdict.unsupported or verdict.extras
    return "; ".join([verdict.problem, *notes] if verdict.problem and not is_explained else notes)
