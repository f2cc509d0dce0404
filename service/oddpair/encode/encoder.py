"""Encoding: records in, tokens out. It depends on nothing that has been counted."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from oddpair.encode.amounts import note_non_numbers
from oddpair.encode.authors import NO_AUTHOR, author_hash
from oddpair.encode.bags import Draft
from oddpair.encode.baskets import BasketReader
from oddpair.encode.categories import Categories, is_among, value_key
from oddpair.encode.cells import Cell, as_cell, cells_of, split
from oddpair.encode.columns import Coded, ListColumn
from oddpair.encode.languages import WordRules
from oddpair.encode.links import NO_LINKS, Links, links_of
from oddpair.encode.records import (
    ABSENT,
    LACKING,
    Records,
    UnreadableError,
    are_absent,
    as_text_value,
    is_nothing,
)
from oddpair.encode.rich_text import joined_text
from oddpair.encode.strings import Integers, Strings, as_strings, is_unicode, picked
from oddpair.encode.text import Tokeniser
from oddpair.encode.times import NO_TIME, are_impossible, are_live, or_arrivals, own_times
from oddpair.encode.words import loose_key
from oddpair.model.relations import Source
from oddpair.runtime.arrays import NO_INTS, Flags, Ints
from oddpair.settings import RecordSettings

LONGEST_TEXT = 1_000_000
LONGEST_SHOWN = 2000

Value = TypeVar("Value", bound=Cell)


class Encoded(NamedTuple):
    """The records of a batch that are readable and wanted."""

    times: Ints
    is_dated: Flags
    """Whether that is the record's own time, and one that its time of arrival allows."""
    is_live: Flags
    """Whether that time is about its time of arrival."""
    authors: Ints
    """A hash of each author, or `NO_AUTHOR`."""
    ids: Sequence[Any]
    texts: Sequence[str]
    """Empty where no text is read."""
    drafts: dict[Source, Draft]
    indexes: Ints = NO_INTS
    """Where each is among all the records that were encoded. A `part` does not say."""
    shown: Mapping[str, list[str]] = {}
    """The values of each field of --show."""
    links: Links = NO_LINKS
    """Those in the texts that have an author."""
    watched: Sequence[tuple[int, str]] = ()
    """In order: the index of a record, and a watched entry that matches it though no item does."""

    def part(self, which: slice) -> "Encoded":
        if which.stop - which.start == len(self.times):
            return self
        arrays = self.times[which], self.is_dated[which], self.is_live[which], self.authors[which]
        drafts = {source: draft.part(which) for source, draft in self.drafts.items()}
        watched = [
            (at - which.start, it) for at, it in self.watched if which.start <= at < which.stop
        ]
        shown = {name: values[which] for name, values in self.shown.items()}
        return Encoded(
            *arrays,
            self.ids[which],
            self.texts[which],
            drafts,
            shown=shown,
            watched=watched,
            links=self.links.part(which),
        )


class Encoder:
    """Turns records into tokens, times and author hashes. It reads no counts."""

    def __init__(self, settings: RecordSettings, stop_words: Collection[str]) -> None:
        self._settings = settings
        self._missing = frozenset(map(loose_key, settings.missing_values))
        if settings.basket:  # As a basket, the placeholder "[none]" is a list of "none".
            lists = (split(value, settings.separator) for value in settings.missing_values)
            self._missing |= {loose_key(members[0]) for members in lists if len(members) == 1}
        self._baskets = BasketReader(settings, self._missing)
        remembered = settings.own_memory // 2048
        self._tokeniser = Tokeniser(WordRules(settings, stop_words), remembered)
        self._categories: dict[Source, Categories] = {
            source: Categories(self._missing, exact=settings.exact_items, remembered=remembered)
            for source in settings.sources
            if source != "text"
        }

    def encode(self, records: Records) -> Encoded:
        """Encode the records that can be read, and add the others to `records.faults`."""
        settings = self._settings
        is_kept = _is_wanted(records, settings)
        _note_empty(records, settings)
        self._blank_placeholders(records)
        texts = _texts(records, settings.text)
        cells = {source: self._cells(records, source) for source in self._categories}
        for name in settings.cuts:
            own_cells = cells["columns"][settings.columns.index(name)]
            note_non_numbers(records, name, own_cells, self._missing)
        own = own_times(records, settings.time, settings.dates)
        times = or_arrivals(own, records)
        is_dated = (own != NO_TIME) & ~are_impossible(own, records)
        authors = _authors(records, settings.author)
        ids = records.columns[settings.id]
        for index in [index for index in records.faults if not is_kept[index]]:
            del records.faults[index]
        is_kept[list(records.faults)] = False
        is_live = are_live(times, records)[is_kept]
        indexes = np.flatnonzero(is_kept)
        times, is_dated, authors = times[indexes], is_dated[indexes], authors[indexes]
        ids, texts = picked(ids, indexes), texts and picked(texts, indexes)
        for columns in cells.values():
            columns[:] = [picked(column, indexes) for column in columns]
        drafts = {source: self._categories[source].encode(own) for source, own in cells.items()}
        links = NO_LINKS
        if "text" in settings.sources:
            drafts["text"] = self._tokeniser.encode(texts := as_strings(texts))
            links = links_of(texts, authors != NO_AUTHOR)
        shown = {
            name: list(map(_as_shown, picked(records.columns[name], indexes)))
            for name in settings.show
        }
        return Encoded(times, is_dated, is_live, authors, ids, texts, drafts, indexes, shown, links)

    def _blank_placeholders(self, records: Records) -> None:
        """Those among the values of columns and baskets are dropped once the cells are split."""
        settings, missing = self._settings, self._missing
        for name in filter(
            None, (*settings.text, settings.time, settings.author) if missing else ()
        ):
            blanked = records.converted(name, lambda own: "" if is_among(own, missing) else own, "")
            records.replace(name, blanked)

    def _cells(self, records: Records, source: Source) -> list[Sequence[Cell]]:
        settings = self._settings
        if source == "basket":
            return [_encodable(records, ",".join(settings.basket), self._baskets.read(records))]
        return [
            _encodable(records, name, cells_of(records, name, settings.separator, is_list=False))
            for name in settings.columns
        ]


