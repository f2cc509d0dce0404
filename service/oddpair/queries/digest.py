"""The stories of a period, ranked by how large they grew after their alerts.

An alert comes when a story is a few records old, so its size is counted afresh from the journal.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddpair.alerting.log import AlertLog
from oddpair.counts.batch import Batch
from oddpair.encode.times import milliseconds
from oddpair.model.digest import Digest, DigestStory
from oddpair.model.relations import RELATIONS, Source
from oddpair.model.wording import headline_of, labelled
from oddpair.queries.period import Span
from oddpair.runtime.arrays import NO_INTS, Ints, tally
from oddpair.settings.units import DAY
from oddpair.stream.view import View

_LEADING = 4
_PAST = 3 * DAY
"""A story's usual pace is measured over this long before it."""


class _StoryAlert(NamedTuple):
    """A story's alert, and what a record needs to be part of it."""

    alert: dict[str, Any]
    source: Source
    items: list[Ints]
    """For each of its leading items, the numbers that it may mean."""
    start: int

    def matches(self, postings: "_Postings") -> Ints:
        """Return the records with its surging word, or one of its first two items and another."""
        held = [postings.records(self.source, choices) for choices in self.items]
        if self.alert.get("pattern") == "word" or len(held) == 1:
            return held[0]
        records, counts = tally(np.concatenate(held))
        if self.source != "text":
            return np.compress(counts == len(held), records)
        return np.intersect1d(records[counts > 1], _union(held[:2]), assume_unique=True)


class _Postings:
    """The records of a stretch of the journal that hold each of some items."""

    def __init__(self, batches: Iterator[Batch], alerts: list[_StoryAlert]) -> None:
        wanted = defaultdict[Source, list[Ints]](list)
        for each in alerts:
            wanted[each.source] += each.items
        found, times, size = defaultdict[Source, list[Ints]](list), [NO_INTS], 0
        for batch in batches:
            for source, items in wanted.items():
                bags = batch.bags[source]
                tokens = np.flatnonzero(np.isin(bags.items, np.concatenate(items)))
                found[source].append(bags.items[tokens] << 32 | size + bags.records()[tokens])
            times.append(batch.times)
            size += batch.size
        self.times = np.concatenate(times)
        self._keys = {each: _union(found[each]) for each in wanted}

    def records(self, source: Source, items: Ints) -> Ints:
        keys = self._keys[source]
        bounds = np.searchsorted(keys, np.stack([items << 32, (items + 1) << 32], axis=1))
        parts = (keys[first:end] & 0xFFFFFFFF for first, end in bounds)
        return _union(parts)

    def excess(self, records: Ints, start: int, end: int) -> int:
        """Return how many more of these lie between two times than at their earlier share."""
        cuts = np.searchsorted(self.times, [start - _PAST, start, end + 1])
        (before, during), (past, now) = np.diff(np.searchsorted(records, cuts)), np.diff(cuts)
        return round(float(during - before * now / max(past, now, 1)))


def digest(view: View, span: Span, limit: int) -> Digest:
    """Return the `limit` largest stories that have an alert in the span."""
    find = cache(view.find)
    alerts = [_story_alert(find, alert, span) for alert in story_alerts(view, span)]
    stories = defaultdict[str, list[_StoryAlert]](list)
    for each in reversed(alerts):
        stories[each.alert["story"]].append(each)
    ranked = []
    if alerts:
        first = min(each.start for each in alerts) - _PAST
        postings = _Postings(view.journal.around(first, span.last), alerts)
        ranked = [_story(own, postings, span) for own in stories.values()]
    ranked.sort(key=lambda story: -story.records)
    period = span.described(0)
    return Digest(start=period.start, end=period.end, total=len(ranked), stories=ranked[:limit])


def story_alerts(view: View, span: Span) -> Iterator[dict[str, Any]]:
    """Yield the stored alerts of a span that begin or continue a story, newest first."""
    for _, value in reversed(AlertLog(view.stream.transaction)):
        alert = msgspec.json.decode(value)
        if not alert.get("story") or not alert["time"] or alert["kind"] == "ended":
            continue
        if (time := milliseconds(alert["time"])) < span.first:
            return
        if time <= span.last:
            yield alert


def _story_alert(
    find: Callable[[Source, str], list[Ints]], alert: dict[str, Any], span: Span
) -> _StoryAlert:
    source, names = RELATIONS[alert["relation"]].source, alert["items"][:_LEADING]
    if fields := alert.get("fields"):
        names = list(map(labelled, fields, names))
    items = [np.concatenate([NO_INTS, *find(source, name)[:1]]) for name in names]
    start = max(span.first, milliseconds(alert["window"]["start"] or alert["time"]))
    return _StoryAlert(
        alert, source, items[: _LEADING if source == "text" else 2] or [NO_INTS], start
    )


def _story(alerts: list[_StoryAlert], postings: _Postings, span: Span) -> DigestStory:
    start, matches = min(each.start for each in alerts), [each.matches(postings) for each in alerts]
    sizes = [postings.excess(records, start, span.last) for records in matches]
    size = postings.excess(_union(matches), start, span.last)
    lead = alerts[sizes.index(max(sizes))].alert
    # The journal has no copies, of which a campaign is made, and nothing of a fall.
    at_alerts = (each.alert.get("records") or each.alert["observed"] for each in alerts)
    return DigestStory(
        story=lead["story"],
        kind=lead["kind"],
        title=headline_of(lead),
        summary=lead["summary"],
        items=lead["items"],
        records=max(size, *at_alerts) if lead["kind"] != "under_occurring" else _missed(alerts),
        alerts=[each.alert["id"] for each in alerts],
        time=alerts[0].alert["time"],
        examples=lead["examples"][:1],
    )


def _missed(alerts: list[_StoryAlert]) -> int:
    return max(0, *(round(each.alert["predicted"] - each.alert["observed"]) for each in alerts))


def _union(parts: Iterable[Ints]) -> Ints:
    return tally(np.concatenate([NO_INTS, *parts]))[0]
