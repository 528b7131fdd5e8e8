"""`csm show`: print a model's tags, signatures, functions and variables, from its graph alone."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from csm.cli.loading import add_model_options, model_path
from csm.cli.output import print_json, print_table, printable
from csm.dtypes import format_shape
from csm.errors import Error
from csm.model_files.reading import asset_definitions, choose_meta_graph, tags_of
from csm.proto.messages import Message
from csm.runtime.engine import Options
from csm.saved_model.loading import Loaded, read_source
from csm.saved_model.model import Model
from csm.saved_model.specs import CompositeSpec, Spec, TensorSpec

Description = dict[str, Any]


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--signature", "--signature_def", metavar="KEY", help="show only this")
    parser.add_argument("--all", action="store_true", help="show every MetaGraph")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> int:
    source = read_source(model_path(arguments))
    descriptions = [
        _describe(Model(Loaded(meta_graph, source, Options(threads=1))), arguments.signature)
        for meta_graph in _chosen(source.saved_model, arguments)
    ]
    tag_sets = [sorted(tags_of(meta_graph)) for meta_graph in source.saved_model.meta_graphs]
    if arguments.json:
        print_json({"tag_sets": tag_sets, "meta_graphs": descriptions})
        return 0
    for position, description in enumerate(descriptions):
        print(end="\n" * bool(position))
        _print(description)
    for tags in tag_sets:
        if all(tags != description["tags"] for description in descriptions):
            print(f"\nanother MetaGraph has the tags {printable(','.join(tags))}")
    return 0


def _chosen(saved_model: Message, arguments: Namespace) -> list[Message]:
    """What `csm.load` would take, or all where it would have to be told."""
    try:
        return (
            list(saved_model.meta_graphs)
            if arguments.all
            else [choose_meta_graph(saved_model, arguments.tags)]
        )
    except Error:
        if arguments.tags is not None:
            raise
        return list(saved_model.meta_graphs)


def _describe(model: Model, only: str | None) -> Description:
    meta_graph = model.loaded.meta_graph
    description = {
        "tags": sorted(model.tags),
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version,
        "signatures": {
            key: _signature(model, key) for key in ([only] if only else model.signatures)
        },
    }
    if only:
        return description
    assets = [asset.filename for asset in asset_definitions(meta_graph)]
    return description | {
        "functions": _functions(model),
        "variables": _variables(model),
        "assets": assets,
    }


def _signature(model: Model, key: str) -> Description:
    signature, definitions = model.signatures[key], model.loaded.meta_graph.signature_def
    description: Description = {}
    for side, specs in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        infos = getattr(definitions[key], side) if key in definitions else {}
        description[side] = {
            name: _tensor(spec) | {"tensor": infos[name].name if name in infos else ""}
            for name, spec in specs.items()
        }
    return description


def _tensor(spec: Spec) -> Description:
    if isinstance(spec, CompositeSpec):
        whole = spec.whole._asdict() if spec.whole else {"dtype": None, "shape": None}
        return {"kind": spec.kind, **whole}
    return {"kind": "dense", **spec._asdict()}


def _functions(model: Model) -> dict[str, list[str]]:
    """Each function's traces."""
    objects, functions = model.loaded.objects, {}
    for number, names in objects.offered_functions().items() if objects else ():
        assert objects
        try:
            functions[".".join(names)] = objects.function(number).forms()
        except Error as error:
            functions[".".join(names)] = [f" cannot be read: {error}"]
    return functions


def _variables(model: Model) -> Description:
    try:
        variables = list(map(model.variable, model.variable_paths()))
    except Error:
        return {}  # a TF1 graph that cannot be read, as `csm check` will say
    return {x.path: TensorSpec(x.dtype, x.shape)._asdict() for x in variables}


def _print(description: Description) -> None:
    version = description["tensorflow_version"]
    exporter = f" (exported by TensorFlow {version})" if version else ""
    print(printable(f"tags: {','.join(description['tags']) or 'none'}{exporter}"))
    for key, signature in description["signatures"].items():
        rows = [
            (side.removesuffix("s"), name, _spell(tensor), tensor["tensor"])
            for side, tensors in signature.items()
            for name, tensor in tensors.items()
        ]
        _print_section(f"signature {key}", rows or [("none", "", "", "")])
    functions = description.get("functions", {}).items()
    untraced = [" (not traced)"]
    _print_section(
        "functions", [(path + x,) for path, forms in functions for x in forms or untraced]
    )
    variables = description.get("variables", {}).items()
    _print_section("variables", [(path, _spell(tensor)) for path, tensor in variables])
    _print_section("assets", [(name,) for name in description.get("assets", ())])


def _print_section(title: str, rows: list[Any]) -> None:
    if rows:
        print(f"\n{printable(title)}")
        print_table(rows, indent=2)


def _spell(tensor: Mapping[str, Any]) -> str:
    kind = tensor.get("kind", "dense")
    whole = f"{tensor['dtype']}{format_shape(tensor['shape'])}" if tensor["dtype"] else ""
    return whole if kind == "dense" else f"{kind} {whole}"
