"""Signatures: functions from named tensors to named tensors."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from csm.dtypes import Array
from csm.errors import Code, Error, invalid, listing
from csm.runtime.execution.dispatch import KeywordCall
from csm.saved_model.calling.lifetime import Routine, public
from csm.saved_model.calling.structures import rebuild
from csm.saved_model.specs import Spec, TensorSpec, convert


class Signature(KeywordCall):
    """Call it with keywords, or with one dict. `inputs` and `outputs` give each name's spec.

    Both are in the order of the routine's own arguments and results.
    """

    def __init__(
        self,
        key: str,
        inputs: dict[str, Spec],
        outputs: dict[str, Spec],
        defaults: Mapping[str, Array],
        routine: Routine,
    ) -> None:
        self.key = key
        self.inputs = inputs
        self.outputs = outputs
        self.defaults = defaults
        self.routine = routine

    def __repr__(self) -> str:
        inputs, outputs = [
            ", ".join(f"{name}: {spec!r}" for name, spec in specs.items())
            for specs in (self.inputs, self.outputs)
        ]
        return f"<Signature {self.key}({inputs}) -> {{{outputs}}}>"

    def __reduce__(self) -> NoReturn:
        self.routine.__reduce__()

    def flat_inputs(self, given: Mapping[str, Any]) -> list[Array]:
        """The caller's values, checked and converted."""
        if unknown := given.keys() - self.inputs.keys():
            raise self._misuse(f"it has no input {listing(sorted(map(str, unknown)))}")
        tensors = []
        for name in self.inputs:
            if name not in given and name not in self.defaults:
                raise self._misuse(f"its input {name!r} is missing")
            tensors += self._convert(name, given[name] if name in given else self.defaults[name])
        return tensors

    def close(self) -> None:
        self._disable_shortcut()

    @public
    def _call_checked(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        if positional and (len(positional) > 1 or not isinstance(positional[0], Mapping)):
            raise self._misuse("it takes its inputs by name, or as one dict")
        if positional and (twice := positional[0].keys() & named.keys()):
            raise self._misuse(f"its input {min(twice)!r} is given twice")
        return self._call({**positional[0], **named} if positional else named)

    def _call(self, given: dict[str, Any]) -> dict[str, Any]:
        executable = self.routine.get()
        results = executable.run(self.flat_inputs(given))
        if dtypes := self._shortcut_dtypes():
            self._enable_shortcut(executable, self.inputs, dtypes, self.outputs)
            if self.routine.is_recalled:  # another thread closed the model during this call
                self.close()
        return rebuild(self.outputs, iter(results))  # type: ignore[no-any-return]

    def _convert(self, name: str, value: Any) -> list[Array]:
        try:
            return convert(self.inputs[name], value)
        except Error as error:
            raise error.within(f"signature {self.key!r}: input {name!r}") from None

    def _shortcut_dtypes(self) -> list[Any]:
        """Composites need taking apart on every call."""
        specs = [*self.inputs.values(), *self.outputs.values()]
        if not all(isinstance(spec, TensorSpec) for spec in specs):
            return []
        return [spec.dtype.numpy for spec in self.inputs.values() if isinstance(spec, TensorSpec)]

    def _misuse(self, problem: str) -> Error:
        expected = ", ".join(f"{name!r}: {spec!r}" for name, spec in self.inputs.items())
        return invalid(f"signature {self.key!r}: {problem}; the inputs are {expected or 'none'}")


class MissingSignature(Error, KeyError):
    """NOT_FOUND, and also the error that a mapping is expected to raise."""


class Signatures(Mapping[str, Signature]):
    def __init__(self, signatures: dict[str, Signature]) -> None:
        self._signatures = signatures

    def __getitem__(self, key: str) -> Signature:
        if key not in self._signatures:
            problem = f"there is no signature {key!r}; the signatures are {listing(self)}"
            raise MissingSignature(Code.NOT_FOUND, problem)
        return self._signatures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._signatures)

    def __len__(self) -> int:
        return len(self._signatures)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.values())) or "<no signatures>"
