"""`--numbers`: each amount in a field is counted as the range that it falls in.

A field's ranges are given by the user, or made as its first `SAMPLE` numbers arrive. A number that
falls in no range so far gets a new one around it, and no range ever changes. So every number is
counted at once and exactly, whatever the batches and restarts. After those first numbers, each
stretch that is left over is a range too.
"""

import logging
import math
from bisect import bisect_right
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from statistics import median_low

import msgspec
import numpy as np

from oddpair.encode.amounts import amount
from oddpair.encode.bags import FIELD_SHIFT, Draft
from oddpair.encode.categories import value_key
from oddpair.runtime.arrays import Floats, Ints, label
from oddpair.settings.counting import Counting
from oddpair.state import keys
from oddpair.state.values import Value

SAMPLE = 200
_TRUSTED = 10
"""How many numbers it takes to tell their spread."""
_LEAST_WIDTH, _MORE_WIDTH = Decimal("0.5"), 3
"""A range's width is this multiple of the spread at first, and so much more once it is trusted."""
_TAIL, _TAIL_WIDTH = 3, 4
"""So many spreads from the median, a range is this many times as wide, to keep a tail together."""

_log = logging.getLogger(__name__)


class Ranges(msgspec.Struct):
    """What a stream has learnt of each `--numbers` field that was given no cuts."""

    samples: dict[str, list[float]] = {}
    """The numbers so far of the fields that are still being learnt."""
    cuts: dict[str, list[float]] = {}
    """Ascending. While a field is learnt, a stretch with no number in it may still be cut."""

    def apply(self, draft: Draft, counting: Counting) -> Draft:
        """Return some columns' tokens with ranges for amounts. A word stays a value of its own."""
        used, tokens = label(draft.tokens)
        spellings, names = ([own[at] for at in used.tolist()] for own in draft[3:5])
        for name in counting.cuts:
            column = counting.columns.index(name)
            indexes, amounts = _amounts(tokens, draft.marks >> FIELD_SHIFT == column, spellings)
            if not (cuts := counting.cuts[name]):
                cuts = self._learnt(name, amounts)
            if cuts:
                tokens[indexes] = len(spellings) + np.searchsorted(cuts, amounts, side="right")
                spellings += (labels := range_names(cuts))
                names += [value_key(column, text, exact=counting.exact_items) for text in labels]
        return draft._replace(tokens=tokens, spellings=spellings, keys=names)

    def _learnt(self, name: str, amounts: Floats) -> list[float]:
        """Return a field's cuts, with any that these amounts add."""
        if name not in self.cuts:
            self.samples[name], self.cuts[name] = [], []
        cuts = self.cuts[name]
        if (sample := self.samples.get(name)) is not None:
            for number in amounts[: SAMPLE - len(sample)].tolist():
                cuts[:] = sorted([*cuts, *cuts_around(number, sample, cuts)])
                sample.append(number)
            if len(sample) == SAMPLE:
                del self.samples[name]
                _log.info("The ranges of %r are: %s.", name, "; ".join(range_names(cuts)))
        return cuts


RANGES = Value(keys.RANGES, Ranges)


def cuts_around(number: float, earlier: Sequence[float], cuts: Sequence[float]) -> list[float]:
    """Return the cuts to add for a new number. None splits a range that has an earlier one.

    >>> cuts_around(119, [], [])
    [110.0, 120.0]
    >>> cuts_around(152, [119], [110, 120])
    [140.0, 160.0]
    """
    at = bisect_right(cuts, number)
    floor, ceiling = cuts[at - 1] if at else -math.inf, cuts[at] if at < len(cuts) else math.inf
    if any(floor <= each < ceiling for each in earlier):
        return []
    wanted = _edges(Decimal(_written(number)), [Decimal(_written(each)) for each in earlier])
    return sorted({cut + 0.0 for cut in wanted if floor < cut < ceiling})


def _edges(number: Decimal, earlier: list[Decimal]) -> tuple[float, float]:
    if not number:  # Zero stays alone, since it often means that nothing happened.
        return 0.0, _after(0.0)
    width = _width(number, earlier)
    low = (number / width).to_integral_value(ROUND_FLOOR) * width
    return float(low), float(low + width)


def _width(number: Decimal, earlier: list[Decimal]) -> Decimal:
    """Return a round width for a new number's range.

    It follows the spread of the numbers so far (their median deviation), and is narrow while they
    are too few to trust. Nothing tells the scale of the first. A whole number gets about a tenth of
    itself. A year or a reading such as 37.2 may vary by less, so it keeps two or three digits.
    """
    if not earlier:
        digits = len(number.as_tuple().digits)
        if number == number.to_integral_value() and digits != 4:
            return _round(max(abs(number) / 10, Decimal(1)))
        return Decimal(1).scaleb(number.adjusted() - (digits > 1) - (digits > 3))
    sample = [*earlier, number]
    middle = median_low(sample)
    spread = median_low([abs(each - middle) for each in sample if each != middle])
    distance, trust = abs(number - middle), Decimal(len(earlier)) / _TRUSTED
    width = max(spread, distance) * (_LEAST_WIDTH + min(trust, Decimal(1)) * _MORE_WIDTH)
    if trust < 1:
        width = min(width, abs(number) * (_LEAST_WIDTH + trust))
    elif distance > _TAIL * spread:
        width *= _TAIL_WIDTH
    if all(each == each.to_integral_value() for each in sample):
        width = max(width, Decimal(1))
    return _round(width)


def _round(amount: Decimal) -> Decimal:
    """Round down to 1, 2 or 5 times a power of ten."""
    unit = Decimal(1).scaleb(amount.adjusted())
    return unit * next(digit for digit in (5, 2, 1) if digit * unit <= amount)


def range_names(cuts: Sequence[float]) -> list[str]:
    """Name the ranges below, between and above some ascending cuts."""
    # The cut that closes a single number's range is named by that number.
    closed = {cut: before for before, cut in pairwise(cuts) if cut == _after(before)}
    names = [f"< {_written(cuts[0])}"]
    for low, high in pairwise(cuts):
        start = f"> {_written(closed[low])}" if low in closed else _written(low)
        names.append(start if high in closed else f"{start} to < {_written(high)}")
    last = cuts[-1]
    return [*names, f"> {_written(closed[last])}" if last in closed else f"≥ {_written(last)}"]


def _amounts(tokens: Ints, is_own: Ints, spellings: list[str]) -> tuple[Ints, Floats]:
    """Return the indexes of the flagged tokens that are numbers, and those numbers."""
    indexes = np.flatnonzero(is_own)
    distinct, which = label(tokens[indexes])
    amounts = np.array([amount(spellings[token]) for token in distinct.tolist()], np.float64)[which]
    is_number = ~np.isnan(amounts)
    return indexes[is_number], amounts[is_number]


def _after(number: float) -> float:
    return math.nextafter(number, math.inf)


def _written(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")
