"""The records that hold some items, or that lie behind an alert, newest first.

No index leads from items to records. The journal is searched backwards in its stored form, and
only the entries that give a row are unpacked. The records of a campaign or of an author include
the duplicates that the counts leave out. Those of a tuple do not, so that they match its count.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from heapq import merge
from itertools import groupby, islice, repeat
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np
from pydantic import Field

from oddpair.alerting.entries import entry_of
from oddpair.alerting.examples import counted_words, plain_text
from oddpair.alerting.lists import Entries
from oddpair.alerting.log import ERASED, AlertLog
from oddpair.alerting.rules import RULES
from oddpair.counts.batch import PackedBatch
from oddpair.counts.duplicates import Duplicate, repost_owners
from oddpair.encode.authors import as_written, author_hash
from oddpair.encode.languages import WordRules
from oddpair.encode.links import link_key
from oddpair.encode.times import NO_TIME, as_datetime, milliseconds
from oddpair.encode.typed import column_named
from oddpair.encode.words import loose_key
from oddpair.model.errors import SettingsError
from oddpair.model.output import Output, StoredRecord
from oddpair.model.relations import RELATIONS, RelationName, Source
from oddpair.queries.copies import Copies, CopyFilter, Filter
from oddpair.queries.items import typed_items
from oddpair.queries.period import Span, span_of
from oddpair.runtime.arrays import Flags, Ints, tally
from oddpair.settings.queries import RecordOptions
from oddpair.stream.view import View

_ALL_TIME = Span(NO_TIME, -NO_TIME)


class RecordPage(Output):
    """Records, newest first."""

    rows: list[StoredRecord]
    next: int | None = Field(description="Pass it as `before` for older records, if there are any.")


class _Window(msgspec.Struct):
    start: str | None = None
    end: str | None = None


class _Logged(msgspec.Struct):
    kind: str
    items: list[str]
    relation: RelationName
    time: str | None
    fields: list[str] | None = None
    window: _Window | None = None
    pattern: str | None = None
    site: str | None = None
    where: list[str] = []


class _Sought(NamedTuple):
    filters: list[Filter]
    span: Span
    copy_filters: list[CopyFilter] | None = None
    """None if no duplicates are wanted."""


class _Match(NamedTuple):
    number: int
    start: int
    """That of its entry."""
    record: int | Duplicate
    """A counted record is given by its index in the entry."""


def records_page(view: View, options: RecordOptions) -> RecordPage:
    copies = Copies(view.journal)
    sought = _of_alert(view, options.alert, copies) if options.alert else _of_items(view, options)
    filters, span, copy_filters = sought
    if options.since or options.until:
        span = span_of(view.stream.watermark, options.since, options.until)
    span = span.in_journal(view.stream.watermark)
    for name, values in options.conditions.items():
        filters.append(_where(view, name, values))
        if copy_filters is not None:
            copy_filters.append(_copies_where(view, name, values, copies))
    found = list(islice(_matches(view, sought._replace(span=span), options), options.limit + 1))
    rows = list(_rows(view, found[: options.limit], copies))
    return RecordPage(rows=rows, next=rows[-1].number if len(found) > len(rows) else None)


def _of_items(view: View, options: RecordOptions) -> _Sought:
    author = view.stream.transaction.read(RULES).author
    has_copies = author in options.conditions and not options.items
    return _Sought(_holding(view, options.items, options.of), _ALL_TIME, [] if has_copies else None)


def _of_alert(view: View, name: str, copies: Copies) -> _Sought:
    alert = _logged(view, name)
    if set(alert.items) == {ERASED}:
        raise SettingsError("The alert's items have been erased, so its records cannot be found.")
    window = alert.window or _Window(end=alert.time)
    span = Span(
        milliseconds(window.start) if window.start else NO_TIME,
        milliseconds(window.end) if window.end else -NO_TIME,
    )
    items = typed_items(alert.items, alert.fields)
    filters = _of_items_in(view, alert, items)
    if alert.site:  # Links are not words, so a copy's may differ from its original's.
        return _Sought(filters, span, [partial(_copies_linking, link_key(alert.site))])
    if alert.kind == "campaign":
        return _Sought(filters, span, [copies.by_original(partial(_passing_all, [*filters]))])
    if alert.where:
        channels = np.concatenate([view.find("columns", each)[0] for each in alert.where])
        filters.append(partial(_with_any, {"columns": channels}))
    return _Sought(filters, span)


def _of_items_in(view: View, alert: _Logged, items: list[str]) -> list[Filter]:
    if alert.pattern == "watched":
        return [_of_entry(view, items[0])]
    if alert.site:
        return [partial(_linking, link_key(alert.site))]
    if alert.kind in ("surprising", "custom") or len(items) == 1:
        return _holding(view, items, alert.relation)
    if alert.relation != "words" or alert.kind == "under_occurring" or alert.pattern == "word":
        leading = items[: 1 if alert.pattern == "word" else 2]
        return _holding(view, leading, alert.relation)
    # A story is told in different words, and a campaign varies its text a little.
    least = 2 if alert.kind == "emerging" else len(items) // 2 + 1
    own = [partial(_with_any, {"text": np.concatenate(view.find("text", item))}) for item in items]
    return [partial(_passing, own, least)]


def _of_entry(view: View, typed: str) -> Filter:
    """Match the items that an entry of the watch list names."""
    entry = entry_of(typed, WordRules(view.counting))  # As the lists read it.
    is_item = any(all(map(len, view.find(source, typed))) for source in entry.keys)
    if not is_item and (entry.author or entry.site or entry.passage):
        raise SettingsError(
            f"The watched entry {typed!r} is not an item, so only its examples are known."
        )
    vocabularies = view.counts.vocabularies.items()
    return partial(_listed, {name: Entries([entry], name, own.keys) for name, own in vocabularies})


def _listed(lists: dict[Source, Entries], entry: PackedBatch) -> Ints:
    sources = entry.unpacked().bags.items()
    return reduce(np.union1d, (bags.records()[lists[name].flags(bags)] for name, bags in sources))


def _logged(view: View, name: str) -> _Logged:
    log = AlertLog(view.stream.transaction)
    number = int(name) if name.isdecimal() and len(name) < 20 else 0
    found = log.read(number - 1, 1) if log.dropped < number <= log.last else log.named(name)
    if len(found) > 1:
        raise SettingsError(
            f"Several alerts have an id that starts with {name!r}. Give more of it."
        )
    if found:
        return msgspec.json.decode(found[0][1], type=_Logged)
    raise SettingsError(
        f"The state holds no alert {name!r}. Pass the `id` of one of its last {len(log):,} alerts."
    )


def _holding(view: View, items: list[str], of: RelationName | None) -> list[Filter]:
    relation = RELATIONS[of] if of else None
    if relation and relation.source not in view.counting.sources:
        raise SettingsError(f"The state counts no {of}. It has: {', '.join(view.counts.joints)}.")
    if relation and relation.adjacent:
        words = [word for item in items for word in _named(view, item, ["text"], stops=True)]
        phrase = [word["text"] for word in words]
        return [partial(PackedBatch.with_phrase, words=phrase)] if phrase else []
    sources = [relation.source] if relation else view.counting.sources
    return [partial(_with_any, each) for item in items for each in _named(view, item, sources)]


def _named(
    view: View, item: str, sources: list[Source], *, stops: bool = False
) -> list[dict[Source, Ints]]:
    """Return, for each thing that `item` names, what it may mean in each source."""
    found = {source: view.find(source, item) for source in sources}
    words = found.pop("text", [])
    is_stop = [] if stops or not words else view.word_rules.typed_stops(item)
    if len(is_stop) == len(words):
        words = [word for word, skipped in zip(words, is_stop, strict=True) if not skipped]
    values = {source: own[0] for source, own in found.items() if len(own[0])}
    if values:
        return [values | {"text": words[0]} if len(words) == 1 else values]
    if is_stop and all(is_stop):
        raise SettingsError(f"{item!r} is a stop word, so it is not counted.")
    if not words or not all(map(len, words)):
        raise SettingsError(view.absence(item))
    return [{"text": word} for word in words]


def _with_any(items: dict[Source, Ints], entry: PackedBatch) -> Ints:
    return reduce(np.union1d, (entry.with_member(source, own) for source, own in items.items()))


def _linking(site: int, entry: PackedBatch) -> Ints:
    batch = entry.unpacked()
    is_own = (batch.reposts.sites == site) & (batch.reposts.positions % 2 == 1)
    return tally(batch.reposts.records[is_own] - batch.first)[0]


def _copies_linking(site: int, entry: PackedBatch, duplicates: list[Duplicate]) -> list[bool]:
    batch = entry.unpacked()
    owners = repost_owners(batch, duplicates)[batch.reposts.sites == site]
    positions = set((entry.start + owners).tolist())
    return [each.position in positions for each in duplicates]


def _passing(filters: Sequence[Filter], least: int, entry: PackedBatch) -> Ints:
    records, passed = tally(np.concatenate([own(entry) for own in filters]))
    return records[passed >= least]


def _where(view: View, name: str, values: list[str]) -> Filter:
    rules = view.stream.transaction.read(RULES)
    if column_named(f"{name}=", view.counting) is not None:
        items = [view.find("columns", f"{name}={value}")[0] for value in values]
        return partial(_with_any, {"columns": np.concatenate(items)})
    if name == rules.author:
        hashes = list(map(author_hash, values))
        return lambda entry: np.flatnonzero(np.isin(as_written(entry.authors), hashes))
    if name in rules.shown:
        return partial(_showing, view, name, set(map(loose_key, values)))
    known = dict.fromkeys(filter(None, (*view.counting.columns, rules.author, *rules.shown)))
    raise SettingsError(
        f"The state does not keep the field {name!r}. --where takes a column, the author, or a "
        f"field that was named in --show: {', '.join(known) or 'here there is none'}."
    )


def _copies_where(view: View, name: str, values: list[str], copies: Copies) -> CopyFilter:
    rules = view.stream.transaction.read(RULES)
    if name == rules.author:
        hashes = list(map(author_hash, values))
        return lambda _, own: np.isin(as_written(np.array([each.author for each in own])), hashes)
    if name in rules.shown:
        keys = set(map(loose_key, values))
        return lambda _, own: [loose_key((each.shown or {}).get(name, "")) in keys for each in own]
    # A column's value is known only of a verbatim duplicate.
    return copies.by_original(_where(view, name, values), is_verbatim=True)


def _showing(view: View, name: str, keys: set[str], entry: PackedBatch) -> Ints:
    values = view.journal.excerpts_at(entry.start).shown.get(name, [])
    wanted = {value for value in set(values) if loose_key(value) in keys}
    return np.flatnonzero([value in wanted for value in values])


def _matches(view: View, sought: _Sought, options: RecordOptions) -> Iterator[_Match]:
    """Yield the matching records, newest first."""
    (filters, span, copy_filters), most = sought, options.limit + 1
    before = min(options.before or view.journal.end + 1, view.journal.end + 1)

    def is_wanted(times: Ints, numbers: Ints) -> Flags:
        return (times >= span.first) & (times <= span.last) & (numbers < before)

    def counted(entry: PackedBatch) -> Iterator[_Match]:
        if len(records := _passing_all(filters, entry)):
            records = records[is_wanted(entry.times[records], entry.numbers[records])][-most:]
            numbers = entry.numbers[records].tolist()
            yield from map(_Match, numbers, repeat(entry.start), records.tolist())

    def uncounted(entry: PackedBatch) -> Iterator[_Match]:
        if copy_filters is None or entry.start + entry.size == entry.end:
            return
        if not (duplicates := view.journal.excerpts_at(entry.start).duplicates):
            return
        times, numbers = np.array([(each.stream_time, each.position + 1) for each in duplicates]).T
        is_match = is_wanted(entry.capped(times), numbers)
        for own in copy_filters:
            if is_match.any():
                is_match &= own(entry, duplicates)
        for index in np.flatnonzero(is_match)[-most:].tolist():
            yield _Match(int(numbers[index]), entry.start, duplicates[index])

    for start, end in view.journal.stretches_back(*span, before - 1):
        latest: deque[_Match] = deque(maxlen=most)
        for entry in view.journal.read_packed(start, end):
            latest += merge(counted(entry), uncounted(entry))
        yield from reversed(latest)


def _passing_all(filters: list[Filter], entry: PackedBatch) -> Ints:
    records = filters[0](entry) if filters else np.arange(entry.size)
    for own in filters[1:]:
        if len(records):
            records = np.intersect1d(records, own(entry), assume_unique=True)
    return records


def _rows(view: View, found: list[_Match], copies: Copies) -> Iterator[StoredRecord]:
    # The journal has every record's words, but --examples decides who gets to read them.
    has_words = view.stream.transaction.read(RULES).examples == "text"
    for start, matches in groupby(found, attrgetter("start")):
        entry, kept = next(view.journal.read_packed(start)), view.journal.excerpts_at(start)
        for number, _, index in matches:
            if isinstance(index, Duplicate):
                yield copies.row(index, entry, view.stream.watermark.began)
                continue
            tokens = entry.records(np.array([index]))
            counted_at = max(int(entry.times[index]), view.stream.watermark.began)
            yield StoredRecord(
                number=number,
                id=kept.ids[index] if kept.ids else number,
                time=as_datetime(kept.times[index] if kept.ids else counted_at),
                text=(plain_text(kept.texts[index]) or None) if kept.texts else None,
                words=counted_words(view.stream.counts, tokens) if has_words else None,
                shown=kept.shown_of(index),
            )
