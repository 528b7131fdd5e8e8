"""Paths through a model's objects, and restoring their state."""

import numpy as np

import csm
from csm.proto import messages
from csm.saved_model.tf2.state import OBJECT_GRAPH_KEY
from tests.saved_model.helpers import editing_graph, refused


def test_paths(containers):
    assert containers.variable("layers.1.kernel").numpy() == 3
    assert containers.variable(("layers", 1, "kernel")).numpy() == 3
    assert containers.variable("encoder.parent.settings.rate").numpy() == 0.5
    assert containers.variable(("settings", "v1.2")).numpy() == 12
    assert containers.variable("settings.name").numpy() == "é".encode()
    assert containers.variable("pair.1").numpy().dtype.name == "bfloat16"
    assert containers.function("layers.1")(2) == 6
    assert ("settings", "v1.2") in containers.variable_paths()
    assert set(containers.function_paths()) == {
        "encoder.encode",
        "layers.1.__call__",
        "weights",
        "echo",
    }


def test_slots_are_restored(models):
    model = csm.load(models / "trainable")
    (key,) = [
        k for k in csm.checkpoint.read(models / "trainable") if "kernel/.OPT" in k and "/m/" in k
    ]
    slot = model.variable("optimizer.m.kernel").numpy()
    assert slot.any()
    assert np.array_equal(slot, csm.checkpoint.read(models / "trainable")[key])


def test_a_variable_absent_from_the_checkpoint(models):
    model = csm.load(models / "uninitialized")
    assert model.variable("kept").numpy() == 7
    assert model.variable("sub_module.uninitialized_variable").dtype is csm.DType.int64
    for read in (model.variable("uninitialized_variable").numpy, model.function("read")):
        with refused("FAILED_PRECONDITION", "no value"):
            read()
    model.variable("uninitialized_variable").assign(4)
    assert model.function("read")() == 4


def test_a_variable_entry_without_its_value(copy_model):
    folder = copy_model("arithmetic")
    tensors = dict(csm.checkpoint.read(folder))
    graph = messages.TrackableObjectGraph.FromString(tensors[OBJECT_GRAPH_KEY].item())
    next(node for node in graph.nodes if node.attributes).attributes[0].name = "OTHER"
    tensors[OBJECT_GRAPH_KEY] = graph.SerializeToString()
    csm.checkpoint.write(folder / "variables" / "variables", tensors)
    with refused("FAILED_PRECONDITION", "no value"):
        csm.load(folder)


def test_a_saving_function_that_gives_something_else(copy_model):
    folder = copy_model("mutable_tables")
    with editing_graph(folder) as meta_graph:
        nodes = meta_graph.object_graph_def.nodes
        table = next(node for node in nodes if node.saveable_objects)
        creator = next(x.node_id for x in table.children if x.local_name == "_create_resource")
        for saveable in table.saveable_objects.values():
            saveable.save_function = creator
    with refused("FAILED_PRECONDITION", "gives no named tensors"):
        csm.load(folder)
