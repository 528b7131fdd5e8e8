"""The options by which a command is given a call's inputs."""

from __future__ import annotations

import ast
import math
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from csm.cli import input_files
from csm.cli.tables.formats import format_of
from csm.dtypes import DType
from csm.errors import Error, from_exception, invalid, listing
from csm.proto import messages
from csm.saved_model.calling.structures import flat_specs
from csm.saved_model.conversion import to_tensor
from csm.saved_model.specs import TensorSpec

if TYPE_CHECKING:
    from csm.cli.tables.layout import Request

Specs = Mapping[str, Any]
_ONE_TABLE = "the inputs can come from only one table"


def add_input_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inputs")
    group.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a JSON literal or @FILE (.npy, .npz, .json, or a table: .csv, .tsv, .jsonl,"
        " .parquet, .tfrecord); @FILE alone gives all the inputs",
    )
    for option, form, meaning in [
        ("--inputs", "NAME=FILE[KEY];...", "files"),
        ("--input_exprs", "NAME=LITERAL;...", "Python literals"),
        ("--input_examples", "NAME=[{...}];...", "tf.Examples"),
    ]:
        summary = f"{meaning}, as saved_model_cli takes them"
        group.add_argument(option, action="append", default=[], metavar=form, help=summary)


class _FromTable(NamedTuple):
    """Stands for an input's value. With no `columns`, the table's header decides."""

    file: Path
    columns: tuple[str, ...] = ()


def read_inputs(arguments: Namespace, specs: Specs) -> dict[str, Any]:
    """The values by name, with all the rows of any table."""
    values, table = read_sources(arguments, specs)
    if table is None:
        return values
    from csm.cli.tables.rejects import Rejects
    from csm.cli.tables.rows import joined

    return values | joined(list(Rejects(table).good_rows())).inputs


def read_sources(arguments: Namespace, specs: Specs) -> tuple[dict[str, Any], Request | None]:
    """Values by name, and what a table is to supply. `specs` says how to take text and files."""
    values: dict[str, Any] = {}
    for name, value in _given(arguments, specs):
        if name in values:
            raise invalid(f"the input {name!r} is given twice" if name else _ONE_TABLE)
        values[name] = _with_special_floats(value) if _takes_floats(specs.get(name)) else value
    tables = {name: values.pop(name) for name, x in [*values.items()] if isinstance(x, _FromTable)}
    return values, _request(
        tables, {x: specs[x] for x in specs if x not in values}
    ) if tables else None


def _request(tables: Mapping[str, _FromTable], left: Specs) -> Request:
    """The table that has no input's name supplies all that are `left`."""
    from csm.cli.tables.layout import Request

    file, *others = {table.file for table in tables.values()}
    if others:
        raise invalid(_ONE_TABLE)
    chosen = {name: table.columns for name, table in tables.items() if name}
    if unknown := chosen.keys() - left.keys():
        raise invalid(f"there is no input {min(unknown)!r}; those left are {listing(left)}")
    wanted = {
        x: spec for x, spec in left.items() if x in chosen or ("" in tables and flat_specs(spec))
    }
    if not wanted:
        raise invalid(f"no input is left for {file} to supply")
    for name, spec in wanted.items():
        if not isinstance(spec, TensorSpec) or spec.shape == ():
            problem = f"the input {name!r} is {spec!r}, and not dense rows that {file} could supply"
            raise invalid(f"{problem}; give it as -i {name}=VALUE")
    return Request(file, wanted, chosen)


def _given(arguments: Namespace, specs: Specs) -> Iterator[tuple[str, Any]]:
    sources = [
        (arguments.input, _from_text),
        (_items(arguments.inputs), _from_file),
        (_items(arguments.input_exprs), lambda text, *_: _python_literal(text)),
        (_items(arguments.input_examples), lambda text, *_: _examples(_python_literal(text))),
    ]
    for items, read in sources:
        for item in items:
            if item.startswith("@"):
                yield from _all_from_file(Path(item[1:]).expanduser(), specs).items()
                continue
            name, equals, text = map(str.strip, item.partition("="))
            if not equals:
                raise invalid(f"{item!r} is not NAME=VALUE; the inputs are {listing(specs)}")
            try:
                value = read(item.partition("=")[2] if read is _from_text else text, name, specs)
            except (Error, OSError) as cause:
                raise from_exception(cause).within(f"input {name!r}") from None
            yield name, value


