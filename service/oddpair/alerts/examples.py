"""The records that an alert shows."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from oddpair.alerts.recent import Recent
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Excerpts, Journal
from oddpair.items.bags import FIELD_SHIFT, JOINED
from oddpair.items.encoder import Encoded
from oddpair.items.markup import without_markup
from oddpair.items.records import is_nothing
from oddpair.items.times import as_datetime
from oddpair.output import Example
from oddpair.settings import Settings

MOST_EXAMPLES = 3
EXCERPT = 200
KEPT_TEXT = 10_000
_MOST_SEARCHED = 200


def excerpts_of(encoded: Encoded, first: int, settings: Settings) -> Excerpts:
    """Return what is kept of a batch's records to show them later."""
    if settings.examples == "none" or settings.alerts == ():
        return Excerpts([], [], [])
    ids = [_usable_id(value, number) for number, value in enumerate(encoded.ids, first + 1)]
    texts = [text[:KEPT_TEXT] for text in encoded.texts] if settings.examples == "text" else []
    return Excerpts(ids, encoded.times.tolist(), texts)


def _usable_id(value: Any, number: int) -> str | int:
    if type(value) is int and abs(value) < 1 << 63:
        return value
    if is_nothing(value) or value == "":
        return number
    return str(value)[:EXCERPT].encode(errors="replace").decode()


def records_holding(recent: Recent, record: int, items: list[int], *, adjacent: bool) -> list[int]:
    """Return the latest few records, up to this one, that hold a tuple."""
    searched = islice(recent.holders(record, items[0]), _MOST_SEARCHED)
    found = (other for other in searched if _holds(recent, other, items, adjacent=adjacent))
    return sorted(islice(found, MOST_EXAMPLES))


def _holds(recent: Recent, record: int, items: list[int], *, adjacent: bool) -> bool:
    span = recent.span(record)
    own = recent.tokens.items[span].tolist()
    if not set(own).issuperset(items):
        return False
    joined = (recent.tokens.marks[span] & JOINED).tolist()
    return not adjacent or any(
        own[start : start + len(items)] == items and all(joined[start + 1 : start + len(items)])
        for start, item in enumerate(own)
        if item == items[0]
    )


class Examples:
    def __init__(self, counts: Counts, journal: Journal, settings: Settings) -> None:
        self._counts = counts
        self._journal = journal
        self._settings = settings

    def show(self, recent: Recent, records: Sequence[int], words: Sequence[str]) -> list[Example]:
        """Show recent records, each cut to the place where `words` are."""
        examples = []
        for record in records if self._settings.examples != "none" else ():
            kept, place = self._journal.excerpts(recent.first + record)
            if not kept.ids:
                continue
            excerpt = None
            if self._settings.examples == "text":
                text = kept.texts[place] if kept.texts else self._values(recent, record)
                excerpt = _around(text, words)
            time = as_datetime(kept.times[place])
            examples.append(Example(id=kept.ids[place], time=time, excerpt=excerpt))
        return examples

    def _values(self, recent: Recent, record: int) -> str:
        span = recent.span(record)
        spellings = recent.tokens.spellings[span][:EXCERPT].astype(np.int64)
        values = self._counts.vocabularies[recent.source].spellings.names(spellings)
        if recent.source == "columns":
            fields = (self._settings.columns[at] for at in recent.tokens.marks[span] >> FIELD_SHIFT)
            values = [f"{field}={value}" for field, value in zip(fields, values, strict=False)]
        return (" " if recent.source == "text" else ", ").join(values)


def _around(text: str, words: Sequence[str]) -> str:
    text = " ".join(without_markup(text).split())
    if len(text) <= EXCERPT:
        return text
    patterns = (r"\W+".join(map(re.escape, words)), *map(re.escape, words))
    matches = filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in patterns))
    place = next((match.start() for match in matches), 0)
    start = max(0, min(place - EXCERPT // 3, len(text) - EXCERPT))
    if start:
        start = text.find(" ", start, place) + 1 or start
    end = start + EXCERPT
    if end < len(text):
        end = max(text.rfind(" ", start, end), end - 20)
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
