"""The runtime of one model: its options, its state and its threads."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from csm.errors import invalid, listing
from csm.graph.importing import Library
from csm.native.core.kernel import Pool
from csm.ops.file_gate import AnyPath, FileGate
from csm.ops.resources import ResourceStore
from csm.process.collector import CollectorPaused
from csm.process.forking import cached_property, delaying_fork
from csm.runtime.execution.context import Environment
from csm.system.resources import usable_cpus

if TYPE_CHECKING:
    from csm.runtime.toolchain import Toolchain

MAX_THREADS = 1024
PRECISIONS = "float32", "int16", "int8"


class Options(NamedTuple):
    threads: int | None = None
    mmap: bool = False
    allow_read: AnyPath | Iterable[AnyPath] = ()
    allow_write: AnyPath | Iterable[AnyPath] = ()
    timeout: float | None = None
    memory_limit: int | None = None
    precision: str = "float32"


class Engine:
    def __init__(self, library: Library, options: Options) -> None:
        check_options(options)
        resources = ResourceStore()
        files = FileGate(_folders(options, "allow_read"), _folders(options, "allow_write"))
        pool = Pool(options.threads or min(usable_cpus(), MAX_THREADS))
        self.library = library
        self.options = options
        self.environment = Environment(
            resources, files, pool, options.timeout, options.memory_limit
        )
        self.optimize = os.environ.get("CSM_OPTIMIZE") != "0"

    @cached_property
    def toolchain(self) -> "Toolchain":
        """Made on demand, so that its many modules can be imported while weights are being read."""
        return self.toolchain_for(self.library)

    def toolchain_for(self, library: Library) -> "Toolchain":
        with delaying_fork(), CollectorPaused():
            from csm.runtime.toolchain import Toolchain

        return Toolchain(
            library,
            self.environment,
            self.optimize,
            not self.options.mmap,
            self.options.precision,
        )


def check_options(options: Options) -> None:
    kinds = {"threads": int | np.integer, "memory_limit": int | np.integer, "timeout": int | float}
    for name, kind in kinds.items():
        value = getattr(options, name)
        if value is not None and (
            isinstance(value, bool) or not (isinstance(value, kind) and value > 0)
        ):
            noun = "number of seconds" if name == "timeout" else "integer"
            raise invalid(f"{name} must be a positive {noun} or None, not {value!r}")
    if not (isinstance(options.precision, str) and options.precision in PRECISIONS):
        raise invalid(f"precision must be one of {listing(PRECISIONS)}, not {options.precision!r}")
    if (options.threads or 1) > MAX_THREADS:
        raise invalid(f"threads must be at most {MAX_THREADS}, not {options.threads}")


def _folders(options: Options, name: str) -> list[AnyPath]:
    """One path is not a list of letters, of which `/` would allow everything."""
    given = getattr(options, name)
    is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    folders = list(given) if is_many else [given]
    if not all(isinstance(folder, str | bytes | os.PathLike) and folder for folder in folders):
        raise invalid(f"{name} must name folders, not be {given!r}")
    return folders
