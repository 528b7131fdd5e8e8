"""Give the memory of an unloaded model back to the system, which glibc by itself would not."""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 2 << 20


def keep_no_large_blocks() -> None:
    """Left alone, the thresholds rise with each block that is freed, to 64 MB for each thread."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, _LARGE_BYTES)


def release_free_pages() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
