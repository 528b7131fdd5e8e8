"""Identify, verify and compare SavedModels. See docs/fingerprints.md."""

from csm.fingerprint.comparison import Difference, diff
from csm.fingerprint.contents import content_hash
from csm.fingerprint.verification import Problem, Verification, verify
from csm.model_files.fingerprint_pb.hashes import compute
from csm.model_files.fingerprint_pb.record import Fingerprint
from csm.model_files.fingerprint_pb.storage import read, write
from csm.native.hashes.farmhash import fingerprint64, fingerprint_cat64

__all__ = [
    "Difference",
    "Fingerprint",
    "Problem",
    "Verification",
    "compute",
    "content_hash",
    "diff",
    "fingerprint64",
    "fingerprint_cat64",
    "read",
    "verify",
    "write",
]
