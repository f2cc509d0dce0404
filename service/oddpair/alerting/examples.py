"""The records that an alert shows."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from oddpair.counts.batch import Batch
from oddpair.counts.counts import Counts
from oddpair.counts.duplicates import Duplicate
from oddpair.counts.excerpts import NO_EXCERPTS, Excerpts
from oddpair.counts.journal import Journal
from oddpair.encode.bags import FIELD_SHIFT, MEMBER, Bags
from oddpair.encode.encoder import Encoded
from oddpair.encode.markup import without_markup
from oddpair.encode.records import are_absent, is_nothing
from oddpair.encode.strings import Integers, Strings, picked
from oddpair.encode.times import as_datetime
from oddpair.model.output import Example
from oddpair.model.relations import Relation, Source
from oddpair.model.wording import labelled
from oddpair.runtime.arrays import Ints
from oddpair.sequence.recent import RecentWindow
from oddpair.settings.alerting import ExampleDetail
from oddpair.settings.counting import Counting

MOST_EXAMPLES = 3
EXCERPT = 200
KEPT_TEXT = 10_000
_MOST_SEARCHED = 200


def excerpts_of(encoded: Encoded, batch: Batch, detail: ExampleDetail, *, texts: bool) -> Excerpts:
    """Return what is kept of a batch's records to show them later."""
    if detail == "none" or not len(encoded.ids):
        return NO_EXCERPTS
    indexes = batch.indexes
    ids = _ids(picked(encoded.ids, indexes), batch.start + indexes + 1)
    has_texts = texts and detail == "text" and encoded.texts
    kept = picked(encoded.texts, indexes) if has_texts else []
    if not isinstance(kept, Strings) or kept.sizes.max(initial=0) > KEPT_TEXT:
        kept = [text[:KEPT_TEXT] for text in kept]
    shown = {name: list(picked(own, indexes)) for name, own in encoded.shown.items()}
    return Excerpts(ids, array("q", encoded.times[indexes].tobytes()), kept, shown)


def with_ids(
    duplicates: list[Duplicate], encoded: Encoded, start: int, detail: ExampleDetail
) -> list[Duplicate]:
    """Add the ids, own times and --show fields of a batch's duplicates, if `detail` allows."""
    if detail != "none" and len(encoded.ids):
        indexes = np.array([each.position - start for each in duplicates])
        ids = usable_ids(picked(encoded.ids, indexes), start + indexes + 1)
        for each, id, time in zip(duplicates, ids, encoded.times[indexes].tolist(), strict=True):
            each.id, each.time = id, time
        for name, values in encoded.shown.items():
            for each, value in zip(duplicates, picked(values, indexes), strict=True):
                if value:
                    each.shown = (each.shown or {}) | {name: value}
    return duplicates


def usable_ids(values: Sequence[Any], numbers: Ints) -> list[str | int]:
    """Give each record that has no id its number."""
    return list(_ids(values, numbers))


def _ids(values: Sequence[Any], numbers: Ints) -> Sequence[str | int]:
    """Most batches need no look at single records."""
    if isinstance(values, Integers):
        return values
    if are_absent(values):
        return array("q", numbers.tobytes())
    texts = Strings.of(values)
    if texts and texts.sizes.min() > 0 and texts.sizes.max() <= EXCERPT:
        return texts
    return list(map(usable_id, values, numbers.tolist()))


def counted_words(counts: Counts, record: dict[Source, Bags]) -> list[str]:
    """Return the items of one record as it spelt them, in order."""
    found = []
    for source, bags in record.items():
        is_member = bags.marked(MEMBER)
        names = counts.vocabularies[source].spellings.names(bags.spellings[is_member])
        if source == "columns":
            fields = (counts.counting.columns[at] for at in bags.marks[is_member] >> FIELD_SHIFT)
            names = list(map(labelled, fields, names))
        found += names
    return found


