"""Giving freed memory back to the system, which glibc is slow to do by itself.

Elsewhere than Linux with glibc, this does nothing.
"""

import ctypes
import mmap
from contextlib import suppress
from pathlib import Path

_CHURN = 50_000
_GROWTH = 16 << 20
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_NEVER = (1 << 31) - 1


def share_one_arena() -> None:
    """Let every thread reuse what another has freed. It is for a process of oddpair's own."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)


def reuse_freed_memory() -> None:
    """Take even large arrays from the heap, and keep what is freed there for the next ones.

    It is for a process that has --memory to itself, so that no other waits for what it frees.
    """
    with suppress(OSError, AttributeError):
        libc = ctypes.CDLL(None)
        Allocator.reuses = bool(
            libc.mallopt(_MMAP_MAX, 0) and libc.mallopt(_TRIM_THRESHOLD, _NEVER)
        )


class Allocator:
    """Decides when to give freed heap memory back to the system.

    What is given back is slow to take again, and each step needs about what the last did.
    """

    reuses = False
    """Whether `reuse_freed_memory` holds, so that giving memory back hardly lowers the peak."""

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
            share = 7 / 8 if self.reuses else 0 if fully else 3 / 4
            least = self._limit * (3 / 4 if self.reuses else 1 / 2)
            if resident > max(min(self._usual + _GROWTH, share * self._limit), least):
                self._usual = resident
                self.trim()

    def trim(self) -> None:
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
