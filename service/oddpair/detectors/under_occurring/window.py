"""The latest records of one relation. How far back they go depends on the records alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from oddpair.counts.batch import Batch
from oddpair.counts.blocks import EMPTY, Run, join
from oddpair.counts.merging import merged
from oddpair.counts.vocabulary import commonest_spellings
from oddpair.detectors.under_occurring.models.triangle import Held, Positions
from oddpair.encode.times import NO_TIME
from oddpair.model.relations import Source
from oddpair.runtime.arrays import Ints, Small, starts_of, tally

WEIGHT = 6_000_000
"""The most members in a window, where each record counts as `_RECORD_WEIGHT` more."""
_RECORD_WEIGHT = 4


@dataclass
class WindowPart:
    """Records of one entry of the journal."""

    entry: int
    first: int
    times: Ints
    authors: Ints
    sizes: Small
    items: Small
    spellings: Small

    @classmethod
    def of(cls, batch: Batch, source: Source) -> Self:
        bags = batch.bags[source]
        starts, indexes = bags.members()
        arrays = np.diff(starts), bags.items[indexes], bags.spellings[indexes]
        narrow = (array.astype(np.int32) for array in arrays)
        return cls(batch.start, batch.first, batch.times, batch.authors, *narrow)

    @property
    def end(self) -> int:
        return self.first + len(self.sizes)

    @property
    def weight(self) -> int:
        return len(self.items) + _RECORD_WEIGHT * len(self.sizes)

    def frequencies(self) -> Run:
        return Run(*tally(self.items.astype(np.int64)))

    def between(self, first: int, end: int) -> "WindowPart":
        """Keep the records whose numbers are in this range."""
        if first <= self.first and self.end <= end:
            return self
        own = slice(max(0, first - self.first), end - self.first)
        members = slice(self.sizes[: own.start].sum(), self.sizes[: own.stop].sum())
        records = self.times[own], self.authors[own], self.sizes[own]
        return WindowPart(
            self.entry,
            self.first + own.start,
            *records,
            self.items[members],
            self.spellings[members],
        )


class CheckWindow(NamedTuple):
    """Consecutive records of one relation, in parts that are not empty."""

    parts: tuple[WindowPart, ...] = ()

    @property
    def size(self) -> int:
        return sum(len(part.sizes) for part in self.parts)

    def between(self, first: int, end: int) -> "CheckWindow":
        inside = (part for part in self.parts if max(first, part.first) < min(end, part.end))
        return CheckWindow(tuple(part.between(first, end) for part in inside))

    def latest(self) -> "CheckWindow":
        """Keep as many of the last records as weigh `WEIGHT`."""
        excess = sum(part.weight for part in self.parts) - WEIGHT
        for part in self.parts:
            if excess < part.weight:
                dropped = int(np.searchsorted(starts_of(part.sizes + _RECORD_WEIGHT), excess))
                return self.between(part.first + dropped, self.parts[-1].end)
            excess -= part.weight
        return self

    def times(self) -> Ints:
        """Records from before the watermark was set take its first time."""
        times = np.concatenate([part.times for part in self.parts])
        times[times == NO_TIME] = times[np.argmax(times != NO_TIME)]
        return times

    def frequencies(self) -> Run:
        return reduce(merged, (part.frequencies() for part in self.parts), EMPTY)

    def authors(self) -> Ints:
        return np.concatenate([part.authors for part in self.parts])

    def texts(self) -> Iterator[tuple[Ints, Small]]:
        return ((starts_of(part.sizes), part.items) for part in self.parts)

    def located(self, indexes: Ints) -> list[tuple[int, int]]:
        """Return the journal entry and the number of some of its records."""
        numbers, firsts = indexes + self.parts[0].first, [part.first for part in self.parts]
        entries = (self.parts[at].entry for at in np.searchsorted(firsts, numbers, "right") - 1)
        return list(zip(entries, numbers.tolist(), strict=True))

    def held(self, positions: Positions) -> list[Held]:
        return [positions.held(*text) for text in self.texts()]

    def spellings(self, items: set[int]) -> dict[int, int]:
        """Return each item's commonest spelling, or its first in a tie."""
        spelt = EMPTY
        for part in self.parts if items else ():
            at = np.flatnonzero(np.isin(part.items, list(items)))
            keys = join(part.items[at].astype(np.int64), part.spellings[at].astype(np.int64))
            spelt = merged(spelt, Run(*tally(keys)))
        owners, spellings = commonest_spellings(spelt)
        return dict(zip(owners.tolist(), spellings.tolist(), strict=True))