def plain_text(text: str) -> str:
    return " ".join(without_markup(text).split())


def usable_id(value: Any, otherwise: str | int = "") -> str | int:
    if type(value) is int and abs(value) < 1 << 63:
        return value
    if is_nothing(value) or value == "":
        return otherwise
    return str(value)[:EXCERPT].encode(errors="replace").decode()


def earlier_records(
    recent: RecentWindow, record: int, items: list[int], relation: Relation
) -> Iterator[int]:
    """Yield the latest records before this one that hold its tuple, newest first."""
    chains, details = recent.chains, recent.details
    for member in islice(recent.chain(record, items[0]), 1, _MOST_SEARCHED):
        other = int(chains.records[member])
        if relation.adjacent:
            holds = [details.second[member], details.third[member]][: len(items) - 1] == items[1:]
        else:
            holds = set(chains.items[recent.members(other)].tolist()).issuperset(items)
        if holds:
            yield other


class Examples:
    """Shows recent records in as much detail as --examples allows."""

    def __init__(
        self, counts: Counts, journal: Journal, counting: Counting, detail: ExampleDetail
    ) -> None:
        self.detail = detail
        self.latest = 0, NO_EXCERPTS
        """The first record and the excerpts of the batch that is not in the journal yet."""
        self._counts = counts
        self._journal = journal
        self._columns = counting.columns

    def show(
        self, recent: RecentWindow, records: Sequence[int], words: Sequence[str]
    ) -> list[Example]:
        """Show recent records, each cut to the place where `words` are."""
        examples = []
        for record in records if self.detail != "none" else ():
            number = recent.first + record
            first, kept = self._journal.excerpts(number) if number < self.latest[0] else self.latest
            index = number - first
            if not kept.ids:
                continue
            excerpt = None
            if self.detail == "text":
                text = (kept.texts[index] if kept.texts else "") or self._values(recent, record)
                excerpt = _around(text, words)
            time, shown = as_datetime(kept.times[index]), kept.shown_of(index)
            examples.append(Example(id=kept.ids[index], time=time, excerpt=excerpt, shown=shown))
        return examples

    def from_journal(
        self, batch: Batch, index: int, source: Source, words: Sequence[str]
    ) -> list[Example]:
        """Show a record of any age. The journal has its words and its place, but not its id."""
        if self.detail == "none":
            return []
        bags, excerpt = batch.bags[source], None
        if self.detail == "text":
            tokens = bags.spellings[bags.starts[index] : bags.starts[index + 1]][:KEPT_TEXT]
            names = self._counts.vocabularies[source].spellings.names(tokens)
            excerpt = _around((" " if source == "text" else ", ").join(names), words)
        place, time = batch.start + int(batch.indexes[index]) + 1, int(batch.times[index])
        return [Example(id=f"record {place}", time=as_datetime(time), excerpt=excerpt)]

    def _values(self, recent: RecentWindow, record: int) -> str:
        members = recent.members(record)
        spellings = recent.details.spellings[members][:EXCERPT].astype(np.int64)
        values = self._counts.vocabularies[recent.source].spellings.names(spellings)
        if recent.source == "columns":
            fields = (self._columns[at] for at in recent.details.fields[members])
            values = [f"{field}={value}" for field, value in zip(fields, values, strict=False)]
        return (" " if recent.source == "text" else ", ").join(values)


def _around(text: str, words: Sequence[str]) -> str:
    text = plain_text(text)
    if len(text) <= EXCERPT:
        return text
    patterns = (r"\W+".join(map(re.escape, words)), *map(re.escape, words))
    matches = filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in patterns))
    index = next((match.start() for match in matches), 0)
    start = max(0, min(index - EXCERPT // 3, len(text) - EXCERPT))
    if start:
        start = text.find(" ", start, index) + 1 or start
    end = start + EXCERPT
    if end < len(text):
        end = max(text.rfind(" ", start, end), end - 20)
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
