"""The exact test of a candidate: when its change began, and which values tell it best."""

from collections.abc import Iterator
from copy import copy
from itertools import product
from typing import NamedTuple

import numpy as np

from oddpair.detectors.change.evidence import (
    BOTH,
    GIVEN,
    RECORDS,
    VALUE,
    change_elsewhere,
    is_new,
    rate_change,
    strongest,
    tables,
    weigh,
)
from oddpair.runtime.arrays import Ints
from oddpair.runtime.bits import RowSet
from oddpair.sequence.rows import RecentTable
from oddpair.settings.counting import Counting

_USUAL_ENTROPY, _MOST_ENTROPY = 2.0, 3.5
"""Values cost their columns' entropies, less the usual, since that many more are tried."""
_RANGES_ENTROPY = 1.25
"""However finely amounts are cut, they change in few ways, and are an outcome more than a cause."""
THIRD_VALUE = 1.5
"""The evidence that a third value has to add, since several are tried."""
_LENGTHS = 2 ** np.arange(-3, 1.6, 0.25)
"""The multiples of a window's length at which a change may have started."""
_COMMON, _TELLING = 0.4, 0.25
"""A third value is tried if it is in this share of the support, and so much less of the rest."""
_NEARLY, _STOPPED = 0.9, 0.6
"""The shares of the greatest move in a column at which a value, or one that stopped, is named."""
_DECISIVE, _PRIOR = 0.7, 4.0
"""The difference of entropies that settles which side is given, and the weight of a lesser one."""
_GROWN, _STEADY = 3.0, 3.0
"""The evidence that an outcome's share has grown, and how many times less the rest may show."""
_CLEARLY_GROWN = 7.0
"""That evidence, if it is to overrule every other sign of which side is given."""
_SYMPTOM = 7.0
"""The evidence with which a further value must have risen to be named as a symptom."""
_SWAP = [BOTH, VALUE, GIVEN, RECORDS]
_MOST_STEPS = 4


class Change(NamedTuple):
    """Among the rows with all the `given` values, `value` has risen or fallen since `start`."""

    given: tuple[int, ...]
    value: int
    sign: int
    start: int
    evidence: float
    """In nats, less the charge for a third value."""
    now: Ints
    past: Ints
    """The tables of counts from `start` on, and before it."""

    @property
    def items(self) -> tuple[int, ...]:
        return *self.given, self.value

    @property
    def is_new(self) -> bool:
        return is_new(self.now, self.past)

    @property
    def usual_rate(self) -> float:
        """For values that are new, it is the rate in the other rows of the window."""
        now, past = self.now, self.past
        if self.is_new and past[GIVEN] < now[GIVEN]:
            return float((now[VALUE] - now[BOTH]) / max(1, now[RECORDS] - now[GIVEN]))
        return float(past[BOTH] / max(1, past[GIVEN]))


