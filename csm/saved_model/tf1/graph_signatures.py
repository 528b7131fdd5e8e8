"""Signatures that name tensors of the top-level graph, as all of a TF1 model's do."""

from typing import Any

import numpy as np

from csm.errors import Error
from csm.graph.importing import split_tensor_name
from csm.proto.messages import Message
from csm.proto.tensors import decode_tensor
from csm.saved_model.calling.lifetime import Lifetime
from csm.saved_model.calling.signatures import Signature
from csm.saved_model.calling.structures import rebuild
from csm.saved_model.specs import Spec, TensorSpec
from csm.saved_model.tf1.graph_mode import describe
from csm.saved_model.tf1.session import Session


class GraphSignature(Signature):
    """As with a v1 Session, an input may be left out if the graph can do without it."""

    def __init__(self, key: str, definition: Message, session: Session, lifetime: Lifetime) -> None:
        inputs, outputs = [
            {name: describe(infos[name]) for name in sorted(infos)}
            for infos in (definition.inputs, definition.outputs)
        ]
        self._session = lifetime.lend(lambda: session)
        self._tensors = {name: tensors for name, (_, tensors) in inputs.items()}
        self.fetches = tuple(tensor for _, tensors in outputs.values() for tensor in tensors)
        self.feeds = tuple(tensor for tensors in self._tensors.values() for tensor in tensors)
        self.has_aliases = len(set(map(split_tensor_name, self.feeds))) < len(self.feeds)
        super().__init__(
            key,
            {name: self._accepted(*described) for name, described in inputs.items()},
            {name: spec for name, (spec, _) in outputs.items()},
            {name: decode_tensor(tensor) for name, tensor in definition.defaults.items()},
            session.routine(self.feeds, self.fetches, ()),
        )

    def _accepted(self, spec: Spec, tensors: list[str]) -> Spec:
        """A signature's shape is a note that nothing enforces. The placeholder's is what counts."""
        try:
            return self._session.get().spec(tensors[0]) if isinstance(spec, TensorSpec) else spec
        except Error:
            return spec  # calling it will say what is wrong

    def _call(self, given: dict[str, Any]) -> dict[str, Any]:
        given = {**self.defaults, **given}
        is_partial = given.keys() < self.inputs.keys()
        if not (is_partial or (self.has_aliases and given.keys() == self.inputs.keys())):
            return super()._call(given)
        session, feeds = self._session.get(), self._feeds(given)
        unfed = session.unfed(tuple(feeds), self.fetches) if is_partial else ()
        for name, tensors in self._tensors.items():
            if any(split_tensor_name(tensor)[0] in unfed for tensor in tensors):
                raise self._misuse(f"its input {name!r} is missing")
        results = session.run(self.fetches, feeds)
        return rebuild(self.outputs, iter(results))  # type: ignore[no-any-return]

    def _feeds(self, given: dict[str, Any]) -> dict[str, Any]:
        feeds: dict[str, Any] = {}
        for name in sorted(given):
            for tensor, array in zip(
                self._tensors[name], self._convert(name, given[name]), strict=True
            ):
                tensor = "{}:{}".format(*split_tensor_name(tensor))
                if (
                    not np.array_equal(feeds.setdefault(tensor, array), array)
                    and feeds[tensor] is not array
                ):
                    raise self._misuse(f"two inputs give the tensor {tensor!r} different values")
        return feeds