def _items(options: list[str]) -> list[str]:
    """Split at the semicolons that are not within quotes."""
    item = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^;])+""")
    return [found for option in options for found in item.findall(option) if found.strip()]


def _from_text(text: str, name: str, specs: Specs) -> Any:
    if text.lstrip().startswith("@"):
        return _from_file(text.lstrip()[1:], name, specs)
    spec = specs.get(name)
    if (_takes_strings(spec) or isinstance(spec, str)) and not re.match(r'\s*[\[{"]', text):
        return text if isinstance(spec, str) else _one_string(text, spec)
    return input_files.parse_json(text, repr(text[:60]))


def _from_file(text: str, name: str, specs: Specs) -> Any:
    file, key = Path(text).expanduser(), None
    if not file.exists() and (match := re.fullmatch(r"(.+)\[([^\[\]]+)\]", text)):
        file, key = Path(match[1]).expanduser(), match[2]
    spec = specs.get(name)
    kind = format_of(file)
    if kind and (key is not None or kind == "records" or not _takes_strings(spec)):
        return _FromTable(file, () if key is None else tuple(key.split(",")))
    is_raw = _takes_strings(spec) and file.suffix.lower() not in (".npy", ".npz", ".json")
    content = _one_string(file.read_bytes(), spec) if is_raw else input_files.read(file)
    if key is not None and not isinstance(content, Mapping):
        raise invalid(f"{file} has no {key!r}: it holds one value, with no name; omit [{key}]")
    is_structured = not isinstance(spec, TensorSpec | None) and key is None
    if not isinstance(content, Mapping) or (is_structured and name not in content):
        return content
    if key is None and name not in content and len(content) == 1:
        return next(iter(content.values()))
    if (key or name) not in content:
        advice = f"choose one as {file.name}[KEY]"
        raise invalid(f"{file} has no {key or name!r}, but has {listing(content)}; {advice}")
    return content[key or name]


def _all_from_file(file: Path, specs: Specs) -> Mapping[str, Any]:
    if format_of(file):
        return {"": _FromTable(file)}
    content = input_files.read(file)
    if isinstance(content, Mapping):
        return content
    if len(tensors := [name for name, spec in specs.items() if flat_specs(spec)]) != 1:
        raise invalid(f"{file} holds one array; give it as NAME=@FILE, for one of {listing(specs)}")
    return {tensors[0]: content}


def _one_string(text: str | bytes, spec: Any) -> Any:
    """As a batch of one, where a batch is expected."""
    value: Any = text
    for _ in spec.shape or ():
        value = [value]
    return value


def _python_literal(text: str) -> Any:
    try:
        tree = ast.parse(text, mode="eval")
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and _is_infinite(node.value):
                raise invalid(f"no float can hold {ast.get_source_segment(text, node)}")
        return ast.literal_eval(tree)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        advice = "csm evaluates no code, so save the array with numpy.save and give the file"
        raise invalid(f"{text[:60]!r} is not a Python literal; {advice}") from None


def _is_infinite(value: object) -> bool:
    return isinstance(value, float | complex) and math.isinf(abs(value))


def _examples(records: Any) -> list[bytes]:
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise invalid('expected a list of dicts, such as [{"age": [22], "city": ["Oslo"]}]')
    features = [
        {str(key): messages.Feature(**_feature(key, value)) for key, value in record.items()}
        for record in records
    ]
    return [messages.Example(features={"feature": each}).SerializeToString() for each in features]


def _feature(key: str, value: Any) -> dict[str, Any]:
    items = value if isinstance(value, list) else [value]
    if not items:
        return {}
    if all(isinstance(item, int) and -(1 << 63) <= item < 1 << 63 for item in items):
        return {"int64_list": {"value": list(map(int, items))}}
    if all(isinstance(item, int | float) for item in items) and float in map(type, items):
        try:
            return {"float_list": {"value": to_tensor(items, DType.float32).tolist()}}
        except Error as error:
            raise error.within(f"feature {key!r}") from None
    if all(isinstance(item, str | bytes) for item in items):
        return {"bytes_list": {"value": [x.encode() if isinstance(x, str) else x for x in items]}}
    raise invalid(f"feature {key!r} must be a list of 64-bit integers, of floats or of strings")


def _takes_strings(spec: Any) -> bool:
    return isinstance(spec, TensorSpec) and spec.dtype is DType.string


def _takes_floats(spec: Any) -> bool:
    """Whether it has floats, and no place where the same words could be text."""
    dtypes = [each.dtype for each in flat_specs(spec)]
    return DType.string not in dtypes and any(re.search("float|complex", x.name) for x in dtypes)


def _with_special_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_special_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_special_floats(item) for item in value]
    is_special = isinstance(value, str) and value in input_files.SPECIAL_FLOATS
    return float(value) if is_special else value
