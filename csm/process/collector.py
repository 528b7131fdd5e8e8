"""Hold off Python's cycle collector while building many objects, none of which is garbage."""

import gc
import os

# Going through this many new objects takes about a millisecond.
_MANY = 5000
_pausers: set[object] = set()


class CollectorPaused:
    """A context manager. It leaves a collector that is off, or that another has paused, alone."""

    def __enter__(self) -> None:
        if gc.isenabled():
            _pausers.add(self)
            gc.disable()

    def __exit__(self, *_: object) -> None:
        if self in _pausers:
            if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()  # into the oldest generation, without a pass over them
            gc.enable()
            _pausers.discard(self)


def _resume_in_child() -> None:
    """The thread that paused it is not there to."""
    if _pausers:
        _pausers.clear()
        gc.enable()


os.register_at_fork(after_in_child=_resume_in_child)
