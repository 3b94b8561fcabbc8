"""Keeps glibc from holding on to the memory of large uploads. Elsewhere this does nothing."""

import ctypes
import gc
import platform

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share() -> None:
    """One heap for all threads. With one each, their peaks would add up."""
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)
        _glibc.mallopt(M_MMAP_THRESHOLD, 2 << 20)


def release() -> None:
    """Gives what is no longer used back to the system."""
    gc.collect()
    if _glibc:
        _glibc.malloc_trim(0)
