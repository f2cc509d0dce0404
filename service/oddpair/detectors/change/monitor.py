"""From candidates to incidents: one for each change, however many pairs it disturbs."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from oddpair.alerting.lists import SourceLists
from oddpair.detectors.change import overlap
from oddpair.detectors.change.candidates import (
    Calibration,
    Candidate,
    ChangeSearch,
    Trend,
    boundaries,
)
from oddpair.detectors.change.evidence import BOTH, GIVEN
from oddpair.detectors.change.incidents import Incident
from oddpair.detectors.change.objections import Objection, objection
from oddpair.detectors.change.scoring import Change, ChangeScorer
from oddpair.runtime.arrays import Ints
from oddpair.runtime.bits import RowSet
from oddpair.sequence.rows import RecentRows
from oddpair.settings.counting import Counting

Outcome = Objection | Literal["weak", "covered", "changed"]

MOST_INCIDENTS = 256
WATCHED = 0.6
"""The share of the threshold that a watched value needs."""
_SHORTLISTED, _PROMISING = 0.565, 0.42
"""The shares of it that a pair needs in the screen, and then exactly. No window of the screen
fits a change exactly, and a pair may show only a part of a change in three columns."""
_TRIED_AT_A_CHECK = 8
_LEAST_GROWTH, _GROWTH, _NEAR_MISS = 1.02, 1.25, 1.4
_SMOOTHING, _MOST_FAVOUR = 0.7, 2.0
_BETTER_NAME = 8.0
_OLDEST_REVIEW = 12


class MonitorState(msgspec.Struct):
    """What is remembered of one relation's changes."""

    calibration: Calibration = msgspec.field(default_factory=Calibration)
    incidents: list[Incident] = []
    resting: dict[tuple[Trend, int], tuple[int, float]] = {}
    """For each pair and window tried lately: the record or the evidence at which to try again."""
    removed: list[tuple[int, Incident]] = []
    """The incidents that the last batch replaced or dropped, each after the record of that."""

    def told_at(self, record: int) -> list[Incident]:
        """Return the incidents that had alerted and not ended at a record of the last batch."""
        known = self.incidents + [each for until, each in self.removed if until > record]
        told = (each for each in known if each.story and each.noticed <= record)
        return [each for each in told if each.is_open_at(record)]


class Decision(NamedTuple):
    """What became of a candidate, with the incident that it began or renamed, if any."""

    outcome: Outcome
    scorer: ChangeScorer
    change: Change
    incident: Incident | None = None


