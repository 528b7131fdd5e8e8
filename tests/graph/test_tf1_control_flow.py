import pytest

import csm
from tests.graph.building import BOOL, FLOAT, INT, const, function, graph, node

X, P = node("x", "Placeholder", dtype=FLOAT), node("p", "Placeholder", dtype=BOOL)


def doubling_loop(prefix="", start="x", limit="limit", **changes):
    """Doubles `start` while it is below `limit`. `changes` replace nodes by name."""
    nodes = {
        "enter": ("Enter", start),
        "bound": ("Enter", limit),
        "merge": ("Merge", "enter", "next"),
        "less": ("Less", "merge", "bound"),
        "test": ("LoopCond", "less"),
        "switch": ("Switch", "merge", "test"),
        "twice": ("AddV2", "switch:1", "switch:1"),
        "next": ("NextIteration", "twice"),
        "exit": ("Exit", "switch"),
    } | changes
    for name, (op, *inputs) in nodes.items():
        attrs = {} if op == "LoopCond" else {"T": BOOL if name == "test" else FLOAT}
        if op == "Enter":
            attrs |= {"frame_name": f"{prefix}loop", "is_constant": name == "bound"}
        inputs = [prefix + x if x.partition(":")[0] in nodes else x for x in inputs]
        yield node(prefix + name, op, *inputs, **attrs)


def negate_if(name, x, p, op="Neg"):
    yield node(f"{name}/switch", "Switch", x, p, T=FLOAT)
    yield node(f"{name}/neg", op, f"{name}/switch:1", T=FLOAT)
    yield node(name, "Merge", f"{name}/switch", f"{name}/neg", T=FLOAT, N=2)


def test_a_conditional_and_its_dead_tensors():
    model = csm.load_graph(graph(X, P, *negate_if("y", "x", "p")))
    assert model.run(["y", "y:1", "y/neg"], {"x": 3, "p": True}) == [-3, 1, -3]
    assert model.run(["y", "y:1"], {"x": 3, "p": False}, targets="y/neg") == [3, 0]
    with pytest.raises(csm.Error, match=r"INVALID_ARGUMENT.*y/neg:0 has no value"):
        model.run("y/neg", {"x": 3, "p": False})


def test_a_constant_predicate_rules_out_an_unknown_op():
    parts = X, P, const("no", False, BOOL), *negate_if("fixed", "x", "no", "Unheard")
    model = csm.load_graph(graph(*parts, *negate_if("open", "x", "p", "Unheard")))
    assert model.run("fixed", {"x": 3}) == [3]
    with pytest.raises(csm.Error, match=r"UNIMPLEMENTED.*Unheard"):
        model.run("open", {"x": 3, "p": False})


def test_device_index_rules_out_the_other_devices_branches():
    case = node("y", "Case", "index", "x", Tin=(FLOAT,), Tout=(FLOAT,))
    case.attr["branches"].list.func.extend(
        type(case.attr["branches"].func)(name=name) for name in ("on_Unheard", "on_Neg")
    )
    branches = [
        function(f"on_{op}", {"x": FLOAT}, {"n:y:0": FLOAT}, node("n", op, "x", T=FLOAT))
        for op in ("Unheard", "Neg")
    ]
    index = node("index", "DeviceIndex", device_names=("GPU", "CPU"))
    assert csm.load_graph(graph(X, index, case, *branches)).run("y", {"x": 3}) == [-3]


def test_a_loop_hands_its_invariants_on_unchanged():
    model = csm.load_graph(graph(X, const("limit", 100), *doubling_loop()))
    assert [model.run("exit", {"x": x}) for x in (3, 200)] == [[192], [200]]
    loaded = model.loaded
    (loop,) = loaded.engine.toolchain.program(
        loaded.session.graph.cut(["x"], ["exit"], [])
    ).operations
    assert [loop.bodies[1].passes_through(index) for index in range(2)] == [False, True]


def test_long_chains_need_no_recursion():
    parts, last = [X, P, const("limit", 100)], "x"
    for index in range(400):
        parts += [*negate_if(f"a{index}", last, "p"), *negate_if(f"b{index}", f"a{index}", "p")]
        parts += doubling_loop(f"{index}/", f"b{index}")
        last = f"{index}/exit"
    assert csm.load_graph(graph(*parts)).run(last, {"x": 3, "p": True}) == [192]


def nested_conditionals(depth):
    parts, inner = [X], "x"
    for level in range(depth):
        parts.append(node(f"p{level}", "Greater", "x", f"c{level}", T=FLOAT))
        parts += [
            const(f"c{level}", level),
            node(f"s{level}", "Switch", inner, f"p{level}", T=FLOAT),
        ]
        inner = f"s{level}:1"
    for level in reversed(range(depth)):
        parts.append(node(f"n{level}", "Neg", inner, T=FLOAT))
        parts.append(node(inner := f"m{level}", "Merge", f"s{level}", f"n{level}", T=FLOAT, N=2))
    return csm.load_graph(graph(*parts))


def test_deep_nesting_runs_or_is_refused():
    model = nested_conditionals(100)
    assert [model.run("m0", {"x": x}) for x in (2.5, 500)] == [[-2.5], [500]]
    with pytest.raises(csm.Error, match=r"RESOURCE_EXHAUSTED.*nested more than 100 deep"):
        nested_conditionals(2000).run("m0", {"x": 1})


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"less": ("Less", "merge", "limit")}, "'less' has inputs from both frame 'loop' and the"),
        ({"test": ("Identity", "less")}, "must have one LoopCond, but has 0"),
        ({"exit": ("Exit", "twice")}, "'exit' must read output 0 of a Switch"),
        ({"exit": ("Exit", "x")}, "'exit' is in no frame"),
        ({"exit": ("Identity", "switch")}, "'exit' cannot be fetched or run: it is inside frame"),
        ({"merge": ("Merge", "x", "next")}, "'merge' must join one Enter with one NextIteration"),
        ({"merge": ("Merge", "enter", "twice")}, "depends on itself"),
        ({"next": ("NextIteration", "twice", "twice")}, "'next' must have exactly one input"),
        ({"twice": ("AddV2", "switch:1", "enter")}, "'twice' reads an Enter that only the first"),
        ({"twice": ("Neg", "switch")}, "does work between its last test and its Exits"),
        ({"twice": ("Neg", "switch:2")}, "'switch' has no output 2"),
    ],
)
def test_malformed_frames(changes, complaint):
    model = csm.load_graph(graph(X, const("limit", 100), *doubling_loop(**changes)))
    with pytest.raises(csm.Error, match=complaint):
        model.run("exit", {"x": 3})


def test_function_templates_are_refused_by_name():
    template = function("f", {"x": INT}, {"x": INT})
    template.signature.input_arg[0].MergeFrom(type(template.signature.input_arg[0])(type_attr="T"))
    model = csm.load_graph(graph(const("one", 1, INT), node("y", "f", "one", T=INT), template))
    with pytest.raises(csm.Error, match=r"UNIMPLEMENTED.*template attribute 'T'"):
        model.run("y")


@pytest.mark.parametrize("op", ["_Choose", "_Value", "_Absent"])
def test_a_file_cannot_use_the_passes_own_ops(op):
    model = csm.load_graph(graph(X, P, *negate_if("y", "x", "p", op)))
    with pytest.raises(csm.Error, match=f"UNIMPLEMENTED.*{op}"):
        model.run("y", {"x": 3, "p": True})
