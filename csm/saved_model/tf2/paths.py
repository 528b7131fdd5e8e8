"""Paths through a TF2 model's objects."""

from collections.abc import Iterator, Sequence

from csm.errors import Code, Error, failed_precondition, invalid, listing, not_found
from csm.process.forking import cached_property
from csm.proto.messages import Message

ObjectPath = str | Sequence[str | int]
Names = tuple[str, ...]
MAX_DEPTH = 1000


def parse_path(path: ObjectPath) -> Names:
    if isinstance(path, str):
        return tuple(path.split(".")) if path else ()
    if not isinstance(path, tuple | list):
        raise invalid(f"a path is dotted text or a tuple of names, not {path!r}")
    return tuple(map(str, path))


def spell_path(names: Names) -> str | Names:
    """As dotted text where that is unambiguous."""
    return names if any("." in name or not name for name in names) else ".".join(names)


class ObjectTree:
    """The links between objects, in a SavedObjectGraph or in a checkpoint's own graph.

    An optimizer's slot for a variable has the path OPTIMIZER.SLOT.VARIABLE.
    """

    def __init__(self, nodes: Sequence[Message]) -> None:
        self.nodes = nodes
        self._children: dict[int, dict[str, int]] = {}

    def node(self, number: int) -> Message:
        if not 0 <= number < len(self.nodes):
            raise failed_precondition(f"the object graph refers to a missing object, {number}")
        return self.nodes[number]

    def children(self, number: int) -> dict[str, int]:
        if number not in self._children:
            links = self.node(number).children
            self._children[number] = {child.local_name: child.node_id for child in links}
        return self._children[number]

    def slots(self, number: int) -> dict[tuple[str, int], int]:
        """By slot name and original variable."""
        return {
            (slot.slot_name, slot.original_variable_node_id): slot.slot_variable_node_id
            for slot in self.node(number).slot_variables
        }

    def find(self, names: Names) -> int:
        number = 0
        for depth, name in enumerate(names):
            if name in (children := self.children(number)):
                number = children[name]
                continue
            slots = self.slots(number)
            is_slot = any(name == slot for slot, _ in slots)
            if is_slot and (key := (name, self.find(names[depth + 1 :]))) in slots:
                return slots[key]
            parent = repr(spell_path(names[:depth])) if depth else "the model"
            raise not_found(f"{parent} has no {name!r}; it has {listing(children)}")
        return number

    @cached_property
    def paths(self) -> dict[int, Names]:
        """The shortest path to each object that can be reached."""
        paths: dict[int, Names] = {0: ()} if self.nodes else {}
        queue = list(paths)
        for number in queue:
            if len(paths[number]) > MAX_DEPTH:
                raise Error(Code.RESOURCE_EXHAUSTED, f"objects are nested over {MAX_DEPTH} deep")
            for name, child in self.children(number).items():
                if child not in paths:
                    paths[child] = (*paths[number], name)
                    queue.append(child)
        for number in queue:
            for (slot, original), variable in self.slots(number).items():
                if original in paths:
                    paths.setdefault(variable, (*paths[number], slot, *paths[original]))
        return paths

    def pair_with(self, other: "ObjectTree") -> Iterator[tuple[int, int]]:
        """The objects that both trees have, by the same path from the root."""
        paired = {0: 0} if self.nodes and other.nodes else {}
        queue = list(paired)
        for number in queue:
            theirs = other.children(paired[number])
            for name, child in self.children(number).items():
                if child not in paired and name in theirs:
                    paired[child] = theirs[name]
                    queue.append(child)
        for number in queue:
            if slots := self.slots(number):
                their_slots = other.slots(paired[number])
                for (slot, original), variable in slots.items():
                    if (key := (slot, paired.get(original, -1))) in their_slots:
                        paired.setdefault(variable, their_slots[key])
        return iter(paired.items())
