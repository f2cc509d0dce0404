"""Giving freed memory back to the system, which glibc is slow to do by itself.

Elsewhere than Linux with glibc, this does nothing.
"""

import ctypes
import mmap
from contextlib import suppress
from pathlib import Path

_CHURN = 50_000
_GROWTH = 16 << 20
_ARENA_MAX = -8


def share_one_arena() -> None:
    """Let every thread reuse what another has freed. It is for a process of oddpair's own."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)


class Allocator:
    """Decides when to give freed heap memory back to the system.

    What is given back is slow to take again, and each step needs about what the last did.
    """

    def __init__(self, limit: int) -> None:
        self.churn = 0
        """How many tokens have been worked on since the last look."""
        self._limit = limit
        self._usual = 0

    def tidy(self, *, fully: bool = False) -> None:
        """Act after growth, and near the limit. `fully` is for after unusual work."""
        if self.churn < _CHURN and not fully:
            return
        self.churn = 0
        with suppress(OSError, AttributeError):
            resident = int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
            most = 0 if fully else min(self._usual + _GROWTH, self._limit * 3 // 4)
            if resident > max(most, self._limit // 2):
                self._usual = resident
                self.trim()

    def trim(self) -> None:
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
