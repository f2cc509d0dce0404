"""The records that a user has had erased. They are never counted again, however they come back."""

import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Self

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from oddpair.encode.authors import NO_AUTHOR, as_written, author_hash
from oddpair.encode.times import NO_TIME
from oddpair.model.errors import SettingsError
from oddpair.runtime.arrays import Flags, Ints
from oddpair.state import keys
from oddpair.state.values import Value


class Erasure(msgspec.Struct):
    """One request to erase. It holds hashes, so that it does not itself name anyone.

    It covers the records of its authors and ids that the state had read by then, and those that
    are dated before it was made. What its authors write later is counted.
    """

    name: str
    authors: list[int]
    ids: list[int]
    time: int
    """When it was made, by the clock."""
    end: int = 0
    """Where the journal ended when the state took it."""
    report: bytes | None = None
    """An `ErasureReport` as JSON, once it has been carried out."""

    @classmethod
    def of(cls, authors: Iterable[object], ids: Iterable[object]) -> Self:
        hashes, id_hashes = list(map(author_hash, authors)), list(map(id_hash, ids))
        if NO_AUTHOR in hashes or not (hashes or id_hashes):
            raise SettingsError("Name what to erase, with --author NAME or --id ID.")
        return cls(uuid.uuid4().hex, hashes, id_hashes, time.time_ns() // 1_000_000)


ERASURES = Value(keys.ERASURES, list[Erasure])


def id_hash(id: object) -> int:
    return xxh3_64_intdigest(str(id).encode(errors="replace")) >> 1


def covered(
    erasures: Sequence[Erasure], positions: Ints, times: Ints, authors: Ints, ids: Sequence[object]
) -> Flags:
    """Flag the records that are erased. `ids` is needed only if an erasure has some."""
    authors, hashes = as_written(authors), np.zeros(0, np.int64)
    if any(erasure.ids for erasure in erasures):
        hashes = np.array([-1 if id is None else id_hash(id) for id in ids], np.int64)
    is_covered = np.zeros(len(positions), np.bool_)
    # One search for all, since nearly every batch has no such record, however many erasures.
    is_named = np.isin(authors, [each for erasure in erasures for each in erasure.authors])
    if not is_named.any() and not np.isin(hashes, [id for e in erasures for id in e.ids]).any():
        return is_covered
    for erasure in erasures:
        is_named = np.isin(authors, erasure.authors)
        if erasure.ids:
            is_named |= np.isin(hashes, erasure.ids)
        is_earlier = (positions < erasure.end) | ((times != NO_TIME) & (times < erasure.time))
        is_covered |= is_named & is_earlier
    return is_covered
