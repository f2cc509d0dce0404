"""Who posted a duplicate or a link. The counts leave both out, and campaigns are made of them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from oddpair.encode.links import Links, link_key
from oddpair.runtime.arrays import NO_INTS, Flags, Ints

Numbers = TypeVar("Numbers", int, Ints)


class Reposts(NamedTuple):
    """One row for each duplicate that has an author, and one for each key of an author's link."""

    positions: Ints
    """2n + 1 for the counted record n, and 2n for the duplicates just before it. They ascend."""
    records: Ints
    """The number of the counted record that has its text: its own, or its original's."""
    times: Ints
    authors: Ints
    keys: Ints
    """The link's key, or the `duplicate_key` of the original."""
    sites: Ints
    """The key of the link's site, or 0."""

    @property
    def size(self) -> int:
        return len(self.keys)

    def part(self, which: Flags | Ints | slice) -> "Reposts":
        return Reposts(*(values[which] for values in self))

    def no_later_than(self, time: int) -> "Reposts":
        return self._replace(times=np.minimum(self.times, time))


NO_REPOSTS = Reposts(*[NO_INTS] * len(Reposts._fields))


def duplicate_key(originals: Numbers) -> Numbers:
    return -1 - originals


def position_of(records: Numbers) -> Numbers:
    return 2 * records + 1


def reposts_of(first: int, times: Ints, authors: Ints, originals: Ints, links: Links) -> Reposts:
    """Describe some records, of which the first that is counted has the number `first`."""
    is_counted = originals < 0
    duplicates = np.flatnonzero(~is_counted & (authors != 0))
    if not len(duplicates) + len(links.keys):
        return NO_REPOSTS
    numbers = first + np.cumsum(is_counted) - is_counted
    posts = np.concatenate([links.records, duplicates])
    keys = np.concatenate([links.keys, duplicate_key(originals[duplicates])])
    positions, records = 2 * numbers + is_counted, np.where(is_counted, numbers, originals)
    sites = np.zeros(len(posts), np.int64)
    sites[: len(links.sites)] = list(map(link_key, links.sites))
    rows = Reposts(positions[posts], records[posts], times[posts], authors[posts], keys, sites)
    return rows.part(np.argsort(posts, kind="stable"))


def joined_reposts(parts: Sequence[Reposts]) -> Reposts:
    return Reposts(*map(np.concatenate, zip(*parts, strict=True)))


def packed_reposts(reposts: Reposts) -> list[memoryview]:
    return [memoryview(each.astype("<i8").tobytes()) for each in reposts] if reposts.size else []


def unpacked_reposts(columns: Sequence[memoryview]) -> Reposts:
    return Reposts(*(np.frombuffer(data, "<i8") for data in columns)) if columns else NO_REPOSTS
