"""Searching the alert log by word, kind and date. Alerts come in order of time, newest first."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import regex

from oddpair.encode.times import milliseconds
from oddpair.encode.words import loose_key
from oddpair.queries.period import bounds_of
from oddpair.sequence.watermark import Watermark
from oddpair.settings.queries import AlertOptions

_EARLIEST = datetime.min.replace(tzinfo=UTC)
# Scripts that are written without spaces have no edges between their words.
_WORD_START = r"(?<![[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]])"


class _Example(msgspec.Struct):
    excerpt: str = ""


class _Searched(msgspec.Struct, gc=False):
    id: str
    kind: str
    time: datetime | None
    summary: str
    items: list[str]
    fields: list[str] | None = None
    story: str | None = None
    examples: list[_Example] = []

    @property
    def wording(self) -> str:
        values = map("=".join, zip(self.fields or (), self.items, strict=False))
        excerpts = (example.excerpt for example in self.examples)
        return loose_key(" ".join((self.summary, *self.items, *values, *excerpts)))


class LoggedAlert(NamedTuple):
    """An alert as it is stored, with its number in the log."""

    number: int
    stored: bytes


class FoundAlerts(NamedTuple):
    """One page of a search of the alert log."""

    rows: list[LoggedAlert]
    total: int
    """How many alerts match, on this page and all others."""
    next: int | None
    """The `before` of the next page, if there is one."""
    kinds: list[str]
    """Those that the whole log has."""
    timelines: dict[str, list[LoggedAlert]]
    """All the alerts of each story that is on this page and has several, oldest first."""


def search_alerts(
    log: Iterable[tuple[int, bytes]], watermark: Watermark, options: AlertOptions
) -> FoundAlerts:
    """The log is in the order of raising, in which a slow check's alerts come late."""
    decode = msgspec.json.Decoder(_Searched).decode
    stored = dict(log)
    alerts = {number: decode(value) for number, value in stored.items()}
    ordered = sorted(alerts, key=lambda number: (alerts[number].time or _EARLIEST, number))
    matching = _matching(alerts, ordered, watermark, options)
    older = set(ordered)
    if options.before in alerts:
        older = set(ordered[: ordered.index(options.before)])
    elif options.before:
        older = {number for number in ordered if number < options.before}
    remaining = [number for number in reversed(matching) if number in older]
    page = remaining[: options.limit]
    stories, timelines = {alerts[number].story for number in page}, defaultdict(list)
    for number in ordered:
        if (story := alerts[number].story) and story in stories:
            timelines[story].append(LoggedAlert(number, stored[number]))
    return FoundAlerts(
        [LoggedAlert(number, stored[number]) for number in page],
        len(matching),
        page[-1] if len(remaining) > len(page) else None,
        sorted({alert.kind for alert in alerts.values()}),
        {story: own for story, own in timelines.items() if len(own) > 1},
    )


def _matching(
    alerts: dict[int, _Searched], numbers: list[int], watermark: Watermark, options: AlertOptions
) -> list[int]:
    for name in ("kind", "story"):
        if wanted := getattr(options, name):
            numbers = [number for number in numbers if getattr(alerts[number], name) == wanted]
    if options.id:
        numbers = [number for number in numbers if alerts[number].id.startswith(options.id)]
    if options.since or options.until:
        first, end = bounds_of(watermark, options.since, options.until)
        times = ((number, alerts[number].time) for number in numbers)
        numbers = [number for number, time in times if time and first <= milliseconds(time) < end]
    if words := loose_key(options.text).split():
        starts = [regex.compile(_WORD_START + regex.escape(word), regex.V1) for word in words]
        wordings = ((number, alerts[number].wording) for number in numbers)
        numbers = [
            number
            for number, text in wordings
            if all(word in text for word in words) and all(each.search(text) for each in starts)
        ]
    return numbers
