"""The options by which a command names a model, loads it, and picks what to call in it."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from csm.dtypes import Array
from csm.errors import invalid, listing
from csm.runtime.engine import PRECISIONS, Options
from csm.runtime.execution.dispatch import Executable
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.calling.structures import flat_specs
from csm.saved_model.model import Model, load
from csm.saved_model.tf2.functions import Function

DEFAULT_SIGNATURE = "serving_default"


class Callee:
    """A signature or a function, to be called with inputs by name.

    `inputs` has what each name takes: a spec or, for a function, any structure of its first trace.
    """

    def __init__(self, target: Signature | Function) -> None:
        self.target = target
        self.inputs: dict[str, Any] = {}
        if isinstance(target, Signature):
            self.inputs |= target.inputs
            return
        for arguments in target.arguments:
            for key, structure in arguments.items():
                if not flat_specs(self.inputs.get(str(key))):
                    self.inputs[str(key)] = structure

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if isinstance(self.target, Signature):
            return self.target(values)
        positional, named = _split_arguments(values)
        return self.target(*positional, **named)

    def prepare(self, values: Mapping[str, Any]) -> tuple[Executable, list[Array]]:
        """What such a call runs, and on which tensors."""
        if isinstance(self.target, Signature):
            return self.target.routine.get(), self.target.flat_inputs(values)
        trace, tensors = self.target.choose(*_split_arguments(values))
        return trace.routine.get(), tensors


def add_model_options(parser: ArgumentParser) -> None:
    """The second name of an option is saved_model_cli's."""
    place = parser.add_mutually_exclusive_group(required=True)
    place.add_argument("model", metavar="MODEL", nargs="?", help="a SavedModel's folder or archive")
    place.add_argument("--dir", metavar="MODEL", help="the same, as saved_model_cli takes it")
    parser.add_argument("--tags", "--tag_set", metavar="TAG,...", help="which MetaGraph")


def add_call_options(parser: ArgumentParser, precisions: Sequence[str] = PRECISIONS) -> None:
    """All that `load_model` and `choose_callee` read."""
    add_model_options(parser)
    callee = parser.add_mutually_exclusive_group()
    callee.add_argument(
        "--signature",
        "--signature_def",
        metavar="KEY",
        help=f"what to call (default: the only signature, or {DEFAULT_SIGNATURE})",
    )
    callee.add_argument("--function", metavar="PATH", help="call a function, by its dotted path")
    add_load_options(parser, precisions)


def add_load_options(parser: ArgumentParser, precisions: Sequence[str] = PRECISIONS) -> None:
    group = parser.add_argument_group("loading")
    group.add_argument("--threads", type=int, metavar="N", help="default: all usable CPUs")
    group.add_argument("--mmap", action="store_true", help="map the weights instead of copying")
    group.add_argument(
        "--precision", choices=precisions, default="float32", help="of products and convolutions"
    )
    for access in ("read", "write"):
        group.add_argument(
            f"--allow-{access}",
            action="append",
            default=[],
            metavar="FOLDER",
            help=f"let the model {access} files there",
        )
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for loading and each call")
    group.add_argument(
        "--memory-limit", type=size_in_bytes, metavar="BYTES", help="such as 512M or 2G"
    )


def model_path(arguments: Namespace) -> str:
    return str(arguments.dir if arguments.model is None else arguments.model)


def load_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in Options._fields}


def load_model(arguments: Namespace) -> Model:
    return load(model_path(arguments), tags=arguments.tags, **load_options(arguments))


def choose_callee(model: Model, arguments: Namespace) -> Callee:
    if arguments.function is not None:
        return Callee(model.function(arguments.function))
    keys = list(model.signatures)
    if arguments.signature is None and len(keys) != 1 and DEFAULT_SIGNATURE not in keys:
        functions = listing(map(str, model.function_paths()))
        raise invalid(
            f"choose a --signature from {listing(keys)}, or a --function from {functions}"
        )
    default = keys[0] if len(keys) == 1 else DEFAULT_SIGNATURE
    return Callee(model.signatures[default if arguments.signature is None else arguments.signature])


def _split_arguments(values: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Those of a function's `*args` are named by their positions."""
    positions = sorted((name for name in values if name.isdecimal()), key=int)
    if list(map(int, positions)) != list(range(len(positions))):
        raise invalid(f"inputs by position must count up from 0, not be {listing(positions)}")
    named = {name: value for name, value in values.items() if name not in positions}
    return [values[name] for name in positions], named


def size_in_bytes(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])I?)?B?", text.upper())):
        raise ArgumentTypeError(f"{text!r} is not a size such as 1000000, 512M or 2G")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
