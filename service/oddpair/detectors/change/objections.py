"""The ordinary causes of a change in the counts, which are no news."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from oddpair.detectors.change.evidence import BOTH, GIVEN, rate_change, tables, weigh
from oddpair.detectors.change.incidents import Incident
from oddpair.detectors.change.scoring import Change, ChangeScorer
from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Flags, spans
from oddpair.runtime.bits import RowSet
from oddpair.sequence.rows import RecentTable
from oddpair.settings.units import DAY

Objection = Literal["repeats", "routine", "drift", "bursts", "linked", "mix", "size"]

LEAST_AUTHORS = 5
_CYCLES = ((DAY, 1), (7 * DAY, 2), (1461 * DAY // 4, 1))
"""The periods of the calendar, each with how many must have gone by."""
_MOST_CYCLES = 28
_LEAST_BLOCK, _LEAST_BLOCKS, _MOST_BLOCKS, _RARE = 64, 24, 128, 50
_MOST_STEP, _USUAL_DISPERSION = 100.0, 1.3
"""The most that one block adds to a dispersion, and what its estimate may reach by chance."""
_SAME_TIME, _ROUTINE_DAYS = 1_800_000, 8
_DIFFERS = 3.0
"""The evidence with which some earlier rows must differ from the whole past."""
_REMAINS = 0.75
"""The share of its threshold that a change must keep against such rows."""


def objection(
    scorer: ChangeScorer, change: Change, threshold: float, known: list[Incident]
) -> Objection | None:
    """Return what explains a change that has passed its threshold, if anything does."""
    if not scorer.is_basket and change.is_new and _is_linked(scorer.table, change):
        return "linked"
    support = scorer.support(change)
    authors = scorer.table.count_authors(support)
    if authors < LEAST_AUTHORS or change.evidence * authors / len(support) < threshold:
        return "repeats"
    if any(_predicts(scorer, change, rows, threshold) for rows in _same_times(scorer, change)):
        return "routine"
    if _recurs(scorer.table, change, known):
        return "routine"
    just_before = change.start - 4 * (scorer.table.size - change.start)
    if _predicts(scorer, change, scorer.kept.between(just_before, change.start), threshold):
        return "drift"
    if change.evidence / _dispersion(scorer, change, known) < threshold:
        return "bursts"
    if scorer.is_basket:
        return "size" if _is_from_size(scorer, change, threshold) else None
    is_mix = any(_is_mix(scorer, change, each) for each in scorer.neighbours(change))
    return "mix" if is_mix else None


def _is_linked(table: RecentTable, change: Change) -> bool:
    """A new city is always in one region, and a new aircraft flies for one airline."""
    profile, column = table.rows.profile(table.end), table.column(change.value)
    return any(profile.association(table.column(item), column).is_linked for item in change.given)


def _recurs(table: RecentTable, change: Change, known: list[Incident]) -> bool:
    """Whether it began at this time on the last two days, or on three of the last few.

    That tells a new nightly job, and any on a stream so fast that yesterday is out of sight.
    """
    time, days = int(table.times[change.start]), set()
    if time == NO_TIME or time % DAY == table.times[-1] % DAY == 0:
        return False
    for incident in known:
        day, off = divmod(time - incident.start_time + _SAME_TIME, DAY)
        is_alike = len({*incident.items} & {*change.items}) > 1
        if is_alike and 0 < day <= _ROUTINE_DAYS and off <= 2 * _SAME_TIME:
            days.add(day)
    return days >= {1, 2} or len(days) > 2


def _predicts(scorer: ChangeScorer, change: Change, rows: RowSet, threshold: float) -> bool:
    """Whether some earlier rows lean the same way, and the window is no news beside them."""
    then, past = scorer.counts(change, rows), change.past
    leans = change.sign * rate_change(then[BOTH], then[GIVEN], past[BOTH], past[GIVEN])
    return leans >= _DIFFERS and scorer.against(change, then) < _REMAINS * threshold


def _same_times(scorer: ChangeScorer, change: Change) -> Iterator[RowSet]:
    """Yield the rows from the window's time of day, of the week and of the year."""
    times = scorer.table.times
    began, now = int(times[change.start]), int(times[-1])
    now += DAY - 1 if now % DAY == 0 else 1
    known = int(times[np.searchsorted(times, NO_TIME, "right") % len(times)])
    for period, least in _CYCLES if began != NO_TIME else ():
        if 2 * (now - began) < period and now - known >= least * period:
            lags = period * np.arange(1, _MOST_CYCLES + 1)
            flags = np.zeros(len(times), np.bool_)
            flags[spans(*(np.searchsorted(times, edge - lags) for edge in (began, now)))[1]] = True
            yield RowSet.of(flags, scorer.kept.skip)


