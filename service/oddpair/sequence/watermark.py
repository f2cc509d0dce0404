"""The watermark: stream time, which follows the dates that most of the records agree on.

A record within a window of the watermark *keeps up* with it, and may advance it. Any other is
counted at the watermark, and votes for moving it. A real gap and a run of wrong dates look alike
at first, so the watermark jumps after a few votes, and the jump is on probation. Meanwhile it
makes nothing old enough to be forgotten, and a few votes for the old time take it back.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.runtime.arrays import Flags, Ints
from oddpair.sequence.jumps import Jump, Pace
from oddpair.sequence.votes import HOUR, QUORUM, follow
from oddpair.settings.units import DAY
from oddpair.state import keys
from oddpair.state.values import Value

_LONG_WEEKEND = 4 * DAY
_KEPT_JUMPS = 12
_LULL = 1 / 16
"""The share of its usual pace under which time passes too cheaply to be trusted at once."""
_FEWEST_MISSED = 50
_log = logging.getLogger(__name__)


class Scale(NamedTuple):
    """The lengths of time, in milliseconds, that the watermark works with."""

    window: int
    horizon: int
    """How long a record is kept, and so has a say in what the stream's usual pace is."""


class Dates(NamedTuple):
    """For each record, its time and what its source says about that. See `Encoded`."""

    times: Ints
    is_dated: Flags
    is_live: Flags


class Stretch(NamedTuple):
    """Consecutive records, over which neither stream time nor trusted time changes its day."""

    times: Ints
    trusted: int
    goes_back: bool
    """Whether stream time goes back at its first record."""
    voters: int = 0
    """If stream time jumps at its first record, how many records before it were in that vote."""


