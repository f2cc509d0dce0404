"""The items of one source: their numbers, their spellings and their marginal counts."""

from collections.abc import Callable

import numpy as np

from oddpair.arrays import Ints, first_in_record, run_starts, starts_of, tally
from oddpair.counts.blocks import Run, join, split
from oddpair.counts.lexicon import Lexicon
from oddpair.counts.table import Table
from oddpair.items.bags import MEMBER, STOP, Bags, Draft


class Vocabulary:
    def __init__(self, table: Callable[[str], Table], lexicon: Callable[[str], Lexicon]) -> None:
        self.keys = lexicon("keys")
        self.spellings = lexicon("spellings")
        self.holders = table("holders")
        """How many records hold each item."""
        self.occurrences = table("occurrences")
        self._spelt = table("spelt")

    def intern(self, draft: Draft, cap: int) -> tuple[Bags, int]:
        """Number a draft's tokens. Also return how many records had more than `cap` members."""
        items = self.keys.intern(draft.keys)[draft.tokens]
        spellings = self.spellings.intern(draft.spellings)[draft.tokens]
        bags = Bags(draft.starts, items, spellings, draft.marks)
        records = bags.records()
        is_member = first_in_record(items, records) & ~bags.marked(STOP)
        capped = 0
        if np.diff(draft.starts).max(initial=0) > cap:
            before = starts_of(is_member)
            is_member &= before[:-1] - before[draft.starts][records] < cap
            capped = int(np.count_nonzero(np.diff(before[draft.starts]) > cap))
        return bags._replace(marks=draft.marks | is_member * MEMBER), capped

    def add(self, bags: Bags) -> None:
        self.holders.add(Run(*tally(bags.items[bags.marked(MEMBER)])))
        spelt = Run(*tally(join(bags.items, bags.spellings)))
        self._spelt.add(spelt)
        items = split(spelt.keys)[0]
        starts = run_starts(items)
        self.occurrences.add(Run(items[starts[:-1]], np.diff(starts_of(spelt.counts)[starts])))

    def shown(self, items: Ints) -> list[str]:
        """Return each item as it was most often written, or first written in a tie."""
        owners, spellings = commonest_spellings(self._spelt.rows(tally(items)[0]))
        return self.spellings.names(spellings[np.searchsorted(owners, items)])


def commonest_spellings(spelt: Run) -> tuple[Ints, Ints]:
    """From counts by item and spelling, return the items and each one's commonest, or first."""
    owners, spellings = split(spelt.keys)
    best = np.lexsort((spellings, -spelt.counts, owners))[run_starts(owners)[:-1]]
    return owners[best], spellings[best]
