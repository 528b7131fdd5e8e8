"""Put the functions that XLA's ops hold or name in the form that the compiler takes."""

from itertools import count

from csm.dtypes import DType
from csm.errors import Code, Error, from_exception, invalid, not_found, unimplemented
from csm.graph.core import Graph, Node
from csm.graph.importing import Library
from csm.graph.inlining import expand_fused_ops, inline_calls
from csm.graph.internal import MAX_NESTING, label
from csm.ops.attr_kinds import check_attr_kinds
from csm.ops.registry import find_op
from csm.proto.attrs import Attrs, attr_bytes, decode_attr
from csm.stablehlo import rules  # noqa: F401 (they fill the table)
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.bytecode.reader import read_module
from csm.stablehlo.bytecode.tables import TensorType
from csm.stablehlo.computations import Computation
from csm.stablehlo.translation import TOKEN, Translation, leaves

_FUNCTION_ATTRS = (
    "reducer",
    "computation",
    "update_computation",
    "comparator",
    "select",
    "scatter",
)
_NEWEST_VERSION = 10
_FIRST_WITH_DISABLED_CHECKS = 6
_numbers = count()


class Linker:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._computations: dict[str, Computation] = {}
        self._depth = 0

    def link(self, graph: Graph) -> None:
        """Inline the modules that the graph needs, and give each reduction its function."""
        numbers = [n for n in graph.needed() if graph.nodes[n].op.startswith("Xla")]
        self._descend()
        try:
            if True in [self._link_node(graph, number) for number in numbers]:
                inline_calls(graph, self._library)
                self.link(graph)  # a module may call TensorFlow functions that hold more
        finally:
            self._depth -= 1

    def add_function(self, graph: Graph) -> str:
        name = f"StableHLO function {next(_numbers)}"
        self._library.add(name, graph)
        return name

    def computation(self, graph: Graph) -> Computation:
        self._descend()
        try:
            inline_calls(graph, self._library)
            self.link(graph)
            expand_fused_ops(graph)
            return Computation(graph, self._named_computation)
        finally:
            self._depth -= 1

    def _descend(self) -> None:
        if self._depth == MAX_NESTING:
            problem = f"modules and their functions are nested more than {MAX_NESTING} deep"
            raise Error(Code.RESOURCE_EXHAUSTED, problem)
        self._depth += 1

    def _named_computation(self, name: str) -> Computation:
        if name not in self._computations:
            self._computations[name] = self.computation(self._library.graph(name).copy())
        return self._computations[name]

    def _link_node(self, graph: Graph, number: int) -> bool:
        """Whether it has become a call."""
        node = graph.nodes[number]
        try:
            if node.op == "XlaCallModule":
                call = Node(node.name, "StatefulPartitionedCall", {"f": self._function_of(node)})
                graph.replace(number, call)
                return True
            names = {x: name for x in _FUNCTION_ATTRS if type(name := node.attrs.get(x)) is str}
            if names and (op := find_op(node.op)):
                check_attr_kinds(op, node.attrs)
                bodies = {attr: self._named_computation(name) for attr, name in names.items()}
                graph.replace(number, Node(node.name, node.op, node.attrs | bodies))
        except Exception as cause:
            raise from_exception(cause).within(label(graph, number)) from None
        return False

    def _function_of(self, node: Node) -> str:
        """All that reach a node share one translation, and so its constants."""
        modules, proto = self._library.modules, node.proto
        if proto is None:
            return self._translated(node)
        if id(proto) not in modules:
            modules[id(proto)] = proto, self._translated(node)
        return modules[id(proto)][1]

    def _translated(self, node: Node) -> str:
        data, attrs = _module_and_attrs(node)
        module, build = read_module(data), Builder()
        types = list(map(module.tables.type, module.function("main").types))
        if not all(isinstance(kind, TensorType) for kind in types):
            raise invalid("its module's main function takes something other than tensors")
        disabled = (
            attrs["disabled_checks"] if attrs["version"] >= _FIRST_WITH_DISABLED_CHECKS else ()
        )
        platform = _platform_index(attrs["platforms"], disabled)
        arguments = _arguments(build, types, attrs["Tin"], platform)
        translation = Translation(
            module, self, attrs["function_list"], "shape_assertions" not in disabled
        )
        results = [x for x in leaves(translation.call(build, "main", arguments)) if x is not TOKEN]
        if tuple(x.dtype for x in results) != attrs["Tout"]:
            raise invalid("its module does not give the dtypes that Tout states")
        build.finish(results)
        return self.add_function(build.graph)


def _module_and_attrs(node: Node) -> tuple[bytes, Attrs]:
    """A module may hold weights, so it is not made into text as other strings are."""
    op = find_op(node.op)
    assert op
    if node.proto is not None and "module" in (protos := node.proto.attr):
        names = [name for name in protos if name != "module" and not name.startswith("_")]
        attrs = {name: decode_attr(protos[name]) for name in names} | {"module": ""}
        data = bytes(protos["module"].s)
    else:
        attrs, data = node.attrs, b""
    check_attr_kinds(op, attrs)
    attrs = op.complete(attrs)
    if attrs["version"] > _NEWEST_VERSION:
        raise unimplemented(f"version {attrs['version']} of XlaCallModule is not supported")
    if attrs["dim_args_spec"]:
        raise unimplemented("attribute 'dim_args_spec' of XlaCallModule is not supported")
    return data or attr_bytes(attrs["module"]), attrs


def _platform_index(platforms: tuple[str, ...], disabled: tuple[str, ...]) -> int | None:
    """The first argument of a module for several platforms."""
    if platforms and "CPU" not in platforms and "platform" not in disabled:
        raise not_found(f"its module is for {' and '.join(platforms)}, and not for the CPU")
    if len(platforms) < 2:
        return None
    return platforms.index("CPU") if "CPU" in platforms else 0


def _arguments(
    build: Builder, types: list[TensorType], dtypes: tuple[DType, ...], platform: int | None
) -> list[Tensor]:
    arguments = [] if platform is None or not types else [constant(platform, types[0].dtype)]
    types = types[len(arguments) :]
    if (wanted := tuple(kind.dtype for kind in types if not kind.is_token)) != dtypes:
        spelled = [", ".join(map(str, each)) for each in (wanted, dtypes)]
        raise invalid("its module takes tensors of the dtypes ({}), not ({})".format(*spelled))
    for kind in types:
        if kind.is_token:
            arguments.append(TOKEN)
            continue
        build.label = f"argument {len(build.graph.arguments)}"
        arguments.append(build("EnsureShape", build.argument(*kind[:2]), shape=kind.shape))
        arguments[-1].shape = kind.shape
    return arguments
