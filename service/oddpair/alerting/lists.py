"""The mute list and the watch list. They affect alerts, and never counts."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.alerting.entries import ListEntry, entry_of
from oddpair.counts.batch import Batch
from oddpair.counts.lexicon import Lexicon
from oddpair.encode.authors import MUTED, NO_AUTHOR, as_heard, author_hash
from oddpair.encode.bags import Bags
from oddpair.encode.languages import WordRules
from oddpair.model.relations import Source
from oddpair.runtime.arrays import NO_INTS, Flags, Growing, Ints
from oddpair.settings.counting import Counting
from oddpair.state import keys
from oddpair.state.values import Value


class Lists(msgspec.Struct, frozen=True):
    """The entries of --mute and --watch, as typed. They are stored so that `explain` knows them."""

    mute: tuple[str, ...] = ()
    watch: tuple[str, ...] = ()


LISTS = Value(keys.LISTS, Lists)


class Interest(NamedTuple):
    """What the lists say of one source's part of a batch."""

    tokens: Ints
    """For each token: -1 if it is muted, 1 if it is watched, and otherwise 0."""
    members: Ints
    muted_authors: Ints
    is_muted_record: Flags


class Entries:
    """One list's items, in one source. An entry of several words needs all of them in a record."""

    def __init__(self, entries: Sequence[ListEntry], source: Source, lexicon: Lexicon) -> None:
        named = [(entry.typed, entry.keys.get(source, [])) for entry in entries]
        self._lexicon = lexicon
        self._single = [
            (typed, key) for typed, parts in named if len(parts) == 1 for key in parts[0]
        ]
        self._several = [(typed, parts) for typed, parts in named if len(parts) > 1]
        self._patterns = [
            (each.typed, own) for each in entries if (own := each.patterns.get(source))
        ]
        self._is_tried = Growing(np.bool_)
        """For each item, whether the patterns have been tried on it. Numbers are never reused."""
        self._fitting: dict[int, list[str]] = {}

    def flags(self, bags: Bags) -> Flags:
        """Flag the tokens that the list names."""
        flags = np.zeros(len(bags.items), np.bool_)
        if not (self._single or self._several or self._patterns):
            return flags
        flags[[index for _, indexes in self._together(bags) for index in indexes]] = True
        if named := self._alone(bags):
            flags |= np.isin(bags.items, list(named))
        return flags

    def matches(self, bags: Bags) -> Iterator[tuple[str, int]]:
        """Yield each entry with the index of each token that it names."""
        named = self._alone(bags)
        for index in np.flatnonzero(np.isin(bags.items, list(named))).tolist():
            yield from ((typed, index) for typed in named[int(bags.items[index])])
        for typed, indexes in self._together(bags):
            yield from ((typed, index) for index in indexes)

    def items(self) -> Iterator[tuple[str, int]]:
        """Yield each entry that names one item, with that item if the stream has had it."""
        items = self._lexicon.find([key for _, key in self._single])
        for index in np.flatnonzero(items >= 0).tolist():
            yield self._single[index][0], int(items[index])

    def _alone(self, bags: Bags) -> dict[int, list[str]]:
        """Return the entries of the items that match by themselves, those of `bags` among them."""
        named: dict[int, list[str]] = {}
        if self._patterns:
            items = np.unique(bags.items)
            self._try_patterns(items)
            named = {item: [*self._fitting[item]] for item in self._fitting.keys() & items.tolist()}
        for typed, item in self.items():
            named.setdefault(item, []).append(typed)
        return named

    def _try_patterns(self, items: Ints) -> None:
        self._is_tried.extend(np.zeros(len(self._lexicon) - len(self._is_tried.values), np.bool_))
        new = items[~self._is_tried.values[items]]
        self._is_tried.values[new] = True
        for item, key in zip(new.tolist(), self._lexicon.names(new), strict=True):
            if fitting := [typed for typed, pattern in self._patterns if pattern.match(key)]:
                self._fitting[item] = fitting

    def _together(self, bags: Bags) -> Iterator[tuple[str, list[int]]]:
        records = bags.records() if self._several else NO_INTS
        for typed, words in self._several:
            # A list may have thousands of entries, so each gets one look-up and plain comparisons.
            names = list(chain.from_iterable(words))
            item_of = dict(zip(names, self._lexicon.find(names), strict=True))
            matches = [
                reduce(np.logical_or, (bags.items == item_of[key] for key in choices))
                for choices in words
            ]
            held = sum(np.bincount(records[at], minlength=len(bags.starts)) > 0 for at in matches)
            is_named = np.any(matches, axis=0) & (np.asarray(held)[records] == len(words))
            yield typed, np.flatnonzero(is_named).tolist()


class SourceLists:
    """The mute and watch lists, as they apply to the items of one source."""

    def __init__(self, lists: Lists, source: Source, counting: Counting, lexicon: Lexicon) -> None:
        rules = WordRules(counting)
        mute, watch = (
            [entry_of(typed, rules) for typed in own] for own in (lists.mute, lists.watch)
        )
        self._source = source
        self._mute, self.watch = Entries(mute, source, lexicon), Entries(watch, source, lexicon)
        authors = {author_hash(each.author) for each in mute if isinstance(each.author, str)}
        self.muted_authors = np.array(sorted({*authors, MUTED} - {NO_AUTHOR}), np.int64)

    def levels(self, bags: Bags) -> Ints:
        """Return -1 for each muted token, 1 for each other that is watched, and otherwise 0."""
        return np.where(self._mute.flags(bags), -1, self.watch.flags(bags))

    def levels_of(self, items: list[int]) -> Ints:
        """Like `levels`, for one record of these items."""
        return self.levels(_as_record(items))

    def watching(self, items: list[int]) -> list[str]:
        """Return the watched entries that a record of these items would match."""
        return sorted({typed for typed, _ in self.watch.matches(_as_record(items))})

    def interest(self, batch: Batch) -> Interest:
        bags = batch.bags[self._source]
        levels, is_muted = self.levels(bags), np.isin(as_heard(batch.authors), self.muted_authors)
        return Interest(levels, levels[bags.members()[1]], self.muted_authors, is_muted)


def _as_record(items: list[int]) -> Bags:
    tokens = np.array(items, np.int64)
    return Bags(np.array([0, len(items)]), tokens, tokens, tokens)
