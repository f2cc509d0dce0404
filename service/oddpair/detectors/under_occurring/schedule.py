"""The record counts at which a stream is checked. They depend on nothing else."""

from collections.abc import Iterator
from typing import NamedTuple

FIRST = 500
GROWTH_PERCENT = 12
USUAL_STEP, MAX_STEP = 25_000, 50_000
"""Steps stay at the first up to a million records, and then grow slowly to the second."""
MAX_REFIT_STEP = 1_000_000


class Due(NamedTuple):
    """A checkpoint. Each runs the quiet test, and one that refits looks for gaps too."""

    records: int
    refit: bool


def checkpoints(after: int = 0) -> Iterator[Due]:
    """Yield the checkpoints of more records than `after`, without end.

    A refit reads the whole window, so it waits until the stream has about doubled.
    """
    records, fitted = FIRST, 0
    while True:
        refit = records >= fitted + min(fitted * 9 // 10, MAX_REFIT_STEP)
        fitted = records if refit else fitted
        if records > after:
            yield Due(records, refit)
        records += min(records * GROWTH_PERCENT // 100, max(USUAL_STEP, records // 40), MAX_STEP)
