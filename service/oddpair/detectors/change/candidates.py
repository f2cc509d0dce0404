"""When the stream is checked, and which pairs of a check deserve a closer look."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.detectors.change import screen
from oddpair.detectors.change.evidence import BOTH, weigh_all
from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Floats, Ints, groups
from oddpair.runtime.compiled import kernel
from oddpair.sequence.rows import RecentRows
from oddpair.settings.units import DAY

WINDOWS = 64 * 3 ** np.arange(7)
"""In records, so that they suit any pace, and streams without times."""
STEPS = np.array([16, 32, 96, 576, 2592, 7776, 23328])
"""How many records apart each window is checked."""
LEAST_PAST = 200
_BASE, _PER_COLUMN_PAIRS, _PER_TYPICAL = 7.0, 0.75, 1.5
_LEAST_TYPICAL, _MOST_TYPICAL = 3.0, 5.0
_STOPPED = 1.2
"""A pair that is absent from a whole window may have been so for longer."""
_LONGEST = 366 * DAY
_BUSY_DAY, _LONG = 50_000, 12_000
_SLOW_STEP, _SLOW_TIME = 4, 120_000
_MOST_COLUMN_PAIRS = 1024
START, END, LEVEL, STEP, SINCE = range(5)
"""The places in a row that describes a check."""


class Calibration(msgspec.Struct):
    """What the search has learnt of a stream."""

    since: int = 0
    """The first record of the past that windows are screened against."""
    typical: bytes = b""
    """For each window and pair of columns, the median evidence of a check's strongest pair."""


Trend = tuple[int, int, int]
"""Two items, the lower number first, and 1 if they rise or -1 if they fall."""


class Candidate(NamedTuple):
    """A pair that differs from its past in the records from `start` up to `end`."""

    start: int
    end: int
    level: int
    """The place of its window in `WINDOWS`."""
    trend: Trend
    evidence: float
    threshold: float

    @property
    def length(self) -> int:
        return self.end - self.start


def boundaries(rows: RecentRows, first: int, end: int) -> Ints:
    """Return the records before which a window may end."""
    records = np.arange(max(first, rows.recent.first + _SLOW_STEP), end)
    return records.compress(rows.boundaries(records) == records)