class Monitor:
    """Follows the changes of one relation."""

    def __init__(self, rows: RecentRows, counting: Counting, state: MonitorState) -> None:
        self.rows = rows
        self._counting = counting
        self._is_basket = rows.recent.source == "basket"
        self._state = state
        self._search = ChangeSearch(rows, 0 if self._is_basket else len(counting.columns))
        self._thread = ThreadPoolExecutor(1, "oddpair-screen")
        self._screening: list[Future[list[Candidate]]] = []

    def expect(self, first: int, end: int, *, has_watched: bool) -> None:
        """Start to screen, in a thread, the records that the next `read` will be given."""
        # In halves, so that the first can be tried while the second is screened.
        halves = np.array_split(boundaries(self.rows, first, end), 2)
        self._screening = [
            self._thread.submit(self._candidates, own, has_watched) for own in halves
        ]

    def read(
        self, first: int, end: int, lists: SourceLists, *, has_watched: bool
    ) -> Iterator[Decision]:
        """Check new records, and yield the decisions in order."""
        state, self._boundaries = self._state, boundaries(self.rows, first, end)
        screening, self._screening, state.removed = self._screening, [], []
        if not len(self._boundaries):
            return
        self._lists, self._has_watched = lists, has_watched
        self._unmuted: RowSet | None = None
        for incident in state.incidents:
            incident.follow(self.rows, self._boundaries)
        found: Iterable[Candidate] = chain.from_iterable(map(Future.result, screening))
        if not screening:
            found = self._candidates(self._boundaries, has_watched)
        for boundary, candidates in groupby(found, attrgetter("end")):
            yield from self._reviews(boundary)
            yield from map(self._try, islice(filter(self._is_due, candidates), _TRIED_AT_A_CHECK))
        yield from self._reviews(int(self._boundaries[-1]))
        state.resting = {key: rest for key, rest in state.resting.items() if rest[0] > end}

    def ended_since(self, first: int) -> list[Incident]:
        """Return the incidents that ended in the last `read`, which began at this record."""
        state = self._state
        dropped = [each for until, each in state.removed if not each.is_open_at(until)]
        incidents = sorted(dropped + state.incidents, key=attrgetter("noticed", "items"))
        return [each for each in incidents if each.end is not None and each.end >= first]

    def _candidates(self, ends: Ints, has_watched: bool) -> list[Candidate]:
        share = _SHORTLISTED * (WATCHED if has_watched else 1)
        return self._search.candidates(ends, self._state.calibration, share)

    def _is_due(self, candidate: Candidate) -> bool:
        """A change shows at check after check, and trying it each time would be slow."""
        until, needed = self._state.resting.get((candidate.trend, candidate.level), (0, 0.0))
        if candidate.end < until and candidate.evidence < needed:
            return False
        trend, incidents = candidate.trend, reversed(self._state.incidents)
        if any(each.covers(candidate) for each in incidents if trend in each.covered):
            return False
        return candidate.evidence >= _SHORTLISTED * self._threshold(candidate, candidate.trend[:2])

    def _threshold(self, candidate: Candidate, items: tuple[int, ...]) -> float:
        is_watched = self._has_watched and self._lists.levels_of(list(items)).max() > 0
        return candidate.threshold * (WATCHED if is_watched else 1)

    def _unlikeliness(self, scorer: ChangeScorer, change: Change) -> float:
        """Columns that have had incidents need less evidence, and the others so much more.

        This is −ln of their share of the incidents, smoothed, against an even share.
        """
        seen = [each.column_pair for each in self._state.incidents if not each.is_routine]
        own = seen.count(_column_pair(scorer, change))
        even = 1 / self._search.column_pairs
        return max(-_MOST_FAVOUR, math.log((even * len(seen) + _SMOOTHING) / (own + _SMOOTHING)))

    def _scorer(self, end: int, length: int) -> ChangeScorer:
        table, recent = self.rows.before(end), self.rows.recent
        if self._unmuted is None:
            is_muted = np.isin(recent.chains.authors[: recent.size], self._lists.muted_authors)
            self._unmuted = ~RowSet.of(is_muted, recent.first & 63)
        return ChangeScorer(table, length, table.share_of(self._unmuted), self._counting)

    def _try(self, candidate: Candidate) -> Decision:
        scorer = self._scorer(candidate.end, candidate.length)
        decision = self._judge(candidate, scorer)
        rest, growth = candidate.length, _GROWTH
        if decision.outcome == "weak":  # Come back when it would pass, if it kept its pace.
            needed = candidate.threshold + self._unlikeliness(scorer, decision.change)
            lacking = needed / max(1, decision.change.evidence)
            growth = min(max(lacking, _LEAST_GROWTH), _GROWTH)
            if lacking < _NEAR_MISS:
                rest = min(rest, int((lacking - 1) * (scorer.table.size - decision.change.start)))
        elif decision.outcome == "covered":
            overlap.note_covered(self._state.incidents, candidate, scorer, decision.change)
        retry = candidate.end + rest, growth * candidate.evidence
        self._state.resting[candidate.trend, candidate.level] = retry
        return decision

    def _judge(self, candidate: Candidate, scorer: ChangeScorer) -> Decision:
        one, other, sign = candidate.trend
        pair = scorer.score((one,), other, sign, is_directed=False)
        threshold, incidents = self._threshold(candidate, pair.items), self._state.incidents
        if pair.evidence < _PROMISING * threshold:
            return Decision("weak", scorer, pair)
        cleaned, change = scorer, pair
        if known := overlap.explaining(incidents, scorer, pair, threshold):
            if self._is_basket and overlap.join_set(known, scorer.table, pair):
                return Decision("covered", scorer, pair)
            cleaned = scorer.within(overlap.outside(known, scorer.table))
            change = cleaned.score((one,), other, sign, is_directed=False)
            if change.evidence < min(threshold, pair.evidence) / 2:
                return Decision("covered", scorer, pair)
        change = cleaned.localised(cleaned.oriented(change))
        threshold = self._threshold(candidate, change.items) + self._unlikeliness(scorer, change)
        # Leaving out other incidents' rows must not be what makes the change.
        if change.evidence < threshold or scorer.rescore(change).evidence < threshold / 2:
            return Decision("weak", scorer, change)
        outcome: Outcome = objection(scorer, change, threshold, incidents) or "changed"
        if outcome not in ("changed", "routine"):
            return Decision(outcome, scorer, change)
        change = cleaned.named(change)
        incident = self._begin(scorer, change, is_routine=outcome == "routine")
        return Decision(outcome, scorer, change, incident)

    def _reviews(self, until: int) -> Iterator[Decision]:
        """An incident is named on little evidence, so look again each time its age has doubled."""
        while due := [each for each in self._state.incidents if 0 < each.review <= until]:
            incident = min(due, key=attrgetter("review"))
            end = int(self._boundaries[np.searchsorted(self._boundaries, incident.review)])
            age, incident.review = end - incident.start, 0
            scorer = self._scorer(end, age // 2)
            if not incident.is_open_at(end) or 3 * age > scorer.table.size:
                continue
            named = scorer.score(incident.given, incident.value, incident.sign)
            better = scorer.rescore(scorer.named(scorer.localised(named)))
            if better.evidence < max(0, named.evidence) + _BETTER_NAME:
                is_young = age < _OLDEST_REVIEW * (incident.noticed - incident.start)
                incident.review = end + age if is_young else 0
            elif not objection(scorer, better, better.evidence / 4, self._state.incidents):
                yield Decision("changed", scorer, better, self._begin(scorer, better, incident))

    def _begin(
        self,
        scorer: ChangeScorer,
        change: Change,
        old: Incident | None = None,
        *,
        is_routine: bool = False,
    ) -> Incident:
        """Begin an incident, in the place of the `old` one and of any that were a part of it."""
        table, incidents = scorer.table, self._state.incidents
        start, now = table.first + change.start, self.rows.time(table.end)
        # The test may have left out other incidents' rows, but it is followed on all of them.
        counts = scorer.counts(change, scorer.kept.between(change.start, table.size))
        new = Incident(
            given=change.given,
            value=change.value,
            sign=change.sign,
            usual_rate=change.usual_rate,
            start=start,
            start_time=self.rows.time(start),
            noticed=table.end,
            noticed_time=now,
            followed=table.end,
            counts=[int(counts[GIVEN]), int(counts[BOTH]), 0, 0],
            seen=table.end,
            recovered=table.end,
            recovered_time=now,
            items=[change.given[0], change.value, *change.given[1:]],
            column_pair=_column_pair(scorer, change),
            is_routine=is_routine,
            review=0 if old or is_routine or self._is_basket else 2 * table.end - start,
        )
        replaced = [
            each for each in incidents if each is not old and overlap.is_part(each, new, table)
        ]
        for each in [old, *replaced] if old else replaced:
            if new.story and each.story:
                continue  # Only one story can go on in it, and the other needs its own end.
            new.story = new.story or each.story
            new.review = 0  # It has had its second name.
            incidents.remove(each)
            self._state.removed.append((table.end, each))
        if len(incidents) >= MOST_INCIDENTS:
            # The oldest that has ended goes, or else the oldest of all.
            gone = incidents.pop(int(np.argmin([each.is_open_at(table.end) for each in incidents])))
            self._state.removed.append((table.end, gone))
        incidents.append(new)
        new.follow(self.rows, self._boundaries)
        return new


def _column_pair(scorer: ChangeScorer, change: Change) -> list[int]:
    return [] if scorer.is_basket else sorted(map(scorer.table.column, change.items[-2:]))