class ChangeScorer:
    """Tests combinations on one table, over windows from an eighth to three times one length."""

    def __init__(self, table: RecentTable, length: int, kept: RowSet, counting: Counting) -> None:
        """Only the `kept` rows are counted."""
        self.table = table
        self.kept = kept
        self.is_basket = table.rows.recent.source == "basket"
        self._numeric = () if self.is_basket else [*map(counting.columns.index, counting.cuts)]
        self._profile = table.rows.profile(table.end)
        lengths = np.minimum((length * _LENGTHS).astype(np.int64), 2 * table.size // 5)
        starts = table.rows.boundaries(table.end - np.maximum(lengths, 1)) - table.first
        self._starts = np.array(sorted({*np.maximum(starts, 1).tolist()}, reverse=True))
        self._entropies: dict[int, float] = {}

    def within(self, rows: RowSet) -> "ChangeScorer":
        """Return the same scorer on fewer rows."""
        scorer = copy(self)
        scorer.kept = self.kept & rows
        return scorer

    def score(
        self, given: tuple[int, ...], value: int, sign: int, *, is_directed: bool = True
    ) -> Change:
        """Return the change with the start that gives the most evidence."""
        sides = self.table.having(*given), self.table.having(value)
        start, found, now, past = strongest(*sides, self.kept, self._starts, sign, is_directed)
        charged = found - THIRD_VALUE * (len(given) - 1)
        cost = max(0, sum(map(self._entropy, (*given, value))) - _USUAL_ENTROPY)
        # Any two products can rise, but only those that often meet can fall.
        charged -= cost / 2 if sign < 0 and self.is_basket else cost
        return Change(given, value, sign, start, charged, now, past)

    def rescore(self, change: Change) -> Change:
        return self.score(change.given, change.value, change.sign)

    def counts(self, change: Change, rows: RowSet) -> Ints:
        """Return a change's table of counts in some other rows."""
        given, value = self.table.having(*change.given), self.table.having(change.value)
        return tables(given, value, self.kept & rows, 0)[0]

    def against(self, change: Change, past: Ints) -> float:
        """Return a change's evidence if these counts were its past."""
        return change.sign * weigh(change.now, past, True, False)

    def support(self, change: Change) -> Ints:
        """Return the rows that show a change: those with the value, or those that lack it."""
        return self._rows(change, change.start, self.table.size, change.sign > 0)

    def neighbours(self, change: Change) -> list[int]:
        """Return the other values that are common in the rows that a change added or took away."""
        first = max(0, change.start - 8 * (self.table.size - change.start))
        gone = self._rows(change, first, change.start, change.sign < 0)
        common = self.table.common(self.support(change), _COMMON) | self.table.common(gone, _COMMON)
        return [item for item in common if item not in change.items]

    def oriented(self, change: Change) -> Change:
        """Of a pair, the outcome is the side whose own share has grown, or else a range.

        Failing that, the given side is the one outside which things are most as usual. When that
        is unclear, it is the one whose column has more values: a region, not a status.
        """
        if len(change.given) > 1:
            return change
        (given,), now, past = change.given, change.now, change.past
        doubt = abs(change_elsewhere(now, past)) - abs(change_elsewhere(now[_SWAP], past[_SWAP]))
        lead = self._entropy(given) - self._entropy(change.value)
        if self.is_basket and change.is_new:  # Speak of the rarer product's baskets.
            lead = float(now[VALUE] - now[GIVEN])
        is_backwards = lead < -_DECISIVE or (lead < _DECISIVE and doubt > _PRIOR * lead)
        if not self.is_basket:
            is_backwards = (
                _is_outcome(now[_SWAP], past[_SWAP], _CLEARLY_GROWN),
                self._is_range(given),
                is_backwards,
            ) > (_is_outcome(now, past, _CLEARLY_GROWN), self._is_range(change.value), False)
        if is_backwards:
            return self.score((change.value,), given, change.sign)
        return self.score((given,), change.value, change.sign)

    def localised(self, change: Change) -> Change:
        """Swap, add and drop values of other columns for as long as the evidence grows."""
        first = change
        for _ in range(0 if self.is_basket else _MOST_STEPS):
            best = max(self._variants(change), key=lambda each: each.evidence, default=change)
            if best.evidence <= change.evidence:
                break
            change = best
        return change if change is first else self.oriented(change)

    def named(self, change: Change) -> Change:
        """When values trade places in a column, name the one whose rate moved most.

        Of two that moved alike it is the rarer: failures are the news, and not successes. A value
        that has stopped comes first, unless a single other has taken over.
        """
        if self.is_basket:
            return change
        rivals = [change]
        for item in self.neighbours(change):
            if self.table.column(item) != self.table.column(change.value):
                continue
            now, past = self._tables(change, item)
            rivals.append(change._replace(value=item, sign=-change.sign, now=now, past=past))
        moves = [each.sign * rate_change(*each.now[:2], *each.past[:2]) for each in rivals]
        if max(each.now[BOTH] for each in rivals) < change.now[GIVEN]:
            for each, by in zip(rivals, moves, strict=True):
                if not each.now[BOTH] and by >= _STOPPED * max(moves):
                    return each
        alike = [each for each, by in zip(rivals, moves, strict=True) if by >= _NEARLY * max(moves)]
        return min(alike, key=lambda each: each.past[BOTH], default=change)

    def company(self, change: Change) -> list[int]:
        """Return what most of a rise's rows hold: any product, or a value that has risen too."""
        common = list(self.table.common(self.support(change), 0.5))
        if self.is_basket:
            return common
        taken = set(map(self.table.column, change.items))
        return [
            item
            for item in common
            if self.table.column(item) not in taken and self._has_risen(change, item)
        ]

    def _variants(self, change: Change) -> Iterator[Change]:
        table, taken = self.table, set(map(self.table.column, change.items))
        against = self._rows(change, change.start, table.size, change.sign < 0)
        others = table.common(against, 0)
        shares = table.common(self.support(change), _COMMON)
        shares = {item: share for item, share in shares.items() if table.column(item) not in taken}
        shares = {item: share for item, share in shares.items() if not self._follows(change, item)}
        narrower = [
            item for item, share in shares.items() if share - others.get(item, 0) >= _TELLING
        ]
        wider = [item for item, share in shares.items() if share >= _NEARLY]
        partners = narrower + list(change.given[:2] if len(change.given) > 1 else ())
        givens: list[tuple[int, ...]] = [(item,) for item in (*change.given, *wider)]
        givens += product((*change.given, *wider), partners)
        for given in {frozenset(given): given for given in givens}.values():
            if len(set(map(table.column, given))) == len(given) and {*given} != {*change.given}:
                yield self.score(given, change.value, change.sign)

    def _has_risen(self, change: Change, item: int) -> bool:
        now, past = self._tables(change, item)
        return weigh(now, past, True, is_new(now, past)) >= _SYMPTOM

    def _follows(self, change: Change, item: int) -> bool:
        """Whether a value is a further outcome among the given ones, and so cannot be a cause."""
        now, past = self._tables(change, item)
        return self._is_range(item) if is_new(now, past) else _is_outcome(now, past, _GROWN)

    def _tables(self, change: Change, item: int) -> tuple[Ints, Ints]:
        """Return a change's two tables, with another value in the place of its own."""
        sides = self.table.having(*change.given), self.table.having(item)
        return tables(*sides, self.kept, change.start)

    def _is_range(self, item: int) -> bool:
        return self.table.column(item) in self._numeric

    def _entropy(self, item: int) -> float:
        if item not in self._entropies:
            most = _RANGES_ENTROPY if self._is_range(item) else _MOST_ENTROPY
            self._entropies[item] = min(self._profile.entropy(self.table.column(item)), most)
        return self._entropies[item]

    def _rows(self, change: Change, first: int, end: int, has_value: bool) -> Ints:
        given, value = self.table.having(*change.given), self.table.having(change.value)
        rows = (given & (value if has_value else ~value) & self.kept).part(first, end)
        return first + rows.flags().nonzero()[0]


def _is_outcome(now: Ints, past: Ints, least: float) -> bool:
    """Whether the value's share of all rows has grown, only in the given rows, and theirs not.

    A new value grows either way: it may be a version that fails, or the code of a new error.
    """
    value, given = (
        rate_change(now[side], now[RECORDS], past[side], past[RECORDS]) for side in (VALUE, GIVEN)
    )
    elsewhere = abs(change_elsewhere(now, past))
    if is_new(now, past) or elsewhere >= _GROWN:
        return False
    return value >= max(least, _STEADY * abs(given), _STEADY * elsewhere)
