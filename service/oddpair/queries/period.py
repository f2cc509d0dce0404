"""The counts of one period, or of the records with some values, made afresh from the journal."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from oddpair.counts.batch import Batch
from oddpair.counts.journal import Journal
from oddpair.counts.scratch import ScratchCounts
from oddpair.encode.records import UnreadableError
from oddpair.encode.times import NO_TIME, as_datetime, milliseconds
from oddpair.encode.typed import spelt_out
from oddpair.model.errors import SettingsError
from oddpair.model.output import Period
from oddpair.runtime.arrays import Flags, Ints
from oddpair.sequence.votes import QUORUM
from oddpair.sequence.watermark import Watermark
from oddpair.settings.units import milliseconds_in
from oddpair.state.scratch import ScratchStore
from oddpair.stream.view import View

_SHORTEST_DATE = len("20110311")


class Span(NamedTuple):
    """The stream's times from `first` to `last`, both included. It is empty if they cross."""

    first: int
    last: int

    def in_journal(self, watermark: Watermark) -> "Span":
        """Widen it to any undated first records, which take the stream's first time."""
        return Span(NO_TIME, self.last) if self.first <= watermark.began else self

    def described(self, records: int) -> Period:
        start, end = map(as_datetime, self) if self.first <= self.last else (None, None)
        return Period(start=start, end=end, records=records)


def whole_span(view: View) -> Span:
    return kept_times(view.stream.watermark, view.journal)


def kept_times(watermark: Watermark, journal: Journal) -> Span:
    """Return the times of all the records that have not been forgotten."""
    oldest = (int(batch.times[0]) for batch in journal.read(journal.start) if batch.size)
    return Span(
        max(watermark.began, next(oldest, watermark.now)) if journal.start else watermark.began,
        watermark.now,
    )


def kept_span(view: View, since: str | None, until: str | None) -> Span:
    """Like `span_of`, without the times that have been forgotten."""
    first, last = span_of(view.stream.watermark, since, until)
    return Span(max(first, whole_span(view).first), last)


def span_of(watermark: Watermark, since: str | None, until: str | None) -> Span:
    """Return the part of the stream from `since` up to, but not including, `until`."""
    first, end = bounds_of(watermark, since, until)
    return Span(max(first, watermark.began), min(end - 1, watermark.now))


def bounds_of(watermark: Watermark, since: str | None, until: str | None) -> tuple[int, int]:
    """Return the times that `since` and `until` name, which the stream may not reach."""
    if watermark.now == NO_TIME and watermark.is_dated:
        raise SettingsError(
            f"The stream's time starts once {QUORUM} records have times, so it has no periods for "
            "--since and --until yet."
        )
    if watermark.now == NO_TIME:
        raise SettingsError(
            "The state has no times, so it has no periods for --since and --until. "
            "Count the records into a new state, with --time FIELD."
        )
    first = _moment("--since", since, watermark.now) if since else NO_TIME
    end = _moment("--until", until, watermark.now) if until else -NO_TIME
    if end <= first:
        raise SettingsError(
            f"--since {since} is not before --until {until}. A date alone is its midnight, and "
            f"a duration counts back from the stream's time, "
            f"{as_datetime(watermark.now):%F %T} UTC."
        )
    return first, end


def view_during(view: View, span: Span | None, memory: int, where: Sequence[str] = ()) -> View:
    """Return the state as it would be, had it counted only the records of `span` and `where`."""
    counts = ScratchCounts(ScratchStore(), view.counting, memory, view.counts.share)
    allowed = _allowed(view, where)
    for batch, is_kept in _batches(view, span):
        for items in allowed:
            bags = batch.bags["columns"]
            holding = np.append(0, np.cumsum(np.isin(bags.items, items)))
            is_kept &= np.diff(holding[bags.starts]) > 0
        if is_kept.any():
            kept = {source: bags.of_records(is_kept) for source, bags in batch.bags.items()}
            counts.add(batch._replace(times=batch.times[is_kept], bags=kept), {})
    for source, vocabulary in counts.vocabularies.items():
        named = view.counts.vocabularies[source]
        vocabulary.keys, vocabulary.spellings = named.keys, named.spellings
    during = View(view.stream, view.memory_limit)
    during.counts = counts
    during.freeze()
    return during


def _moment(flag: str, typed: str, now: int) -> int:
    with suppress(ValueError):
        return now - milliseconds_in(typed)
    # A short number is a year, or lacks its unit. It would pass for seconds in 1970.
    if len(typed.strip()) >= _SHORTEST_DATE:
        with suppress(UnreadableError):
            return milliseconds(typed)
    raise SettingsError(
        f"{flag} cannot be {typed!r}: write a duration such as 90m, 24h or 7d, "
        "or a time such as 2011-03-11 or 2011-03-11T14:46+09:00."
    )


def _allowed(view: View, where: Sequence[str]) -> list[Ints]:
    """Return, for each column that is named, the values of which a record needs one."""
    allowed: dict[int, list[int]] = {}
    for condition in (spelt_out(typed, view.counting) for typed in where):
        column = view.column(condition.partition("=")[0])
        if not len(items := view.find("columns", condition)[0]):
            raise SettingsError(view.absence(condition))
        allowed.setdefault(column, []).extend(items.tolist())
    return list(map(np.array, allowed.values()))


def _batches(view: View, span: Span | None) -> Iterator[tuple[Batch, Flags]]:
    """Yield the journal's entries, each with which of its records are in the span."""
    if span is None:
        for batch in view.journal.read(view.journal.start):
            yield batch, np.ones(batch.size, np.bool_)
        return
    first, last = span.in_journal(view.stream.watermark)
    for batch in view.journal.around(first, last) if span.first <= span.last else ():
        yield batch, np.logical_and(batch.times >= first, batch.times <= last)
