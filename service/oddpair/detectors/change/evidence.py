"""How strongly counts say that two things go together differently now than they used to.

The window and the past each give a 2×2 table of a condition against a value. The evidence is the
log likelihood ratio, in nats, against both tables having one odds ratio: the log-linear model with
no three-way interaction (Bartlett, 1935). That model leaves the margins free, so more traffic from
one region, or a version that spreads everywhere, is no evidence.
"""

import math

import numpy as np

from oddpair.runtime.arrays import Floats, Ints
from oddpair.runtime.bits import RowSet, Words, bit_count, mask
from oddpair.runtime.compiled import kernel

BOTH, GIVEN, VALUE, RECORDS = range(4)
"""The places of the counts in a table: its records with both, with each, and in all."""
LEAST_ODDS_CHANGE = 2.0
LEAST_NEW_ODDS = 4.0
LEAST_RECORDS = 8
"""The fewest records that show a rise."""
_NEW = 4
_NEGLIGIBLE = 1.0
_WEAKER_RATE = 5
_CROWD, _LEAST_CROWD, _CROWD_CHARGE = 2.0, 20, 4.0
"""Given values at twice their usual traffic, in so many records, need this much more evidence."""
_TOTAL = 1.05
"""Things often break altogether, so a rate of none or all is likelier than any one between."""
_COINCIDENCE = 4.0
"""The cost of supposing that the value has changed everywhere just now, and only shows here."""


def tables(given: RowSet, value: RowSet, kept: RowSet, start: int) -> tuple[Ints, Ints]:
    """Count the kept rows from `start` on, and those before it."""
    now, past = _tables(
        given.words, value.words, kept.words, kept.skip, kept.size, np.array([start])
    )
    return now[0], past[0]


def strongest(
    given: RowSet, value: RowSet, kept: RowSet, starts: Ints, sign: int, is_directed: bool
) -> tuple[int, float, Ints, Ints]:
    """Return the one of the descending `starts` with the most evidence, that, and its tables."""
    nows, pasts = _tables(given.words, value.words, kept.words, kept.skip, kept.size, starts)
    best, most = _strongest(nows, pasts, sign, is_directed)
    return int(starts[best]), most, nows[best], pasts[best]


@kernel(refcounts=True)
def _tables(
    given: Words, value: Words, kept: Words, first: int, size: int, starts: Ints
) -> tuple[Ints, Ints]:
    now, total, end = np.zeros((len(starts), 4), np.int64), np.zeros(4, np.int64), first + size
    for place, start in enumerate(starts):
        _count(given, value, kept, first + start, end, total)
        now[place], end = total, first + start
    _count(given, value, kept, first, end, total)
    return now, total - now


@kernel
def _count(given: Words, value: Words, kept: Words, first: int, end: int, table: Ints) -> None:
    """Add the bits from `first` up to `end` to a table."""
    both = givens = values = records = 0
    for word in range(first >> 6, end + 63 >> 6 if end > first else 0):
        at = np.uint64(word)
        own = kept[at] & mask(word, first, end)
        both += bit_count(own & given[at] & value[at])
        givens += bit_count(own & given[at])
        values += bit_count(own & value[at])
        records += bit_count(own)
    table[BOTH] += both
    table[GIVEN] += givens
    table[VALUE] += values
    table[RECORDS] += records


@kernel
def is_new(now: Ints, past: Ints) -> bool:
    """Whether one side of a table has too little past to have a usual rate."""
    return bool(_NEW * min(past[GIVEN], past[VALUE]) <= now[BOTH])


@kernel
def weigh(now: Ints, past: Ints, is_directed: bool, new: bool) -> float:
    """Return the evidence for a change between two tables. A rise is positive, a fall negative.

    What is `new` is expected to behave like the rest of the window. Unless the tables are
    directed, either side may be the given one.
    """
    found = _association(now) if new else _interaction(now, past, is_directed)
    if found > 0 and now[BOTH] < LEAST_RECORDS:
        found *= (now[BOTH] / LEAST_RECORDS) ** 4
    return float(found)


@kernel(refcounts=True)
def weigh_all(now: Ints, past: Ints) -> Floats:
    """Weigh each row of tables, undirected."""
    found = np.empty(len(now))
    for at in range(len(now)):
        found[at] = weigh(now[at], past[at], False, is_new(now[at], past[at]))
    return found


