"""The commonest items, and finding items by a part of their name."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from pydantic import Field

from oddpair.detectors.under_occurring.models.leaders import Leaders
from oddpair.encode.typed import column_named
from oddpair.encode.words import loose_key
from oddpair.model.output import Output
from oddpair.model.relations import Source
from oddpair.runtime.arrays import NO_INTS, Ints
from oddpair.settings.base import Options, option
from oddpair.stream.view import View

SEARCHED = 50_000
"""How many of a source's items are searched. A rarer one is found by its whole name."""
_SEARCHED_LETTERS = 80
_NAMES_AT_ONCE = 5000


class SearchOptions(Options):
    """Which items to look for, by a part of their name."""

    text: str = option("", "TEXT", "a part of an item's name; the commonest items if it is empty")
    limit: int = option(10, "N", "how many items", ge=1)


class Item(Output):
    """A word, a member of a basket, or a column's value."""

    item: str = Field(description="How other queries name it, such as breed=Pug.")
    name: str = Field(description="As people wrote it.")
    field: str | None = Field(description="Its column, if it has one.")
    source: Source
    records: int = Field(description="How many records hold it.")


class Common(NamedTuple):
    """The commonest items of a source, commonest first."""

    ids: Ints
    names: list[str]
    """In the form that they are matched by."""
    columns: Ints


def search(view: View, options: SearchOptions) -> list[Item]:
    """Return the item that has this name, those with a word that starts so, then other matches."""
    ranked: list[tuple[int, Item]] = []
    for source in view.counting.sources:
        closeness = _matches(view, source, options)
        found = described(view, source, np.array(list(closeness), np.int64))
        ranked += zip(closeness.values(), found, strict=True)
    ranked.sort(key=lambda match: (match[0], -match[1].records))
    return [item for _, item in ranked[: options.limit]]


def commonest(view: View, source: Source) -> Common:
    return view.cached(f"commonest {source}", SEARCHED, lambda: _commonest(view, source))


def _commonest(view: View, source: Source) -> Common:
    vocabulary, leaders = view.counts.vocabularies[source], Leaders(SEARCHED, floor=0)
    for run in vocabulary.frequencies.scan():
        leaders.offer(run.counts.astype(np.float64), run.keys)
    ids = leaders.best()[1]
    names, columns = [""] * len(ids), np.zeros(len(ids), np.int64)
    # In the order of their numbers, so that each page of names is read once.
    for indexes in np.array_split(np.argsort(ids), len(ids) // _NAMES_AT_ONCE + 1):
        for index, key in zip(indexes.tolist(), vocabulary.keys.names(ids[indexes]), strict=True):
            column, name = ("0", key) if source == "text" else key.split(":", 1)
            names[index], columns[index] = loose_key(name[:_SEARCHED_LETTERS]), int(column)
    return Common(ids, names, columns)


def described(view: View, source: Source, ids: Ints) -> list[Item]:
    if not len(ids):
        return []
    vocabulary = view.counts.vocabularies[source]
    fields: list[str | None] = [None] * len(ids)
    if source == "columns":
        fields = [view.counting.columns[at] for at in view.columns_of(ids)]
    names, counts = vocabulary.shown(ids), vocabulary.frequencies.look_up(ids).tolist()
    parts = typed_items(names, fields), names, fields, counts
    return [
        Item(item=item, name=name, field=field, source=source, records=records)
        for item, name, field, records in zip(*parts, strict=True)
    ]


def typed_items(names: Sequence[str], fields: Sequence[str | None] | None) -> list[str]:
    """Return a row's or an alert's items as queries name them."""
    pairs = zip(names, fields or repeat(None), strict=False)
    return [f"{field}={name}" if field else name for name, field in pairs]


def _matches(view: View, source: Source, options: SearchOptions) -> dict[int, int]:
    """Return items with how they match: 0 wholly, 1 at a word's start, or 2 within one."""
    column, text = column_named(options.text, view.counting), options.text
    if column is not None and source != "columns":
        return {}
    part = loose_key(text if column is None else text.partition("=")[2])
    part = view.word_rules.plain_keys([part])[0] if source == "text" else part
    common = commonest(view, source)
    indexes = [index for index, name in enumerate(common.names) if part in name]
    if column is not None:
        indexes = [index for index in indexes if common.columns[index] == column]
    starting = [index for index in indexes if f" {part}" in f" {common.names[index]}"]
    # Half of a column's name is no mistake while it is being typed.
    named = view.find(source, text) if part and (column is not None or "=" not in text) else []
    whole = named[0] if len(named) == 1 else NO_INTS
    whole = whole[view.counts.vocabularies[source].frequencies.look_up(whole) > 0]
    levels = whole, common.ids[starting[: options.limit]], common.ids[indexes[: options.limit]]
    return {item: level for level in (2, 1, 0) for item in levels[level].tolist()}