def _dispersion(scorer: ChangeScorer, change: Change, known: list[Incident]) -> float:
    """Return how many times as much as chance the counts vary from one window's length to the next.

    Rows that come in sessions or retries are worth that many times fewer independent ones.
    """
    table = scorer.table
    length = min(max(table.size - change.start, _LEAST_BLOCK), change.start // _LEAST_BLOCKS)
    if length < 2:
        return 1.0
    first = change.start - min(change.start // length, _MOST_BLOCKS) * length
    sides = table.everything, table.having(*change.given), table.having(change.value)
    kept, given, value = ((scorer.kept & side).part(first, change.start).flags() for side in sides)
    starts = table.first + np.arange(first, change.start - length, length)
    is_calm = np.ones(len(starts), np.bool_)
    for incident in known:  # Its start and its end are steps, but not of chance.
        has_ended = incident.end and incident.end <= table.end
        for edge in (incident.start, incident.recovered if has_ended else 0):
            is_calm &= (edge < starts) | (edge > starts + 2 * length)

    def among(rows: Flags, flags: Flags, most: float = _MOST_STEP) -> float:
        trials, counts = (each.reshape(-1, length).sum(axis=1) for each in (rows, rows & flags))
        rate = counts.sum() / max(1, trials.sum())
        variance = 2 * rate * (1 - rate) * trials.mean()
        steps = np.diff(counts - rate * trials)[is_calm if is_calm.mean() >= 0.5 else ...] ** 2
        return float(np.minimum(steps / variance, most).mean()) if variance else 1.0

    found, both = among(given, value), np.count_nonzero(given & value)
    if min(both, np.count_nonzero(given) - both) < _RARE:
        # A pair that is too rare to tell comes in bursts if both its sides do.
        # One spike of traffic must not make it so, and so no step counts for much.
        found = max(found, min(among(kept, side, _MOST_STEP / 6) for side in (given, value)))
    return 1 + _USUAL_DISPERSION * max(0.0, found - _USUAL_DISPERSION)


def _is_mix(scorer: ChangeScorer, change: Change, item: int) -> bool:
    """Whether a third value only grew or shrank, with habits of its own: Simpson's paradox."""
    table = scorer.table
    if change.is_new or table.column(item) == table.column(change.value):
        return False

    def moved(one: RowSet, other: RowSet, kept: RowSet) -> float:
        return weigh(*tables(one, other, kept, change.start), False, False)

    given, value = table.having(*change.given), table.having(change.value)
    third, little = table.having(item), change.evidence / 3
    within = sum(moved(given, value, scorer.kept & side) for side in (third, ~third))
    # A third value that changed its own habits is a symptom, and not the cause.
    return change.sign * within < little and all(
        abs(moved(side, third, scorer.kept)) < little for side in (given, value)
    )


def _is_from_size(scorer: ChangeScorer, change: Change, threshold: float) -> bool:
    """Whether two products met as any two would, in baskets of these sizes."""
    if change.sign < 0:
        return False
    observed = int(change.now[BOTH])
    expected = scorer.table.expected_for_sizes(change.given[0], change.value, change.start)
    excess = observed * math.log(observed / expected) - observed + expected
    return observed <= expected or excess < threshold / 2
