"""Giving freed memory back to the system, which glibc is slow to do by itself."""

import ctypes
import mmap
from contextlib import suppress
from pathlib import Path

_CHURN = 50_000


class Heap:
    def __init__(self, limit: int) -> None:
        self.churn = 0
        """How many tokens have been worked on since the last look."""
        self._limit = limit

    def tidy(self) -> None:
        """Act only now and then, and near the limit: what is given back is slow to take again."""
        if self.churn < _CHURN:
            return
        self.churn = 0
        with suppress(OSError, AttributeError):  # Elsewhere than Linux with glibc.
            resident = int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
            if resident > self._limit // 2:
                ctypes.CDLL(None).malloc_trim(0)
