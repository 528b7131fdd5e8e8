"""Calls, branches, loops, tuples, and communication among the replicas of one device."""

from typing import Any

from csm.dtypes import DType
from csm.errors import unimplemented
from csm.graph.constants import branch_taken
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.translation import TOKEN, Call, Value, leaves, translates


@translates("call")
def _call(call: Call, *operands: Value) -> Value:
    return call.translation.call(call.build, call["callee"], operands)


@translates("composite")
def _composite(call: Call, *operands: Value) -> Value:
    """XLA has kernels for these two, whose decompositions are a whole sort and a long formula."""
    x = operands[0] if len(operands) == 1 else None
    if isinstance(x, Tensor) and x.dtype is DType.float32:
        k = (call.get("composite_attributes") or {}).get("k")
        if call["name"] == "chlo.top_k" and isinstance(k, int):
            return call.build.apply("HloTopK", x, k, largest=True)
        if call["name"] == "chlo.erf":
            return call.build("Erf", x)
    return call.translation.call(call.build, call["decomposition"], operands)


def _parts(call: Call) -> tuple[list[Builder], list[Tensor], list[str]]:
    """The regions as functions, which all take what any of them captures."""
    parts = [call.subgraph(region) for region in call.regions]
    captures = list(dict.fromkeys(x for part in parts for x in part.captures))
    for part in parts:
        part.take(captures)
    return parts, captures, [call.translation.host.add_function(part.graph) for part in parts]


def _keep_effects(call: Call, parts: list[Builder]) -> None:
    if any(part.graph.effects for part in parts):
        call.build.keep_last()


@translates("case", "if")
def _branch(call: Call, selector: Tensor) -> Value:
    if selector.value is not None:  # as it is for the choice among platforms
        index = selector.value.item() if call.name == "case" else not selector.value.item()
        region = call.regions[branch_taken(int(index), len(call.regions))]
        return call.translation.block(call.build, region, [], call.scope)
    parts, captures, names = _parts(call)
    attrs: dict[str, Any] = {
        "Tin": tuple(x.dtype for x in captures),
        "Tout": tuple(kind.dtype for kind in leaves(call.types)),
    }
    if call.name == "case":
        attrs["branches"] = tuple(names)
    else:
        attrs |= {"Tcond": DType.bool, "then_branch": names[0], "else_branch": names[1]}
    results = call.node(call.name.title(), attrs, [selector, *captures])
    _keep_effects(call, parts)
    return results


@translates("while")
def _loop(call: Call, *state: Value) -> Value:
    parts, captures, (condition, body) = _parts(call)
    parts[1].graph.results += [parts[1].edge(x) for x in captures]
    inputs = leaves([*state, *captures])
    attrs = {"T": tuple(x.dtype for x in inputs), "cond": condition, "body": body}
    results = call.node("While", attrs, inputs)
    _keep_effects(call, parts)
    return results


@translates("tuple")
def _tuple(call: Call, *items: Value) -> Value:
    return [list(items)]


@translates("get_tuple_element")
def _item(call: Call, items: list[Value]) -> Value:
    return [items[call.integer("index")]]


@translates("optimization_barrier")
def _barrier(call: Call, *operands: Value) -> Value:
    return list(operands)


@translates("after_all", "create_token")
def _token(call: Call, *_: Value) -> Value:
    return TOKEN


@translates("replica_id", "partition_id")
def _device_number(call: Call) -> Value:
    return constant(0, DType.uint32)


@translates("all_reduce", "all_gather", "all_to_all", "reduce_scatter", "collective_broadcast")
def _collective(call: Call, *operands: Tensor) -> Value:
    if call["replica_groups"] is None or call["replica_groups"].size > 1:
        raise unimplemented(f"stablehlo.{call.name} among several devices is not supported")
    return [call.build.cast(x, kind.dtype) for x, kind in zip(operands, call.types, strict=False)]


@translates("collective_permute")
def _permute(call: Call, x: Tensor) -> Value:
    if any(pairs := call.integers("source_target_pairs")):
        raise unimplemented(f"stablehlo.{call.name} among several devices is not supported")
    return x if pairs else call.build("ZerosLike", x)
