"""A change that has been noticed, followed until its rate is back or its records stop."""

import math

import msgspec
import numpy as np

from oddpair.detectors.change.candidates import Candidate, Trend
from oddpair.runtime.arrays import Flags, Ints
from oddpair.runtime.compiled import kernel
from oddpair.sequence.rows import RecentRows, RecentTable

RECOVERY = 10.0
"""The evidence, in nats, that ends an incident."""
_CAUTION = 0.7
"""An incident is picked for being extreme, so its rate is taken as only this far from the usual."""
_FEWEST_MISSED, _MOST_MISSED = 20, 1000
"""The given values have stopped when as many records are missing as they had, within these."""


class Incident(msgspec.Struct, kw_only=True, eq=False):
    """A change of `value` among the records with the `given` values, from record `start` on."""

    given: tuple[int, ...]
    value: int
    sign: int
    column_pair: list[int]
    usual_rate: float
    start: int
    start_time: int
    noticed: int
    noticed_time: int
    followed: int
    """The records before this one are in `counts`."""
    counts: list[int]
    """The given records and their matches: up to the likeliest recovery, and then since it."""
    recovered: int
    recovered_time: int
    """Where and when that recovery began."""
    seen: int
    """The given values are in none of the records that have been followed from this one on."""
    has_stopped: bool = False
    """Whether it ended for lack of records, and not with a return to the usual rate."""
    end: int | None = None
    """The record at which it was seen to have ended."""
    items: list[int] = []
    """What its alert named, and for a basket the products that have joined it since."""
    spellings: list[int] = []
    columns: list[int] = []
    story: str | None = None
    """The id that its alerts share, or None if it raised none."""
    covered: dict[Trend, float] = {}
    """The pairs that it has explained, each with the most evidence per record that it had."""
    is_routine: bool = False
    review: int = 0
    """The record at which to see whether other values tell it better, or 0."""

    def is_open_at(self, record: int) -> bool:
        return self.end is None or self.end > record

    def covers(self, candidate: Candidate) -> bool:
        """Whether it has explained this pair before, when that was at least half as marked."""
        most = 2 * self.covered.get(candidate.trend, 0) * candidate.length
        return candidate.evidence < most and self.is_open_at(candidate.start)

    def go_back(self, time: int) -> None:
        self.start_time = min(self.start_time, time)
        self.noticed_time = min(self.noticed_time, time)
        self.recovered_time = min(self.recovered_time, time)

    def follow(self, rows: RecentRows, boundaries: Ints) -> None:
        """Read on to the last of these boundaries, or to the one at which it has ended."""
        if self.end is not None or not len(ends := boundaries[boundaries > self.followed]):
            return
        first = max(self.followed, int(rows.oldest(ends[0])))
        last, counts = int(ends[-1]), np.array(self.counts)
        table = RecentTable(rows, first, last)
        given, value = table.holding(*self.given), table.holding(self.value)
        span = self.start - first, self.seen - first
        end, recovered, seen = _follow(
            given, value, ends - first, counts, span, self.usual_rate, self.sign
        )
        self.followed, self.counts, self.seen = last, counts.tolist(), first + seen
        if recovered >= 0:
            self.recovered, self.recovered_time = first + recovered, rows.time(first + recovered)
        if end >= 0:
            self.end, self.has_stopped = first + end, seen < end


@kernel
def _follow(
    given: Flags,
    value: Flags,
    ends: Ints,
    counts: Ints,
    span: tuple[int, int],
    usual: float,
    sign: int,
) -> tuple[int, int, int]:
    """Page's CUSUM, of the usual rate against the incident's own, which is learnt as it goes on.

    `span` runs from the incident's start to `seen`. Return the end at which the test passes or
    the given values have stopped, the last at which it started afresh (or -1 for either), and
    the new `seen`.
    """
    first, recovered, (start, seen) = 0, -1, span
    usual = min(max(usual, 0.001), 0.999)
    least = usual / (usual + (1 - usual) / 2.0**sign)  # A smaller change of odds is no incident.
    for end in ends:
        before = counts[2]
        for row in range(first, end):
            counts[2] += given[row]
            counts[3] += given[row] & value[row]
        first = end
        if counts[2] == before:
            records = counts[0] + counts[2]
            missed = records * (end - seen) / max(1, seen - start)
            if missed >= min(max(records, _FEWEST_MISSED), _MOST_MISSED):
                return end, recovered, seen
            continue
        seen = end
        own = usual + _CAUTION * (counts[1] / counts[0] - usual)
        own = max(own, least) if sign > 0 else min(own, least)
        ratio = counts[3] * math.log(usual / own)
        ratio += (counts[2] - counts[3]) * math.log((1 - usual) / (1 - own))
        if ratio >= RECOVERY:
            return end, recovered, seen
        if ratio <= 0:
            counts[0] += counts[2]
            counts[1] += counts[3]
            counts[2], counts[3], recovered = 0, 0, end
    return -1, recovered, seen
