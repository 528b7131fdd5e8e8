"""Device names, whole or partial, and whether they fit the one device that there is."""

import re

from csm.c_api.binding.ops import DEVICE, read_notes
from csm.errors import Error, invalid

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
_CPU_FIELDS = {"job": "localhost", "replica": "0", "task": "0", "type": "CPU", "index": "0"}
_WORD, _NUMBER = r"\*|[A-Za-z]\w*", r"\*|\d+"
_PART = re.compile(
    rf"/job:(?P<job>{_WORD})|/replica:(?P<replica>{_NUMBER})|/task:(?P<task>{_NUMBER})"
    rf"|/device:(?P<type>{_WORD})(?::(?P<index>{_NUMBER}))?",
    re.ASCII,
)
# "/cpu:0" and "CPU:0" are short for "/device:CPU:0".
_SHORT = re.compile(r"(?:^|/)([cg]pu)(?=:|$)", re.IGNORECASE)


def absence_of(name: str) -> Error | None:
    """The error for using a device other than the CPU. A malformed name raises at once."""
    if all(value == _CPU_FIELDS[key] for key, value in _fields(name).items()):
        return None
    return invalid(f"there is no device {name!r}, only {CPU}")


def in_full(name: str) -> str:
    """As TensorFlow spells the name."""
    fields = _fields(name)
    text = "".join(f"/{key}:{fields[key]}" for key in ("job", "replica", "task") if key in fields)
    return (
        f"{text}/device:{fields['type']}:{fields.get('index', '*')}" if "type" in fields else text
    )


def device_in(notes: bytes) -> str:
    """The device that an eager op has been given, if any."""
    return next((name for topic, _, name, _ in read_notes(notes) if topic == DEVICE), "")


def check_device(notes: bytes) -> None:
    if error := absence_of(device_in(notes)):
        raise error


def _fields(name: str) -> dict[str, str]:
    """Those that the name pins down."""
    spelt_out = "" if name == "/" else _SHORT.sub(lambda x: f"/device:{x[1].upper()}", name)
    parts = list(_PART.finditer(spelt_out))
    if "".join(part[0] for part in parts) != spelt_out:
        raise invalid(f"{name!r} is not a device name, such as {CPU}")
    fields: dict[str, str] = {}
    for part in parts:  # a later part overrides an earlier one
        fields |= {"index": "*"} if part["type"] else {}
        fields |= {key: value for key, value in part.groupdict().items() if value}
    return {key: value.lstrip("0") or "0" for key, value in fields.items() if value != "*"}
