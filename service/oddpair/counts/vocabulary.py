"""The items of one source: their numbers, their spellings and their marginal counts."""

from collections.abc import Callable, Sequence

import numpy as np

from oddpair.counts.blocks import Run, join, row_sums, sorted_run, split, swapped
from oddpair.counts.lexicon import Lexicon
from oddpair.counts.table import Table
from oddpair.encode.bags import MEMBER, REPEAT, STOP, Bags, Draft
from oddpair.encode.strings import taken
from oddpair.runtime.arrays import (
    Growing,
    Ints,
    bisect,
    first_in_record,
    label,
    run_starts,
    starts_of,
    tally,
)
from oddpair.runtime.compiled import kernel


class Vocabulary:
    """The items of one source: their numbers, spellings and document frequencies."""

    def __init__(
        self, table: Callable[[str], Table], lexicon: Callable[[str], Lexicon], *, is_text: bool
    ) -> None:
        self._is_text = is_text
        self.keys = lexicon("keys")
        self.spellings = lexicon("spellings")
        self.frequencies = table("holders")
        """How many records hold each item."""
        self.occurrences = table("occurrences")
        self.repeats = table("repeats")
        """In how many of its records each word is a repeat. Only text has those."""
        self._spelt = table("spelt")
        self._written = table("written")
        """How often each spelling occurs. It is empty until records are first subtracted."""
        self._remember([])

    def intern(self, draft: Draft, cap: int) -> tuple[Bags, int]:
        """Number a draft's tokens. Also return how many records had more than `cap` members."""
        items, spellings = self._numbers_of(draft)
        bags = Bags(draft.starts, items, spellings, draft.marks)
        records = bags.records()
        is_member = first_in_record(items, records) & ~bags.marked(STOP)
        capped = 0
        if np.diff(draft.starts).max(initial=0) > cap:
            before = starts_of(is_member)
            is_member &= before[:-1] - before[draft.starts][records] < cap
            capped = int(np.count_nonzero(np.diff(before[draft.starts]) > cap))
        return bags._replace(marks=draft.marks | is_member * MEMBER), capped

    def add(self, bags: Bags, sign: int = 1) -> None:
        self.frequencies.add(Run(*tally(bags.items[bags.marked(MEMBER)])).times(sign))
        if self._is_text:
            repeats = bags.items[bags.marked(MEMBER) & bags.marked(REPEAT)]
            self.repeats.add(Run(*tally(repeats)).times(sign))
        spelt = Run(*tally(join(bags.items, bags.spellings))).times(sign)
        self._spelt.add(spelt)
        self.occurrences.add(row_sums(spelt))
        if not self._written.is_empty:
            self._written.add(_by_spelling(spelt))

    def subtract(self, bags: Bags, first_keys: range, first_spellings: range) -> None:
        """Undo `add`, and remove the names that no record has any longer.

        The ranges are the names that came with these records, or with their duplicates.
        """
        if self._written.is_empty:
            for spelt in self._spelt.scan():
                self._written.add(_by_spelling(spelt))
        self.add(bags, -1)
        for lexicon, uses, numbers, firsts, shift in zip(
            (self.keys, self.spellings),
            (self.occurrences, self._written),
            (bags.items, bags.spellings),
            (first_keys, first_spellings),
            (32, 0),
            strict=True,
        ):
            distinct = tally(np.append(numbers, np.arange(firsts.start, firsts.stop)))[0]
            lexicon.remove(unused := distinct[uses.get(distinct) == 0])
            _blank(self._numbers.values, shift, unused)

    def counted(self, keys: Sequence[str]) -> Ints:
        """Return the items of those keys that are in a record. A dropped copy's are in none."""
        items = self.keys.find(keys)
        items = items[items >= 0]
        return items[self.occurrences.look_up(items) > 0]

    def shown(self, items: Ints) -> list[str]:
        """Return each item as it was most often written, or first written in a tie."""
        owners, spellings = commonest_spellings(self._spelt.rows(tally(items)[0]))
        return self.spellings.names(spellings[np.searchsorted(owners, items)])

    def _remember(self, listed: Sequence[str]) -> None:
        self._listed = listed
        # For each index in that list of an encoder's: its item and its spelling, or -1.
        self._numbers = Growing(np.int64)

    def _numbers_of(self, draft: Draft) -> tuple[Ints, Ints]:
        if draft.spellings is not self._listed:
            self._remember(draft.spellings)
        self._numbers.extend(np.full(len(draft.spellings) - len(self._numbers.values), -1))
        known = self._numbers.values
        numbers = known[draft.tokens]
        if len(unknown := np.flatnonzero(numbers < 0)):
            new = label(draft.tokens[unknown])[0]
            items = self.keys.intern(taken(draft.keys, new))
            spellings = self.spellings.intern(taken(draft.spellings, new))
            known[new] = join(items, spellings)
            numbers[unknown] = known[draft.tokens[unknown]]
        return split(numbers)


@kernel(refcounts=True)
def _blank(known: Ints, shift: int, unused: Ints) -> None:
    """Put -1 for each element whose half from bit `shift` is among the ascending `unused`."""
    may_be = np.zeros(1 << 16, np.bool_)
    for number in unused:
        may_be[number & 0xFFFF] = True
    for index, both in enumerate(known):
        number = both >> shift & 0xFFFFFFFF
        if may_be[number & 0xFFFF] and unused[bisect(unused[:-1], number)] == number:
            known[index] = -1


def _by_spelling(spelt: Run) -> Run:
    return row_sums(sorted_run(swapped(spelt.keys), spelt.counts))


def commonest_spellings(spelt: Run) -> tuple[Ints, Ints]:
    """From counts by item and spelling, return the items and each one's commonest, or first."""
    owners, spellings = split(spelt.keys)
    best = np.lexsort((spellings, -spelt.counts, owners))[run_starts(owners)[:-1]]
    return owners[best], spellings[best]
