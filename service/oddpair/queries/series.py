"""One tuple's observed and expected counts over time, from the journal."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import reduce
from operator import attrgetter

import numpy as np
from pydantic import Field

from oddpair.counts.batch import Batch
from oddpair.counts.counts import MarginalTotals
from oddpair.counts.tuples import slot_ends
from oddpair.encode.bags import MEMBER, Bags
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.errors import SettingsError
from oddpair.model.output import Alert, EmergingAlert, EndedAlert, Output, UnderOccurringAlert
from oddpair.model.relations import Relation, RelationName
from oddpair.queries.items import typed_items
from oddpair.queries.period import Span, kept_span
from oddpair.runtime.arrays import NO_INTS, Ints, tally
from oddpair.settings.base import Options, option
from oddpair.settings.units import Moment, milliseconds_in
from oddpair.stream.view import View

_STEPS = "1s 2s 5s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w 2w 4w 13w 52w"


class SeriesOptions(Options):
    """Which tuple to chart, over what period, and in how many steps."""

    items: list[str] = option(
        ..., "ITEM", "each item of the tuple, or one word", min_length=1, max_length=3
    )
    of: RelationName | None = option(None, "RELATION", "the first that fits, by default")
    since: Moment = option(None, "WHEN", "from then on: 24h back in the stream, or a date")
    until: Moment = option(None, "WHEN", "up to then, likewise")
    points: int = option(48, "N", "about how many steps, at most", ge=2, le=1000)


class Point(Output):
    """The counts of one step alone."""

    start: datetime | int = Field(description="A time or, without times, a number of records.")
    records: int
    observed: int
    expected: float


class Series(Output):
    """A tuple's counts over time."""

    items: list[str] = Field(description="As other queries name them.")
    relation: RelationName
    step: int = Field(description="In milliseconds or, if the stream has no times, in records.")
    end: datetime | None = Field(description="The last time that is covered.")
    is_complete: bool = Field(description="Whether the stream has gone past that time.")
    points: list[Point]


