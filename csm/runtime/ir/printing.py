"""Instructions as text, one to a line."""

from collections import Counter
from collections.abc import Iterator

from csm.dtypes import format_shape
from csm.native.kernels.geometry import Geometry
from csm.native.kernels.stages import Apply, Load
from csm.runtime.ir import instructions as ir
from csm.runtime.ir.parameters import Constant, Derived, Parameter, Weight
from csm.runtime.ir.program import Operation
from csm.runtime.ir.values import Buffer, Storage, Value

_UNSPOKEN = ("label", "inputs", "outputs", "reason", "program", "layers", "arguments")


def listing(arguments: list[Value], instructions: list[ir.Instruction]) -> list[str]:
    """Tensors in the arena are named t0, t1..., and the arrays of Python code a0, a1..."""
    printer = _Printer()
    return [f"Arguments({', '.join(map(printer.typed, arguments))})", *printer.lines(instructions)]


class _Printer:
    def __init__(self) -> None:
        self._names: dict[object, str] = {}
        self._counts: Counter[str] = Counter()

    def lines(self, instructions: list[ir.Instruction]) -> Iterator[str]:
        for each in instructions:
            if isinstance(each, ir.Label):
                yield f"{self._name(each, 'label')}:"
            elif isinstance(each, ir.Repeat):
                is_new, name = (
                    each.launches[0] not in self._names,
                    self._name(each.launches[0], "r"),
                )
                sides = [
                    [self._storage(x.storage) for x in xs] for xs in (each.outputs, each.inputs)
                ]
                yield f"{', '.join(sides[0])} = Repeat {name}({', '.join(sides[1])})"
                yield from [f"    {line}" for line in self.lines([*each.launches] * is_new)]
            else:
                source = each.source if isinstance(each, ir.Launch) else each
                yield self._statement(source) + self._comment(each)
                yield from [f"    {line}" for line in self.lines(getattr(source, "layers", []))]

    def typed(self, x: Value) -> str:
        return f"{self._value(x)}: {x.dtype}{format_shape(x.shape)}"

    def _statement(self, instruction: ir.Instruction) -> str:
        details = [
            f"{name}={self._detail(value)}"
            for name, value in vars(instruction).items()
            if name not in _UNSPOKEN and value != getattr(type(instruction), name, None)
        ]
        outputs = ", ".join(map(self.typed, instruction.outputs))
        inside = ", ".join([*map(self._value, instruction.inputs), *details])
        return f"{outputs}{' = ' * bool(outputs)}{type(instruction).__name__}({inside})"

    def _detail(self, value: object) -> str:
        match value:
            case ir.Label():
                return self._name(value, "label")
            case Geometry():
                plain = {"strides": {1}, "dilations": {1}, "before": {0}}
                parts = [(k, v) for k, v in value._asdict().items() if set(v) != plain.get(k)][:-1]
                return f"({', '.join(name + ' ' + 'x'.join(map(str, v)) for name, v in parts)})"
            case Operation():
                return value.op.name
            case [Load(), *_]:
                functions = [x.function.rpartition("_")[0] for x in value if type(x) is Apply]
                return " ".join(functions) or "copy"
        return getattr(value, "__name__", None) or str(value)

    def _comment(self, each: ir.Instruction) -> str:
        notes = [each.label, each.reason] if isinstance(each, ir.Host) else [each.label]
        if isinstance(each, ir.Launch):
            given = {x.storage for x in each.source.inputs}
            made = [self._storage(x.storage) for x in each.inputs if x.storage not in given]
            notes.append(
                f"{type(each.kernel).__name__} kernel{' with ' * bool(made)}{', '.join(made)}"
            )
        return f"  # {'; '.join(filter(None, notes))}" if any(notes) else ""

    def _value(self, x: Value) -> str:
        name = self._storage(x.storage) + (f"+{x.offset}" if x.offset else "")
        is_plain = x.is_dense or (x.is_invariant and not any(x.strides[:-1]))
        return name if is_plain else f"{name}<strides {format_shape(x.strides)}>"

    def _storage(self, storage: Storage) -> str:
        if isinstance(storage, Derived):
            name = getattr(storage.recipe, "name", type(storage.recipe).__name__)
            return f"{name}({', '.join(map(self._storage, storage.inputs))})"
        if isinstance(storage, Weight):
            return repr(storage.variable.name)
        if isinstance(storage, Constant) and storage.array.size <= 4 and storage.array.dtype != "O":
            return " ".join(str(storage.array).split())
        kind = "c" if isinstance(storage, Parameter) else "t" if type(storage) is Buffer else "a"
        return self._name(storage, kind)

    def _name(self, thing: object, kind: str) -> str:
        if thing not in self._names:
            self._names[thing] = f"{kind}{self._counts[kind]}"
            self._counts[kind] += 1
        return self._names[thing]