def checks_before(rows: RecentRows, ends: Ints) -> Ints:
    """Return the checks that fall due at some of these boundaries, in order."""
    previous, found = rows.boundaries(ends - 1), []
    times, places = rows.recent.chains.times, ends - rows.recent.first
    is_slow = times[places] - times[places - _SLOW_STEP] >= _SLOW_TIME
    for level, (window, step) in enumerate(zip(WINDOWS, STEPS, strict=True)):
        steps = np.where(is_slow, _SLOW_STEP, step) if level == 0 else step
        is_due = ends // steps > previous // steps
        due, oldest = ends[is_due], rows.oldest(ends[is_due])
        starts = rows.boundaries(np.maximum(due - window, oldest))
        apart = np.maximum(steps, ends - previous)[is_due] if len(due) else due
        found.append(np.stack([starts, due, np.full(len(due), level), apart, oldest], axis=1))
    checks = np.concatenate(found)
    span = times[checks[:, END] - rows.recent.first] - times[checks[:, START] - rows.recent.first]
    checks = checks[(span <= _LONGEST) | (span > -NO_TIME // 2) | (checks[:, LEVEL] == 0)]
    return np.asarray(checks[np.argsort(checks[:, END], kind="stable")])


class ChangeSearch:
    """Screens one relation's records as they come. It counts its sketch again after a restart."""

    def __init__(self, rows: RecentRows, columns: int) -> None:
        """`columns` is 0 for baskets."""
        self._rows = rows
        self.column_pairs = max(1, columns * (columns - 1) // 2)
        self._screen = screen.PairScreen(is_basket=not columns)

    def candidates(self, ends: Ints, state: Calibration, share: float) -> list[Candidate]:
        """Return, in order, the pairs with `share` of their threshold at these boundaries."""
        if not len(ends):
            return []
        if not len(checks := _with_enough_past(checks_before(self._rows, ends), state)):
            return []
        shape = len(WINDOWS), min(self.column_pairs, _MOST_COLUMN_PAIRS)
        typical = np.full(shape, _LEAST_TYPICAL)
        if state.typical:
            typical[:] = np.frombuffer(state.typical).reshape(shape)
        parts = (self._shortlisted(*part, typical, share) for part in self._screened(checks))
        found = [candidate for part in parts for candidate in part]
        state.typical = typical.tobytes()
        return sorted(found, key=lambda each: (each.end, -each.evidence / each.threshold))

    def _screened(self, checks: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield some checks at a time, with the pairs that they found."""
        for since, part in groups(checks[:, SINCE]):
            own = checks[part]
            if since != self._screen.since:
                self._screen.restart(since)
            first = int(own[:, START].min())
            if self._screen.counted < first:
                self._screen.add(self._rows.members(self._screen.counted, first))
            members = self._rows.members(first, int(own[-1, END]))
            for done, pairs in self._screen.run(members, own[:, :2]):
                yield own[done], pairs

    def _shortlisted(
        self, checks: Ints, pairs: Ints, typical: Floats, share: float
    ) -> Iterator[Candidate]:
        now, past = pairs[:, screen.NOW].copy(), pairs[:, screen.PAST].copy()
        found, which = weigh_all(now, past), pairs[:, screen.CHECK].copy()
        columns = pairs[:, screen.COLUMNS] % typical.shape[1]
        usual = _calibrate(checks, which, columns, np.abs(found), typical)
        thresholds = self._charges(checks)[which] + _PER_TYPICAL * np.minimum(usual, _MOST_TYPICAL)
        thresholds += _BASE + _PER_COLUMN_PAIRS * math.log(self.column_pairs)
        found[now[:, BOTH] == 0] *= _STOPPED
        kept = np.abs(found) >= share * thresholds
        items = np.sort(pairs[kept][:, [screen.ONE, screen.OTHER]])
        trends = map(tuple, np.column_stack([items, np.where(found[kept] > 0, 1, -1)]).tolist())
        windows = checks[which[kept]][:, [START, END, LEVEL]].T.tolist()
        return map(
            Candidate, *windows, trends, np.abs(found[kept]).tolist(), thresholds[kept].tolist()
        )

    def _charges(self, checks: Ints) -> Floats:
        """A busy stream is checked more often, and should raise no more false alerts in a day.

        One without times has no days, so its false alerts should be few in all.
        """
        times, first = self._rows.recent.chains.times, self._rows.recent.first
        ends, since = checks[:, END], checks[:, SINCE]
        now, began = times[ends - first], times[since - first]
        is_dated = now != NO_TIME
        days = np.maximum(np.where(is_dated & (began != NO_TIME), now - began, 0), 1) / DAY
        daily = np.minimum(ends, (ends - since) / days) / _BUSY_DAY
        return np.asarray(np.log(np.maximum(np.where(is_dated, daily, (ends / _LONG) ** 1.5), 1)))


def _with_enough_past(checks: Ints, state: Calibration) -> Ints:
    """Set where each check's past begins. When that leaves sight, its oldest quarter is dropped."""
    oldest = checks[:, SINCE].copy()
    checks[:, SINCE] = state.since
    while (at := int(np.searchsorted(oldest, state.since, "right"))) < len(checks):
        state.since = checks[at:, SINCE] = int(3 * oldest[at] + checks[at, END]) // 4
    past, window = checks[:, START] - checks[:, SINCE], checks[:, END] - checks[:, START]
    return checks[past >= np.maximum(LEAST_PAST, 2 * window)]


@kernel(refcounts=True)
def _calibrate(checks: Ints, which: Ints, columns: Ints, found: Floats, typical: Floats) -> Floats:
    """Return `typical` as each pair found it, and move it a step toward each check's strongest.

    The steps shrink as the past grows, so it tracks a median, and one incident hardly moves it.
    """
    usual, strongest, pair = np.empty_like(found), np.zeros(typical.shape[1]), 0
    for check in range(len(checks)):
        start, end, level, step, since = checks[check]
        strongest[:] = 0
        while pair < len(found) and which[pair] == check:
            usual[pair] = typical[level, columns[pair]]
            strongest[columns[pair]] = max(strongest[columns[pair]], found[pair])
            pair += 1
        factor = 1 + min(0.5, 4 * step / (end - since))
        # The next window is too long for the stream yet, and starts from this one's level.
        is_longest = level + 1 < len(typical) and end - since < 9 * (end - start)
        for at, old in enumerate(typical[level]):
            new = old * factor if strongest[at] > old else max(_LEAST_TYPICAL, old / factor)
            typical[level, at] = new
            if is_longest:
                typical[level + 1, at] = new
    return usual
