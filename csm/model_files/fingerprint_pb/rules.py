"""How each release of TensorFlow takes a fingerprint."""

import re
from typing import NamedTuple

from csm.errors import invalid, unimplemented

# A fingerprint's `producer` says which algorithm made it.
GRAPH_CHECKSUM_PRODUCER = 0
CHUNKED_PRODUCER = 2
UUID_ONLY_PRODUCER = 5

_OLDEST, _NEWEST = (2, 11), (2, 22)
_RELEASE = re.compile(r"(\d{1,3})\.(\d{1,3})(?:[.-].*)?")
_UID = re.compile(r"\s*([+-]?)0*(\d{1,19})\s*", re.ASCII)


class Rules(NamedTuple):
    release: tuple[int, int] = _NEWEST

    @property
    def producer(self) -> int:
        if self.release == _OLDEST:
            return GRAPH_CHECKSUM_PRODUCER
        return 1 if self.release < (2, 22) else 4

    @property
    def requires_uids(self) -> bool:
        return self.release >= (2, 13)

    @property
    def hashes_signature_names(self) -> bool:
        return self.release >= (2, 14)

    @property
    def has_uuid(self) -> bool:
        return self.release >= (2, 19)

    @property
    def accepts_text_models(self) -> bool:
        return self.release >= (2, 22)

    def uid(self, function_name: str) -> int | None:
        """The number after the name's last underscore, if this release can read one."""
        match = _UID.fullmatch(function_name.rpartition("_")[2])
        if not match or (match[1] == "+" and self.release < (2, 19)):
            return None
        uid, limit = int(match[1] + match[2]), 2**63 if self.release >= (2, 14) else 2**31
        return uid if -limit <= uid < limit else None

    def without_uid(self, function_name: str) -> str:
        uid = self.uid(function_name)
        return function_name if uid is None else function_name.removesuffix(str(uid))


def rules_of_release(tf_version: str | None) -> Rules:
    if tf_version is None:
        return Rules()
    # A float is refused because it cannot tell 2.20 from 2.2.
    match = _RELEASE.fullmatch(tf_version.strip()) if isinstance(tf_version, str) else None
    if not match:
        raise invalid(f'tf_version must be text such as "2.13", not {tf_version!r}')
    release = (int(match[1]), int(match[2]))
    if release < _OLDEST:
        raise invalid(f"TensorFlow {tf_version} writes no fingerprint.pb; 2.11 was the first")
    return Rules(release)


def rules_of_producer(producer: int) -> list[Rules]:
    """Every set of rules that writes this producer, newest first."""
    if producer == CHUNKED_PRODUCER:
        raise unimplemented(
            "the fingerprints of chunked models (saved_model.cpb) are not supported"
        )
    turning_points = [Rules((2, minor)) for minor in (22, 19, 14, 13, 12, 11)]
    return [rules for rules in turning_points if rules.producer == producer] or [Rules()]
