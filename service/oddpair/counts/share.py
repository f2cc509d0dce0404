"""Which joint counts a state keeps. One process keeps them all, and a cluster splits them."""

from typing import NamedTuple

from oddpair.arrays import Flags, Ints
from oddpair.counts.blocks import split


class Share(NamedTuple):
    """Whole rows, dealt out in turn. Items are numbered as they come, so that is even."""

    number: int
    shards: int

    def has_rows(self, rows: Ints) -> Flags:
        has: Flags = rows % self.shards == self.number
        return has

    def has(self, keys: Ints) -> Flags:
        return self.has_rows(split(keys)[0])


WHOLE = Share(0, 1)
NOTHING = Share(-1, 1)
