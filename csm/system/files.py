"""The operations on files that POSIX lacks, or that macOS does."""

import errno
import os
from contextlib import suppress
from pathlib import Path

_ACCESS_LISTS = ("system.posix_acl_access", "system.posix_acl_default")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_CURRENT_FOLDER, _EXCHANGE = -100, 2


def exchange(first: Path, second: Path) -> None:
    """Make two folders trade places, in one step."""
    import ctypes

    libc, names = ctypes.CDLL(None, use_errno=True), (bytes(first), bytes(second))
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_CURRENT_FOLDER, names[0], _CURRENT_FOLDER, names[1], _EXCHANGE)
    else:
        failed = not hasattr(libc, "renamex_np") or libc.renamex_np(*names, _EXCHANGE)
    if failed:
        raise OSError(ctypes.get_errno() or errno.ENOSYS, "folders cannot trade places here")


def allocate(descriptor: int, start: int, size: int) -> None:
    """Claim room on the disk, where the system can."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, start, size)


def copy_access_lists(old: Path, new: Path) -> None:
    """With a list, the mode's group bits are only a bound on what the list grants."""
    for name in _ACCESS_LISTS if hasattr(os, "getxattr") else ():
        with suppress(OSError):
            os.removexattr(new, name)  # one that came from its folder
        with suppress(OSError):
            os.setxattr(new, name, os.getxattr(old, name))


def lock_keeper() -> bytes:
    """Names the kernel that keeps this process's locks. All containers of a machine share it."""
    return _BOOT_ID.read_bytes() if os.access(_BOOT_ID, os.R_OK) else os.uname()[1].encode()