@kernel
def _strongest(nows: Ints, pasts: Ints, sign: int, is_directed: bool) -> tuple[int, float]:
    best, most = 0, -np.inf
    for at in range(len(nows)):
        now, past = nows[at], pasts[at]
        found = sign * weigh(now, past, is_directed, is_new(now, past))
        if now[BOTH] == 0 or now[BOTH] == now[GIVEN]:
            found *= _TOTAL
        # A crowd of new visitors has habits of its own.
        is_crowded = now[GIVEN] * past[RECORDS] > _CROWD * past[GIVEN] * now[RECORDS]
        found -= _CROWD_CHARGE * (is_crowded and now[GIVEN] > _LEAST_CROWD)
        if found > most:
            best, most = at, found
    return best, most


@kernel
def rate_change(count: int, trials: int, usual_count: int, usual_trials: int) -> float:
    """Return the log likelihood ratio of two binomial rates against one, negative for a fall."""
    if trials <= 0 or usual_trials <= 0:
        return 0.0
    rate = (count + usual_count) / (trials + usual_trials)
    ratio = _term(count, trials * rate) + _term(trials - count, trials * (1 - rate))
    ratio += _term(usual_count, usual_trials * rate)
    ratio += _term(usual_trials - usual_count, usual_trials * (1 - rate))
    return ratio if count * usual_trials > usual_count * trials else -ratio


@kernel
def _association(now: Ints) -> float:
    a, b, c, d = _cells(now)
    if (a + 0.5) * (d + 0.5) < LEAST_NEW_ODDS * (b + 0.5) * (c + 0.5):
        return 0.0
    others = now[RECORDS] - now[GIVEN]
    return max(0.0, rate_change(now[BOTH], now[GIVEN], now[VALUE] - now[BOTH], others))


@kernel
def _interaction(now: Ints, past: Ints, is_directed: bool) -> float:
    a, b, c, d = _cells(now)
    e, f, g, h = _cells(past)
    sign = 1.0 if a * d * f * g > b * c * e * h else -1.0
    if sign < 0:
        a, b, c, d, e, f, g, h = b, a, d, c, f, e, h, g
    if a * d * f * g <= LEAST_ODDS_CHANGE * b * c * e * h:
        return 0.0
    # When one region changes, the others' odds against "the rest" change too. But only for the
    # region itself do both P(value | given) and P(given | value) move.
    one = sign * rate_change(now[BOTH], now[GIVEN], past[BOTH], past[GIVEN])
    other = sign * rate_change(now[BOTH], now[VALUE], past[BOTH], past[VALUE])
    if not is_directed:
        one, other = max(one, other), min(one, other)
    if min(one, other) <= 0 or max(one, other) < _NEGLIGIBLE:
        return 0.0
    # Bisect for the number of records that must move to make the two odds ratios equal.
    low, high = 0.0, min(a, d, f, g)
    while high - low > 0.003 * min(low + 0.1, min(a, d, f, g) - low + 0.1):
        x = (low + high) / 2
        if (a - x) * (d - x) * (f - x) * (g - x) > (b + x) * (c + x) * (e + x) * (h + x):
            low = x
        else:
            high = x
    x = (low + high) / 2
    ratio = _term(a, a - x) + _term(d, d - x) + _term(f, f - x) + _term(g, g - x)
    ratio += _term(b, b + x) + _term(c, c + x) + _term(e, e + x) + _term(h, h + x)
    ratio = min(ratio, _WEAKER_RATE * other)
    if is_directed:
        ratio += max(0.0, _COINCIDENCE - max(0.0, sign * change_elsewhere(now, past)))
    return sign * max(0.0, min(one, ratio))


@kernel
def change_elsewhere(now: Ints, past: Ints) -> float:
    rest, usual_rest = now[RECORDS] - now[GIVEN], past[RECORDS] - past[GIVEN]
    return rate_change(now[VALUE] - now[BOTH], rest, past[VALUE] - past[BOTH], usual_rest)


@kernel
def _cells(table: Ints) -> tuple[float, float, float, float]:
    both, given, value = float(table[BOTH]), float(table[GIVEN]), float(table[VALUE])
    return both, given - both, value - both, table[RECORDS] - given - value + both


@kernel
def _term(observed: float, expected: float) -> float:
    return observed * math.log(observed / expected) if observed > 0 else 0.0
