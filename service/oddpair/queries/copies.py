"""The duplicates in a list of records. They have no words, so they refer to their originals."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from cachetools import LRUCache

from oddpair.counts.batch import PackedBatch
from oddpair.counts.duplicates import Duplicate
from oddpair.counts.journal import Journal
from oddpair.encode.times import as_datetime
from oddpair.model.output import StoredRecord
from oddpair.runtime.arrays import Flags, Ints

Filter = Callable[[PackedBatch], Ints]
"""Gives the indexes of the counted records of an entry that pass it, ascending."""
CopyFilter = Callable[[PackedBatch, list[Duplicate]], Flags | list[bool]]
"""Says of each duplicate of an entry whether it passes."""
_CACHED_ENTRIES = 64


class Copies:
    """Looks up the originals of duplicates, for one query."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._oldest = next((entry.first for entry in journal.read_packed(journal.start)), 0)
        self._starts: dict[range, int] = {}
        """The counted records of each entry that has been looked up, and its start."""
        self._ids = LRUCache[int, Sequence[str | int]](_CACHED_ENTRIES)

    def by_original(self, own: Filter, *, is_verbatim: bool = False) -> CopyFilter:
        """Return a filter for the duplicates, or the verbatim ones, whose originals pass `own`."""
        passing = cache(lambda start: set(own(self._entry(start)).tolist()))

        def passes(duplicate: Duplicate) -> bool:
            if duplicate.original < self._oldest or (is_verbatim and not duplicate.is_verbatim):
                return False
            start, index = self._locate(duplicate.original)
            return index in passing(start)

        return lambda _, duplicates: list(map(passes, duplicates))

    def row(self, duplicate: Duplicate, entry: PackedBatch, began: int) -> StoredRecord:
        """Describe a duplicate in `entry`. `began` is the stream's first time."""
        number, original = duplicate.position + 1, duplicate.original
        read_at = max(int(entry.capped(np.array(duplicate.stream_time))), began)
        return StoredRecord(
            number=number,
            id=number if duplicate.id is None else duplicate.id,
            time=as_datetime(read_at if duplicate.time is None else duplicate.time),
            shown=duplicate.shown,
            is_copy=True,
            copy_of=self._id_of(original) if original >= self._oldest else None,
        )

    def _id_of(self, record: int) -> str | int:
        start, index = self._locate(record)
        if start not in self._ids:
            ids = self._journal.excerpts_at(start).ids
            self._ids[start] = ids or self._entry(start).numbers.tolist()
        return self._ids[start][index]

    def _locate(self, record: int) -> tuple[int, int]:
        """Return the start of a counted record's entry, and its index there."""
        records = next((own for own in reversed(self._starts) if record in own), None)
        if records is None:
            entry = self._journal.locate(record)
            records = range(entry.first, entry.first + entry.size)
            self._starts[records] = entry.start
        return self._starts[records], record - records.start

    def _entry(self, start: int) -> PackedBatch:
        return next(self._journal.read_packed(start))
