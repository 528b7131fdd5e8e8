"""A fingerprint, and its form in fingerprint.pb."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from csm.model_files.fingerprint_pb.rules import GRAPH_CHECKSUM_PRODUCER
from csm.proto import messages
from csm.proto.messages import Message

HASH_FIELDS = (
    "saved_model_checksum",
    "graph_def_program_hash",
    "signature_def_hash",
    "saved_object_graph_hash",
    "checkpoint_hash",
)


class Version(NamedTuple):
    producer: int


@dataclass(frozen=True)
class Fingerprint:
    """The fields of a FingerprintDef. The uuid is random, so equality leaves it out."""

    version: Version
    saved_model_checksum: int = 0
    graph_def_program_hash: int = 0
    signature_def_hash: int = 0
    saved_object_graph_hash: int = 0
    checkpoint_hash: int = 0
    uuid: str = field(default="", compare=False)

    @property
    def producer(self) -> int:
        return self.version.producer

    @property
    def graph_def_checksum(self) -> int:
        """What TensorFlow 2.11 keeps in the first field."""
        if self.producer != GRAPH_CHECKSUM_PRODUCER:
            raise AttributeError("only a fingerprint of TensorFlow 2.11 has a graph_def_checksum")
        return self.saved_model_checksum

    @property
    def singleprint(self) -> str:
        return "/".join(str(getattr(self, name)) for name in HASH_FIELDS[1:])

    def hashes(self) -> dict[str, int]:
        """The five hashes, under the names that their release gives them."""
        names = list(HASH_FIELDS)
        if self.producer == GRAPH_CHECKSUM_PRODUCER:
            names[0] = "graph_def_checksum"
        return {name: getattr(self, name) for name in names}

    @staticmethod
    def from_proto(proto: Message) -> Fingerprint:
        hashes = {name: getattr(proto, name) for name in HASH_FIELDS}
        return Fingerprint(Version(proto.version.producer), uuid=proto.uuid, **hashes)

    def to_proto(self) -> Message:
        hashes = {name: getattr(self, name) for name in HASH_FIELDS}
        return messages.FingerprintDef(version=self.version._asdict(), uuid=self.uuid, **hashes)