def _is_wanted(records: Records, settings: RecordSettings) -> Flags:
    """Flag the records that `--where` lets through, and those too broken to tell."""
    is_wanted = np.ones(records.size, np.bool_)
    for name, allowed in settings.conditions.items():
        key = lru_cache(partial(value_key, 0, exact=settings.exact_items))
        keys = set(map(key, allowed))
        convert = partial(as_cell, separator=None, is_list=False)
        cells = records.converted(name, convert, cast(Cell, ""))
        lists = ([cell] if isinstance(cell, str) else cell for cell in cells.values)
        matches = [not keys.isdisjoint(map(key, own)) for own in lists]
        is_wanted &= np.array(matches, bool)[cells.indexes]
    is_wanted[list(records.faults)] = True
    return is_wanted


def _note_empty(records: Records, settings: RecordSettings) -> None:
    """A null cell is an empty one, but a record needs at least one cell or one text."""
    empty = np.arange(records.size)
    for name in settings.item_fields:
        values = records.columns[name]
        if isinstance(values, Integers | ListColumn) or records.strings(name) is not None:
            return
        is_empty = is_nothing if name in settings.text else lambda value: value is ABSENT
        empty = empty[Coded.of(picked(values, empty)).mapped(is_empty).array(bool)]
    names = " or ".join(map(repr, settings.item_fields))
    for index in empty.tolist():
        records.faults.setdefault(index, f"field {names} {LACKING}")


def _texts(records: Records, names: tuple[str, ...]) -> Sequence[str]:
    fields: list[Sequence[str]] = []
    for name in names:
        texts = records.strings(name)
        if texts is not None and texts.sizes.max(initial=0) <= LONGEST_TEXT:
            fields.append(texts)
        else:
            fields.append(_encodable(records, name, records.converted(name, _as_text, "")))
    # A blank line keeps phrases from spanning two fields.
    return fields[0] if len(fields) == 1 else list(map("\n\n".join, zip(*fields, strict=True)))


def _as_text(value: Any) -> str:
    if is_nothing(value):
        return ""
    value = value if isinstance(value, str) else joined_text(value)
    if len(value) > LONGEST_TEXT:
        raise UnreadableError(f"is longer than {LONGEST_TEXT:,} characters")
    return str(value)


def _as_shown(value: Any) -> str:
    """A field that is only shown never makes its record unreadable."""
    if type(value) is str and value.isascii():
        return value.strip()[:LONGEST_SHOWN]
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, map(_as_shown, value)))[:LONGEST_SHOWN]
    try:
        return as_text_value(value).strip()[:LONGEST_SHOWN].encode(errors="replace").decode()
    except UnreadableError:
        return ""


def _authors(records: Records, name: str | None) -> Ints:
    if name is None or are_absent(records.columns[name]):
        return np.full(records.size, NO_AUTHOR)
    return records.converted(name, author_hash, NO_AUTHOR).array(np.int64)


def _encodable(records: Records, name: str, cells: Sequence[Value]) -> Sequence[Value]:
    """Return the same cells, and note the records of those that are not valid Unicode."""
    different = cells.values if isinstance(cells, Coded) else cells
    is_checked = isinstance(cells, Strings | ListColumn)
    if not is_checked and not is_unicode("".join(map(_joined, different))):
        reason = f"field {name!r} holds bytes of another --encoding, or half a surrogate pair"
        for index, cell in enumerate(cells):
            if not is_unicode(_joined(cell)):
                records.faults.setdefault(index, reason)
    return cells


def _joined(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "".join(cell)
