"""The options of sessions and contexts, and the one device that they have."""

import ctypes
import os
from functools import lru_cache
from typing import Any, TypeVar

from csm.c_api.binding.handles import Handle, TF_Buffer
from csm.c_api.functions.devices import CPU
from csm.errors import Error, invalid, listing, not_found
from csm.proto import messages
from csm.proto.messages import Message
from csm.proto.views import view_of
from csm.runtime.engine import PRECISIONS, Options, check_options

_JIT_ON, _JIT_OFF, _FULL_TRACE = 1, -1, 3
SILENT_PLACEMENT = 2
Fact = TypeVar("Fact")


class CSM_Settings(Handle):
    def __init__(self) -> None:
        self._changes: dict[str, Any] = {}
        self.folders: dict[str, list[str]] = {"allow_read": [], "allow_write": []}

    def change(self, **changes: Any) -> None:
        check_options(Options(**changes))
        self._changes |= changes

    def allow(self, access: str, folder: str) -> None:
        if not folder:
            raise invalid("the folder's name is empty")
        self.folders[access].append(os.path.realpath(folder))

    def options(self) -> Options:
        folders: dict[str, Any] = {
            access: [*named, *_listed_in_environment(f"CSM_{access.upper()}")]
            for access, named in self.folders.items()
        }
        precision = _in_environment("CSM_PRECISION") or "float32"
        if "precision" not in self._changes and precision not in PRECISIONS:
            raise invalid(f"CSM_PRECISION must be one of {listing(PRECISIONS)}, not {precision!r}")
        return Options(precision=precision)._replace(**self._changes, **folders)


class _Configurable(Handle):
    def __init__(self) -> None:
        self.settings = CSM_Settings()
        self.target = ""


class TF_SessionOptions(_Configurable):
    pass


class TFE_ContextOptions(_Configurable):
    placement_policy = SILENT_PLACEMENT


class TF_DeviceList(Handle):
    pass


def options_of(given: _Configurable | None) -> Options:
    given = given or _Configurable()
    if given.target:
        raise not_found(f"csm runs in this process, and cannot use the target {given.target!r}")
    return given.settings.options()


@lru_cache(maxsize=64)
def timeout_in(run_options: bytes) -> float | None:
    milliseconds = _read("RunOptions", run_options).timeout_in_ms
    return milliseconds / 1000 if milliseconds > 0 else None


def TF_SetConfig(options: _Configurable, proto: bytes) -> None:
    config = _read("ConfigProto", proto)
    if (threads := config.intra_op_parallelism_threads) > 0:
        options.settings.change(threads=threads)
    if (milliseconds := config.operation_timeout_in_ms) > 0:
        options.settings.change(timeout=milliseconds / 1000)


def TF_CreateConfig(enable_xla: int, allow_growth: int, cpu_count: int) -> TF_Buffer:
    return _buffer_of(
        messages.ConfigProto(
            device_count={"CPU": cpu_count},
            inter_op_parallelism_threads=1,
            gpu_options={"allow_growth": bool(allow_growth)},
            graph_options={
                "optimizer_options": {"global_jit_level": _JIT_ON if enable_xla else _JIT_OFF}
            },
        )
    )


def TF_CreateRunOptions(enable_full_trace: int) -> TF_Buffer:
    return _buffer_of(messages.RunOptions(trace_level=_FULL_TRACE if enable_full_trace else 0))


def TF_SetTarget(options: TF_SessionOptions, target: str) -> None:
    options.target = target


def TFE_ContextOptionsSetAsync(options: TFE_ContextOptions, value: int) -> None:
    """Such choices cannot change an answer."""


def TFE_ContextOptionsSetDevicePlacementPolicy(options: TFE_ContextOptions, policy: int) -> None:
    options.placement_policy = policy


def CSM_SessionSettings(options: _Configurable) -> CSM_Settings:
    return options.settings


def CSM_SetThreads(settings: CSM_Settings, threads: int) -> None:
    settings.change(threads=threads or None)


def CSM_SetTimeout(settings: CSM_Settings, seconds: float) -> None:
    settings.change(timeout=seconds or None)


def CSM_SetMemoryLimit(settings: CSM_Settings, limit: int) -> None:
    settings.change(memory_limit=limit or None)


def CSM_SetMmap(settings: CSM_Settings, enable: int) -> None:
    settings.change(mmap=bool(enable))


def CSM_SetPrecision(settings: CSM_Settings, precision: str) -> None:
    settings.change(precision=precision)


def CSM_AllowRead(settings: CSM_Settings, folder: str) -> None:
    settings.allow("allow_read", folder)


def CSM_AllowWrite(settings: CSM_Settings, folder: str) -> None:
    settings.allow("allow_write", folder)


def TF_SessionListDevices(owner: Handle) -> TF_DeviceList:
    return TF_DeviceList()


def TF_DeviceListCount(devices: TF_DeviceList) -> int:
    return 1


def TF_DeviceListName(devices: TF_DeviceList, index: int) -> str:
    return _of_device(index, CPU)


def TF_DeviceListType(devices: TF_DeviceList, index: int) -> str:
    return _of_device(index, "CPU")


def TF_DeviceListMemoryBytes(devices: TF_DeviceList, index: int) -> int:
    return _of_device(index, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


def TF_DeviceListIncarnation(devices: TF_DeviceList, index: int) -> int:
    return _of_device(index, os.getpid())


TF_NewSessionOptions = TF_SessionOptions
TFE_NewContextOptions = TFE_ContextOptions
TFE_ContextOptionsSetConfig = TF_SetConfig
TF_EnableXLACompilation = TFE_ContextOptionsSetAsync
TFE_ContextOptionsSetTfrt = TFE_ContextOptionsSetAsync
TFE_ContextListDevices = TF_DeprecatedSessionListDevices = TF_SessionListDevices
CSM_ContextSettings = CSM_SessionSettings


def _of_device(index: int, fact: Fact) -> Fact:
    if index != 0:
        raise invalid(f"there is one device, so none has the index {index}")
    return fact


def _buffer_of(message: Message) -> TF_Buffer:
    return TF_Buffer(message.SerializeToString())


def _read(type_name: str, proto: bytes) -> Message:
    try:
        return view_of(type_name, bytes(proto), "the proto")
    except Error:
        raise invalid(f"these bytes are not a {type_name}") from None


def _listed_in_environment(variable: str) -> list[str]:
    return [folder for folder in _in_environment(variable).split(os.pathsep) if folder]


def _in_environment(variable: str) -> str:
    # os.environ is a copy, which misses what a C host sets after the interpreter has started.
    getenv = ctypes.PyDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return os.fsdecode(getenv(variable.encode()) or b"")
