"""The board: the present picture of a stream, as keyed entries. It knows no transport."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, Literal

import msgspec

from oddpair.alerting.log import AlertLog
from oddpair.alerting.rules import RULES
from oddpair.alerting.stories import STORIES, Scope
from oddpair.detectors.change.detector import open_stories
from oddpair.detectors.under_occurring.standing import standing
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.output import BoardEntry, BoardPair, BoardRow, BoardStatus, BoardStory, Row
from oddpair.queries.period import kept_span, view_during, whole_span
from oddpair.queries.top import top
from oddpair.sequence.watermark import WATERMARK
from oddpair.settings.outlets import Boarding
from oddpair.settings.queries import TopOptions
from oddpair.state.values import Transaction
from oddpair.stream.view import View


class _InStory(msgspec.Struct):
    story: str | None = None


def board_of(view: View, options: Boarding, memory: int) -> dict[str, bytes]:
    """Return each entry's key and JSON. Counting the recent period may take `memory`."""
    state = view.stream.transaction
    entries = [*rankings(view, options, memory), *stories(state), *pairs(state)]
    return keyed(entries)


def keyed(entries: Iterable[BoardEntry]) -> dict[str, bytes]:
    return {_key(entry): entry.model_dump_json().encode() for entry in entries}


def rankings(view: View, options: Boarding, memory: int) -> Iterator[BoardRow | BoardStatus]:
    """Yield the leaders of each relation, and then what they were counted from."""
    view.freeze()
    yield from _leaders("all_time", view, options)
    watermark, period = view.stream.watermark, None
    if watermark.now != NO_TIME:
        span = kept_span(view, options.board_recent, None)
        recent = view if span == whole_span(view) else view_during(view, span, memory)
        yield from _leaders("recent", recent, options)
        yield from _leaders("rising", recent, options) if recent is not view else ()
        period = span.described(recent.counts.records)
    yield BoardStatus(time=as_datetime(watermark.now), records=view.counts.records, recent=period)


def stories(state: Transaction) -> Iterator[BoardStory]:
    """Yield the latest alert of each story that is still running."""
    watermark = state.read(WATERMARK)
    scope = Scope(state.read(RULES).window, watermark.began)
    running = state.read(STORIES).alive(watermark.now, scope)
    wanted = {story.id: story.time for story in running if story.alerts}
    wanted |= dict.fromkeys(open_stories(state, sign=1), watermark.now)
    for alert in _latest_alerts(state, {*wanted}):
        yield BoardStory(**alert, last_seen=as_datetime(wanted[alert["story"]]))


def pairs(state: Transaction) -> Iterator[BoardPair]:
    yield from (BoardPair(**dict(pair)) for pair in standing(state))
    yield from (BoardPair(**alert) for alert in _latest_alerts(state, open_stories(state, sign=-1)))


def _latest_alerts(state: Transaction, stories: set[str]) -> Iterator[dict[str, Any]]:
    decode = msgspec.json.Decoder(_InStory).decode
    for _, alert in takewhile(lambda _: stories, reversed(AlertLog(state))):
        if (story := decode(alert).story) in stories:
            stories.remove(story)
            yield json.loads(alert)


def _leaders(
    section: Literal["all_time", "recent", "rising"], view: View, options: Boarding
) -> Iterator[BoardRow]:
    rising = {"rising": True, "since": options.board_recent} if section == "rising" else {}
    for relation in view.counts.joints:
        for row in top(view, TopOptions(of=relation, limit=options.board_size, **rising)):
            yield BoardRow(**dict(row), section=section)


def _key(entry: BoardEntry) -> str:
    if isinstance(entry, BoardStatus):
        return entry.section
    if isinstance(entry, BoardStory):
        return f"{entry.section}/{entry.story}"
    kind = f"{entry.pattern}/" if isinstance(entry, BoardPair) else ""
    return f"{entry.section}/{kind}{entry.relation}/{_tuple_key(entry)}"


def _tuple_key(row: Row) -> str:
    """It is JSON, since an item may hold any character that could part two of them."""
    items = dict(zip(row.fields, row.items, strict=True)) if row.fields else row.items
    return json.dumps(items, ensure_ascii=False, separators=(",", ":"))