class Chart:
    """The sums of one series, which `fill` adds up. Raises if its items form no tuple."""

    def __init__(self, view: View, options: SeriesOptions) -> None:
        self._view, self._items = view, options.items
        self._relation, self._members = _tuple(view, options)
        watermark = view.stream.watermark
        self._is_timed = watermark.now != NO_TIME or bool(options.since or options.until)
        if self._is_timed:
            first, last = kept_span(view, options.since, options.until)
            step = _step(last - first, options.points)
            self.span = Span(first, last).in_journal(watermark)
        else:
            first, last = 0, view.counts.records - 1
            step, self.span = max(1, last // options.points + 1), Span(NO_TIME, NO_TIME)
        self._first, self._last, self._step = first, last, step
        self._starts = np.arange(first // step, last // step + 1 if first <= last else 0) * step
        self._sums = np.zeros((4 + len(self._members), len(self._starts)), np.int64)

    def add(self, batch: Batch) -> None:
        if batch.times[0] > self.span.last or batch.times[-1] < self.span.first:
            return
        at = batch.first + np.arange(batch.size)
        if self._is_timed:
            at = np.maximum(batch.times, self._view.stream.watermark.began)
        cuts = np.searchsorted(at, np.append(np.maximum(self._starts, self._first), self._last + 1))
        bags = batch.bags[self._relation.source]
        self._sums += np.diff(list(_before(self._view, self._relation, bags, self._members, cuts)))

    def series(self) -> Series:
        counts, relation, is_timed = self._view.counts, self._relation, self._is_timed
        observed, records, tokens, slots, *marginals = self._sums
        if len(self._members) == 1:  # A word is held against its rate in the whole stream.
            expected = records * counts.marginals(relation).get(self._members[0]) / counts.records
        else:
            expected = counts.expected(relation, marginals, MarginalTotals(records, tokens, slots))
        starts = ((is_timed and as_datetime(start)) or start for start in self._starts.tolist())
        return Series(
            items=self._items,
            relation=relation.label,
            step=self._step,
            end=as_datetime(max(self._first, self._last)) if is_timed else None,
            is_complete=is_timed and self._last < self._view.stream.watermark.now,
            points=[
                Point(start=start, records=n, observed=o, expected=e)
                for start, n, o, e in zip(starts, records, observed, expected, strict=True)
            ],
        )


def series(view: View, options: SeriesOptions) -> Series:
    fill(view, [chart := Chart(view, options)])
    return chart.series()


def fill(view: View, charts: Iterable[Chart]) -> None:
    """Give charts their records. Those that overlap share one reading of the journal."""
    waiting = sorted(charts, key=attrgetter("span"), reverse=True)
    while waiting:
        group, (first, last) = [], waiting[-1].span
        while waiting and waiting[-1].span.first <= max(first, last):
            group.append(waiting.pop())
            last = max(last, group[-1].span.last)
        for batch in view.journal.around(first, last):
            for chart in group:
                chart.add(batch)


def around(alert: Alert, window: timedelta) -> SeriesOptions | None:
    """Ask for what led up to an alert, and for a third as long after it."""
    items = typed_items(alert.items, alert.fields)
    if alert.kind == "campaign" or (alert.kind == "emerging" and alert.pattern == "watched"):
        return None  # The counts leave out copies and links, and an entry need not be an item.
    if isinstance(alert, EmergingAlert | UnderOccurringAlert | EndedAlert) and alert.rates:
        began = alert.began if alert.kind == "ended" else alert.window.start
        length = alert.time - began if alert.time and began else window
        items, before = items[:2], max((4 if alert.kind == "ended" else 24) * length, window)
    elif alert.kind == "emerging":
        if alert.window.start and alert.window.end:
            window = alert.window.end - alert.window.start or window
        items, before = items[: 1 if alert.pattern == "word" else 2], 24 * window
    elif alert.kind == "under_occurring" and alert.window.start and alert.window.end:
        before = 3 * max(window, alert.window.end - alert.window.start)
    else:
        # Its examples are its latest records, so they show the pace at which it grew.
        times = [example.time for example in alert.examples if example.time]
        before = max(100 * window, 10 * (max(times) - min(times)) if times else window)
    bounds = {}
    if alert.time:
        with suppress(OverflowError):  # Beyond the calendar, so the whole stream will do.
            since, until = alert.time - before, alert.time + before / 3
            bounds = {"since": since.isoformat(), "until": until.isoformat()}
    return SeriesOptions(items=items, of=alert.relation, **bounds)


def _tuple(view: View, options: SeriesOptions) -> tuple[Relation, list[Ints]]:
    for joint in view.counts.joints.values():
        relation = joint.relation
        if options.of in (None, relation.name, relation.label):
            members = [
                found for text in options.items for found in view.find(relation.source, text)
            ]
            is_word = len(members) == 1 and relation.name == "words"
            if (is_word or len(members) == relation.size) and all(map(len, members)):
                return relation, [choices[:1] for choices in members]
    raise SettingsError("These items form no tuple in the records counted so far.")


def _step(length: int, points: int) -> int:
    round_ones = (step for step in map(milliseconds_in, _STEPS.split()) if step * points >= length)
    return next(round_ones, length // points + 1)


def _before(
    view: View, relation: Relation, bags: Bags, members: list[Ints], records: Ints
) -> Iterator[Ints]:
    """Yield how many meetings, records, tokens, slots and uses of each member precede records."""
    tokens, uses = bags.starts[records], [np.flatnonzero(bags.items == item) for item in members]

    def owners(indexes: Ints) -> Ints:
        return np.searchsorted(bags.starts, indexes, "right") - 1

    if relation.adjacent:
        ends = slot_ends(bags, relation.size)
        lasts = reduce(np.intersect1d, (own + back for back, own in enumerate(reversed(uses))))
        met = owners(lasts[np.searchsorted(ends, lasts) < np.searchsorted(ends, lasts, "right")])
        met = met if view.counting.count == "occurrences" else tally(met)[0]
    else:
        ends, uses = NO_INTS, [own[bags.marks[own] & MEMBER > 0] for own in uses]
        met = reduce(np.intersect1d, map(owners, uses))
    yield from (np.searchsorted(met, records), records, tokens, np.searchsorted(ends, tokens))
    yield from (np.searchsorted(own, tokens) for own in uses)
