"""Where a TF2 model's state lies in its checkpoint, and restoring it from there."""

from collections.abc import Callable, Iterator
from typing import Any

from csm.checkpoint import Checkpoint
from csm.dtypes import Array, DType, shapes_agree
from csm.errors import Error, failed_precondition
from csm.ops.resources import Variable
from csm.proto.messages import Message
from csm.proto.views import view_of
from csm.saved_model.conversion import to_tensor
from csm.saved_model.specs import TensorSpec
from csm.saved_model.tf2.objects import Objects
from csm.saved_model.tf2.paths import ObjectTree

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_ATTRIBUTES = ".ATTRIBUTES/"


class Saveable:
    """State that the model's own functions turn into tensors and back, such as a table's."""

    def __init__(self, owner: int, functions: Message, key: str) -> None:
        self.owner = owner
        self.functions = functions
        self.key = key

    def export(self, objects: Objects) -> dict[str, Array]:
        """The tensors by checkpoint key, in the order that the restoring function takes them."""
        save = self.functions.save_function
        takes_key = any(trace.input_specs for trace in objects.function(save).traces)
        saved = objects.call(save, "save", *[self.key] * takes_key)
        prefix = self.key[: self.key.rfind(_ATTRIBUTES) + len(_ATTRIBUTES)]
        try:
            if takes_key:
                return {_text(item["name"]): item["tensor"] for item in saved}
            return {prefix + _escape(name): tensor for name, tensor in saved.items()}
        except (AttributeError, LookupError, TypeError):
            raise failed_precondition("the function that saves it gives no named tensors") from None

    def restore(self, objects: Objects, checkpoint: Checkpoint) -> set[str]:
        """Gives the keys that it has read."""
        traces = objects.function(self.functions.restore_function).traces
        tensors = checkpoint.read_many(self.export(objects))
        if len(traces) != 1 or len(traces[0].input_specs) != len(tensors):
            raise failed_precondition("the functions that save and restore it do not match")
        pairs = zip(traces[0].input_specs, tensors.values(), strict=True)
        objects.run(traces[0], [to_tensor(tensor, spec.dtype) for spec, tensor in pairs])
        return set(tensors)


class StateMap:
    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.saveables: list[Saveable] = []


def has_state(objects: Objects) -> bool:
    return bool(objects.variables) or any(node.saveable_objects for node in objects.tree.nodes)


def map_state(objects: Objects, checkpoint: Checkpoint) -> StateMap:
    info = checkpoint.info(OBJECT_GRAPH_KEY) if OBJECT_GRAPH_KEY in checkpoint else None
    if info != (DType.string, ()):
        raise failed_precondition(f"{checkpoint.prefix} is not the checkpoint of a TF2 model")
    source = f"the object graph in {checkpoint.prefix}"
    graph = view_of("TrackableObjectGraph", checkpoint[OBJECT_GRAPH_KEY].item(), source)
    saved, state = ObjectTree(graph.nodes[:]), StateMap()
    for number, theirs in objects.tree.pair_with(saved):
        keys = {each.name: each.checkpoint_key for each in saved.node(theirs).attributes}
        if variable := objects.variables.get(number):
            if "VARIABLE_VALUE" not in keys:
                raise failed_precondition(f"{source} gives variable {variable.name!r} no value")
            state.variables[keys["VARIABLE_VALUE"]] = variable
        elif keys:
            state.saveables.extend(_saveables(number, objects.tree.node(number), keys))
    return state


def restore(
    objects: Objects, state: StateMap, checkpoint: Checkpoint, poll: Callable[[], None]
) -> set[str]:
    """Gives the keys that it has read, and drops from `state` what csm cannot restore.

    A variable that the checkpoint lacks is left without a value.
    """
    present = [key for key in state.variables if key in checkpoint]
    for key in present:
        variable, (dtype, shape) = state.variables[key], checkpoint.info(key)
        if dtype is not variable.dtype or not shapes_agree(shape, variable.shape):
            found, wanted = TensorSpec(dtype, shape), TensorSpec(variable.dtype, variable.shape)
            problem = f"holds {found!r} for variable {variable.name!r}, which is {wanted!r}"
            raise failed_precondition(f"{checkpoint.prefix} {problem}")
    for key, array in checkpoint.read_many(present, poll=poll).items():
        state.variables[key].assign(array)
    restored = set(present)
    for saveable in list(state.saveables):
        try:
            restored |= saveable.restore(objects, checkpoint)
        except Error as error:
            objects.excuse(saveable.owner, error)
            state.saveables.remove(saveable)
    return restored


def _saveables(number: int, node: Message, keys: dict[str, str]) -> Iterator[Saveable]:
    for name in sorted(node.saveable_objects):
        # The unnamed one covers all of the object's attributes.
        if key := keys.get(name) if name else next(iter(keys.values())):
            yield Saveable(number, node.saveable_objects[name], key)


def _escape(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def _text(scalar: Any) -> str:
    return str(scalar.item().decode())
