"""Bound the requests that are under way, in number and in bytes."""

from csm.errors import Code, Error
from csm.serving.settings import Settings

# Together, requests may hold as many bytes as this many of the largest.
_LARGEST_AT_ONCE = 8


class Admission:
    def __init__(self, settings: Settings) -> None:
        self.requests = 0
        self.size = 0
        self.most_requests = settings.max_pending_requests
        self.largest = settings.max_request_bytes


class Ticket:
    """One request's share, for as long as its `with` block lasts."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._size = 0

    def __enter__(self) -> "Ticket":
        admission = self._admission
        if admission.requests >= admission.most_requests:
            raise _busy(f"{admission.requests} requests", "--max_pending_requests")
        admission.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._admission.requests -= 1
        self._admission.size -= self._size

    def add(self, size: int) -> None:
        """Count bytes of the request, as they arrive or are unpacked."""
        admission = self._admission
        if self._size + size > admission.largest:
            raise TooLarge(admission.largest)
        if admission.size + size > admission.largest * _LARGEST_AT_ONCE:
            raise _busy(f"{admission.size} bytes of requests", "--max_request_bytes")
        self._size += size
        admission.size += size


class TooLarge(Error):
    def __init__(self, limit: int, unit: str = "bytes") -> None:
        problem = f"the request holds more than {limit} {unit} (--max_request_bytes)"
        super().__init__(Code.RESOURCE_EXHAUSTED, problem)


def _busy(load: str, flag: str) -> Error:
    return Error(Code.UNAVAILABLE, f"the server is full, with {load} under way ({flag})")