class Watermark(msgspec.Struct):
    """The watermark, with the votes for moving it and the jumps that may yet be taken back."""

    now: int = NO_TIME
    began: int = NO_TIME
    is_dated: bool = False
    """Once any record has had a credible date of its own, only such records vote."""
    ahead: list[int] = []
    behind: list[int] = []
    """The latest three times that were too far ahead, and too far behind."""
    votes_ahead: int = 0
    votes_behind: int = 0
    behind_since: int = NO_TIME
    """The time of the first of the votes for going back."""
    voting: tuple[int, int] = (0, 0)
    """How many records the present vote for a jump has lasted, and how many more it stays open."""
    kept_up: int = 0
    pace: Pace = Pace()
    paced: tuple[int, int] = (0, NO_TIME)
    """`kept_up` and `now` as of `pace`."""
    jumps: list[Jump] = []
    lull: Jump | None = None
    """The time since the stream was last at its usual pace, as a jump that is yet to land."""
    quorum: int = QUORUM
    suspect: int = -NO_TIME
    """A jump of this size needs `quorum` votes, which doubles each time that one is taken back."""
    abandoned: tuple[int, int] | None = None
    """The time that the watermark last went back to, and the time that it left."""

    @property
    def confirmed(self) -> int:
        """The stream's time before the first jump that is on probation."""
        return min((jump.origin for jump in self.jumps if not jump.is_confirmed), default=self.now)

    def trusted(self, scale: Scale) -> int:
        """Return the time by which records may be judged too old."""
        time = self.confirmed
        for stamped, dated in (jump.restores for jump in self.jumps if jump.restores):
            # Going back gave these records an earlier time, but they are kept by their own.
            if time // DAY * DAY - scale.horizon < dated // DAY * DAY:
                time = min(time, stamped + scale.horizon - DAY)
        return time

    def advance(self, dates: Dates, scale: Scale, tally: Counter[str]) -> Iterator[Stretch]:
        """Yield the stream's time at each record, which is `NO_TIME` until the watermark is set.

        `tally` gets the numbers of early records, late records and jumps.
        """
        times, is_dated, is_live = dates
        may_vote = is_dated | ~(np.logical_or.accumulate(is_dated) | self.is_dated)
        self.is_dated |= bool(is_dated.any())
        stream, first, end = np.empty_like(times), 0, 0
        trusted, goes_back, voters = self.trusted(scale), False, 0
        while end < len(times):
            before = self.now
            end, has_stopped = self._follow(times, may_vote, stream, end, scale.window, tally)
            followed, voting = self.now, self.voting[0]
            went_back = has_stopped and self._decide(int(times[end - 1]), scale, tally)
            if has_stopped and (self.now != followed or followed // HOUR != before // HOUR):
                self._review(scale, is_live=is_live[end - 1])
            stream[end - 1], latest = self.now, self.trusted(scale)
            if went_back or (self.now // DAY, latest // DAY) != (before // DAY, trusted // DAY):
                if first < end - 1:
                    yield Stretch(stream[first : end - 1], trusted, goes_back, voters)
                first, trusted, goes_back = end - 1, latest, went_back
                voters = voting - 1 if self.now > followed else 0
            self.began = self.now if self.began == NO_TIME else self.began
        yield Stretch(stream[first:], trusted, goes_back, voters)

    def retrace(self, steps: Iterable[tuple[int, int]], scale: Scale) -> None:
        """Find the jumps of a state that has none on record, from (stream time, records) pairs.

        The records at the present time count for nothing, since all of them may have been late.
        """
        present, self.now = self.now, NO_TIME
        self.votes_ahead, self.ahead = len(self.ahead), self.ahead[-QUORUM:]
        for time, records in [(self.began, 0), *steps, (present, 0)]:
            before = self.now
            if time > before + scale.window:
                self._jump(time, scale)
            self.now = max(before, time)
            if self.now // HOUR != before // HOUR:
                self._review(scale, is_live=False)
            self.kept_up += records * (time < present)

    def _follow(
        self, times: Ints, may_vote: Flags, stream: Ints, at: int, window: int, tally: Counter[str]
    ) -> tuple[int, bool]:
        """Run the kernel, from and to this object's fields."""
        votes = self.votes_ahead, self.votes_behind, self.behind_since, *self.voting
        counters = np.array([self.now, self.kept_up, 0, 0, *votes])
        latest = np.array([([NO_TIME] * 3 + own)[-3:] for own in (self.ahead, self.behind)])
        needed = [(own.origin, own.votes_to_undo(self.kept_up - own.kept_up)) for own in self.jumps]
        undoable = np.array(needed, np.int64).reshape(-1, 2)
        outcome = follow(times, may_vote, stream, at, counters, latest, undoable, window, NO_TIME)
        self.now, self.kept_up, early, late = counters[:4].tolist()
        self.votes_ahead, self.votes_behind, self.behind_since = counters[4:7].tolist()
        self.voting = int(counters[7]), int(counters[8])
        self.ahead, self.behind = latest.tolist()
        tally["early"] += early
        tally["late"] += late
        return outcome

    def _decide(self, time: int, scale: Scale, tally: Counter[str]) -> bool:
        """Act on the record that the kernel stopped at. Return whether the watermark went back."""
        left, went_back = self.now, False
        # A vote is for the middle of the last three times, so one stray among them is ignored.
        if time > left + scale.window:
            landing = sorted(self.ahead)[1]
            needed = self.quorum if landing - left >= self.suspect else QUORUM
            if landing > left + scale.window and self.votes_ahead >= needed:
                self._report_jump(landing, tally)
                self._jump(landing, scale)
                self.kept_up += self.votes_ahead
                self.votes_ahead, self.votes_behind, self.voting = 0, 0, (0, 0)
        elif time < left - scale.window:
            went_back = self._go_back(sorted(self.behind)[1], scale, tally)
        if self.now != left and self.now < time <= self.now + scale.window:
            self.now = time
        return went_back

    def _jump(self, landing: int, scale: Scale) -> None:
        self._update_pace(scale)
        jump = Jump(self.now, landing, self.kept_up, self.pace, is_confirmed=self.now == NO_TIME)
        if self.abandoned and self.now < sum(self.abandoned) // 2 < landing:
            jump.restores = self.abandoned
        self._add(jump)
        self.now, self.lull = landing, None

    def _add(self, jump: Jump) -> None:
        if len(self.jumps) >= _KEPT_JUMPS:
            first = self.confirmed
            spare = (old for old in self.jumps[1:] if old.origin != first)
            self.jumps.remove(min(spare, key=lambda old: (not old.is_confirmed, old.size)))
        self.jumps.append(jump)

    def _go_back(self, time: int, scale: Scale, tally: Counter[str]) -> bool:
        """Take back the latest jump that the votes for `time` undo, and all since."""
        earlier = [jump for jump in self.jumps if jump.origin - scale.window <= time]
        left, votes, time = self.now, self.votes_behind, max(time, earlier[-1].origin)
        outvoted = [
            jump
            for jump in earlier
            if jump.is_undone_by(time, left)
            and votes >= jump.votes_to_undo(self.kept_up - jump.kept_up)
        ]
        if not outvoted or time >= left - scale.window:
            return False
        jump = outvoted[-1]
        stamped = min(time, jump.restores[0]) if jump.restores else time
        dated = self.abandoned[1] if self.abandoned and self.abandoned[0] == jump.landing else left
        self.abandoned = stamped, dated
        self.quorum, self.suspect = 2 * self.quorum, min(self.suspect, (left - time) // 2)
        del self.jumps[self.jumps.index(jump) :]
        self.now, self.kept_up, self.pace = jump.origin, jump.kept_up, jump.pace
        self.paced, self.lull = (self.kept_up, self.now), None
        if time > self.now + scale.window:  # What is left of the jump has to prove itself anew.
            self._jump(time, scale)
            self.jumps[-1].restores = None
        self.now, self.kept_up = time, self.kept_up + votes
        self.votes_ahead, self.votes_behind, self.voting = 0, 0, (0, 0)
        tally["jumped_back"] += 1
        message = "The stream's time went back from %s to %s, where the records' dates are."
        _log.warning(message, _written(left), _written(time), extra={"event": "time_went_back"})
        return True

    def _review(self, scale: Scale, *, is_live: bool) -> None:
        """End the probation of the jumps that the stream has carried on from."""
        self._update_pace(scale)
        self._watch_lull(scale)
        skipped = 0
        for jump in reversed(self.jumps):
            # A stream may slow down for good. If it is live, the time has really passed.
            has_outlived = is_live and self.now - jump.landing - skipped >= scale.horizon
            skipped += jump.size if jump.size > _LONG_WEEKEND else 0
            records = self.kept_up - jump.kept_up
            if not jump.is_confirmed and (has_outlived or jump.has_carried_on(self.now, records)):
                jump.is_confirmed = True
                if jump.size >= self.suspect:
                    self.quorum = max(QUORUM, self.quorum // 2)
        if self.quorum == QUORUM:
            self.suspect = -NO_TIME

    def _watch_lull(self, scale: Scale) -> None:
        """Dates can run ahead in small steps too, so a day with few records counts as a jump."""
        if lull := self.lull:
            lull.landing, usual = self.now, lull.pace.during(self.now - lull.origin)
            if self.kept_up - lull.kept_up < _LULL * usual:
                if lull.size < max(DAY, 4 * scale.window) or usual < _FEWEST_MISSED:
                    return
                self._add(lull)
        self.lull = Jump(self.now, self.now, self.kept_up, self.pace)

    def _update_pace(self, scale: Scale) -> None:
        records, time = self.paced
        passed = 0 if time == NO_TIME else self.now - time
        self.pace = self.pace.after(self.kept_up - records, passed, scale.horizon)
        self.paced = self.kept_up, self.now

    def _report_jump(self, landing: int, tally: Counter[str]) -> None:
        """Nights and weekends are no news, once the stream has shown that it has them."""
        size = landing - self.now
        usual = max((jump.size for jump in self.jumps[1:] if jump.is_confirmed), default=0)
        if self.now != NO_TIME and size > 2 * usual:
            tally["jumped_ahead"] += 1
            _log.log(
                logging.WARNING if size > _LONG_WEEKEND else logging.INFO,
                "The stream's time jumped from %s to %s. It goes back if the records' dates do.",
                *map(_written, (self.now, landing)),
                extra={"event": "time_jumped"},
            )


WATERMARK = Value(keys.WATERMARK, Watermark)


def _written(time: int) -> str:
    return f"{as_datetime(time):%F %T} UTC"
