"""Giving freed memory back to the system, which glibc is slow to do by itself."""

import ctypes
import mmap
from contextlib import suppress
from pathlib import Path


def release_if_near(limit: int) -> None:
    """Only near the limit, since memory that is given back costs time to take again."""
    with suppress(OSError, AttributeError):  # Elsewhere than Linux with glibc.
        resident = int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
        if resident > limit // 2:
            ctypes.CDLL(None).malloc_trim(0)
