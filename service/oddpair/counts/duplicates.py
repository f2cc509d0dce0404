"""The duplicates that the counts leave out. Each is kept as a reference, with no words of its own.

If its original is erased, a verbatim duplicate is counted in its place. A reworded one cannot be.
"""

from collections.abc import Callable, Iterable

import msgspec
import numpy as np

from oddpair.counts.batch import Batch, PackedBatch
from oddpair.encode.authors import NO_AUTHOR
from oddpair.encode.bags import JOINED, RELAYED, STOP, Bags, joined_bags
from oddpair.model.relations import Source
from oddpair.runtime.arrays import Flags, Ints, spans

EntryFinder = Callable[[int], PackedBatch]
"""Gives the journal's entry that holds a counted record."""


class Duplicate(msgspec.Struct, array_like=True, gc=False):
    """One record that was left out in favour of an earlier one."""

    position: int
    """Its place in the journal."""
    stream_time: int
    author: int
    original: int
    is_verbatim: bool
    """Whether it would be counted exactly as its original is."""
    id: str | int | None = None
    """None, as `time` is, under --examples none."""
    time: int | None = None
    shown: dict[str, str] | None = None
    """Its values of the fields that --show names."""


def duplicates_in(whole: Batch, kept: Batch, originals: Ints, find: EntryFinder) -> list[Duplicate]:
    """Describe the records of `whole` that have originals. `kept` has the others."""
    if not len(indexes := np.flatnonzero(originals >= 0)):
        return []
    originals, is_verbatim = originals[indexes], np.ones(len(indexes), np.bool_)
    for source, theirs in tokens_of(originals, kept, find).items():
        is_verbatim &= _are_alike(whole.bags[source].taken(indexes), theirs, source)
    columns = whole.start + whole.indexes, whole.times, whole.authors
    rows = *(column[indexes] for column in columns), originals, is_verbatim
    return list(map(Duplicate, *(column.tolist() for column in rows)))


def repost_owners(batch: Batch, duplicates: list[Duplicate]) -> Ints:
    """Return the index of the record or duplicate that each repost comes from, or else -1.

    A duplicate's rows are its links, and then one with a negative key.
    """
    reposts = batch.reposts
    is_counted, is_last = reposts.positions % 2 == 1, reposts.keys < 0
    owners = np.full(reposts.size, -1)
    owners[is_counted] = batch.indexes[reposts.records[is_counted] - batch.first]
    indexes = [each.position - batch.start for each in duplicates if each.author != NO_AUTHOR]
    if len(indexes) == is_last.sum():
        owners[~is_counted] = np.array(indexes)[(np.cumsum(is_last) - is_last)[~is_counted]]
    return owners


def tokens_of(records: Ints, latest: Batch, find: EntryFinder) -> dict[Source, Bags]:
    """Return the tokens of some counted records, which are in `latest` or before it."""
    wanted, order = np.unique(records, return_inverse=True)
    parts = list(_parts(wanted, latest, find))
    return {
        source: joined_bags([part[source] for part in parts]).taken(order) for source in latest.bags
    }


def _parts(records: Ints, latest: Batch, find: EntryFinder) -> Iterable[dict[Source, Bags]]:
    while len(records) and records[0] < latest.first:
        entry = find(int(records[0]))
        own, records = np.split(records, [np.searchsorted(records, entry.first + entry.size)])
        yield entry.records(own - entry.first)
    yield {source: bags.taken(records - latest.first) for source, bags in latest.bags.items()}


def _are_alike(ours: Bags, theirs: Bags, source: Source) -> Flags:
    sizes = np.diff(ours.starts)
    is_alike: Flags = sizes == np.diff(theirs.starts)
    owners, own = spans(ours.starts[:-1], ours.starts[:-1] + sizes * is_alike)
    other = own + (theirs.starts - ours.starts)[owners]
    differs = ours.items[own] != theirs.items[other]
    if source == "text":
        differs |= (ours.marks[own] ^ theirs.marks[other]) & (STOP | JOINED | RELAYED) > 0
    is_alike[owners[differs]] = False
    return is_alike
