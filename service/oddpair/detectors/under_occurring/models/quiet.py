"""Find established pairs that have stopped meeting while both of their items carry on.

The records are cut into equal spans, and each cut splits them into a before and a since. Let r be
the least growth, since over before, of the stream and of each item's records apart from the other.
If the pair kept pace, given its total its count since is binomial with probability r / (1 + r).
Real pairs come in runs, so the counts are first divided by the stream's *dispersion*, as in a
quasi-likelihood test.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtri, pdtr, pdtrc

from oddpair.detectors.under_occurring.models.triangle import Held, Matrix, cells_of
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.runtime.arrays import Flags, Floats, Ints
from oddpair.runtime.compiled import kernel

SPANS = 32
SPLITS = range(16, 32)
"""A pair's past is at least as long as its silence, times the dispersion."""
_LOOKS = (28, 2), (31, 10)
"""The splits at which slow pairs are shortlisted, each with how many meetings must be due since."""
_MOST_GROWTH = 1.3
"""A steady pair's share of the records is at most so many times what it was at the refit."""
MAX_SHARE = 0.15  # of the predicted count: a pair that only slowed down is not quiet
MAX_LATEST_PACE = 1 / 3
MIN_ITEM_PACE = 0.5
MIN_ITEM_RECORDS = 10
MIN_BEFORE = 15
MIN_LIFT = 2.0
_DILUTED_LIFT = 1.5
"""A pair's lift is lower over records that include some of its silence."""
ASSOCIATION_P_VALUE = 1e-7
STEADY_PARTS = 6
UNEVEN_FACTOR = 1.5
UNEVEN_P_VALUE = 0.005
_SAMPLED, _FEWEST_SAMPLED = 2000, 20
_PAIRS_AT_ONCE = 10_000
_ONE = np.uint64(1)


class QuietPair(NamedTuple):
    """A pair that used to meet, and has stopped.

    `observed`, `predicted` and `marginals` count the records after the first `since`.
    """

    positions: tuple[int, int]
    since: int
    before: int  # the joint count in the first `since` records
    observed: int
    predicted: float
    marginals: tuple[int, int]
    p_value: float


class _Series(NamedTuple):
    """Cumulative counts, with a row for each cut and a column for each pair."""

    pairs: Ints
    records: Ints
    joint: Floats
    apart: Floats  # two such tables: each item's records without the other


class Established(NamedTuple):
    """The pairs that had met often, and above chance, in some records. Only these can go quiet."""

    pairs: Ints
    """The commoner and the rarer item of each, in the order of the rarer."""
    shares: Floats
    records: int
    dispersion: float
    items: int
    """The size of the vocabulary."""


def established(vocabulary: ModelVocabulary, joint: Matrix, held: Held) -> Established:
    records, _, counts = vocabulary
    rarer, commoner = np.divmod(cells_of(joint, MIN_BEFORE), len(joint))
    pairs, met = np.stack((commoner, rarer)), joint[rarer, commoner].astype(np.float64)
    lifts = met * records / (counts[rarer] * counts[commoner])
    firm = pairs[:, (met >= 2 * MIN_BEFORE) & (lifts >= MIN_LIFT)]
    is_kept = lifts >= _DILUTED_LIFT
    dispersion = _dispersion(held, firm[:, :: 1 + firm.shape[1] // _SAMPLED], len(joint))
    return Established(pairs[:, is_kept], met[is_kept] / records, records, dispersion, len(joint))


def quiet_pairs(held: Held, known: Established, most_p: float) -> list[QuietPair]:
    """Return the least likely silence first."""
    cuts = (len(held.starts) - 1) * np.arange(SPANS + 1) // SPANS
    splits = [split for split in SPLITS if split >= known.dispersion * (SPANS - split)]
    if not splits or not (slowed := _slowed(held, known, cuts, splits[0], most_p)).size:
        return []
    found = list[QuietPair]()
    for first in range(0, slowed.shape[1], _PAIRS_AT_ONCE):
        series = _series(held, slowed[:, first : first + _PAIRS_AT_ONCE], cuts, known.items)
        for split in splits:
            found += _quiet_since(series, split, most_p, known.dispersion)
    strongest: dict[tuple[int, int], QuietPair] = {}
    for pair in sorted(found, key=lambda pair: (pair.p_value, pair.positions)):
        strongest.setdefault(pair.positions, pair)
    return list(strongest.values())


def _series(held: Held, pairs: Ints, cuts: Ints, items: int) -> _Series:
    joint, own = _counted(held, pairs, cuts, items)
    return _Series(pairs, cuts, joint, np.stack([own[:, ids] - joint for ids in pairs]))


def _counted(held: Held, pairs: Ints, cuts: Ints, items: int) -> tuple[Floats, Floats]:
    """Count each pair, and each item, from the first cut to each cut."""
    partners = np.searchsorted(pairs[1], np.arange(items + 1))
    met, own = np.zeros((len(cuts), pairs.shape[1])), np.zeros((len(cuts), items))
    _count_meetings(held, cuts, partners, pairs[0].copy(), met, own)
    return met, own


def _dispersion(held: Held, sample: Ints, items: int) -> float:
    """How much more an associated pair's count varies than chance would make it, and at least 1.

    It is Pearson's statistic over the quarters of the earlier records, for a sample of
    pairs. The upper quartile is taken, because the pairs that seem to stop are the uneven ones.
    """
    cuts = (len(held.starts) - 1) * np.arange(5) // 6
    met = np.diff(_counted(held, sample, cuts, items)[0], axis=0)
    met = met[:, met.sum(axis=0) >= MIN_BEFORE]
    if met.shape[1] < _FEWEST_SAMPLED:
        return 1.0
    pearson = np.square(met - met.mean(axis=0)).sum(axis=0) / met.mean(axis=0)
    return max(1.0, float(np.quantile(pearson, 0.75) / chdtri(3, 0.25)))


def _slowed(held: Held, known: Established, cuts: Ints, earliest: int, most_p: float) -> Ints:
    """Return the pairs that have been slow lately. It reads only the latest records.

    It leaves out those that would fail even with the longest silence that these records allow.
    """

    def most_before(shares: Floats, split: int) -> Floats:
        return shares * (_MOST_GROWTH * max(known.records, int(cuts[split])) / known.dispersion)

    def may_pass(shares: Floats, met: Floats, split: int) -> Flags:
        growth = cuts[-1] / cuts[split] - 1
        return _chance(most_before(shares, split), met / known.dispersion, growth) <= most_p

    # With no meeting since, the chance is (1 + growth) to the power of minus the count before.
    fewest = -np.log(most_p) / np.log(cuts[-1] / cuts[earliest])
    at = np.flatnonzero(most_before(known.shares, earliest) >= fewest)
    pairs, shares, (splits, leasts) = known.pairs[:, at], known.shares[at], np.array(_LOOKS).T
    met = _counted(held, pairs, cuts[[*splits, SPANS]], known.items)[0]
    met, due = met[-1] - met[:-1], np.outer(cuts[-1] - cuts[splits], shares)
    at = np.flatnonzero(((met <= MAX_LATEST_PACE * due) & (due >= leasts[:, None])).any(axis=0))
    is_long = may_pass(shares[at], met[0, at], earliest) & (earliest <= splits[0])
    is_short = may_pass(shares[at], met[1, at], max(earliest, splits[0] + 1))
    return pairs[:, at[is_long | is_short]]


@kernel(refcounts=True)
def _count_meetings(
    held: Held, cuts: Ints, partners: Ints, commoner: Ints, met: Floats, own: Floats
) -> None:
    """Count pairs and items up to each cut. Item a's pairs start at `partners[a]`."""
    (starts, positions), last_record = held, np.full(own.shape[1], -1)
    for cut in range(1, len(cuts)):
        pairs, items = met[cut], own[cut]
        pairs += met[cut - 1]
        items += own[cut - 1]
        for record in range(cuts[cut - 1], cuts[cut]):
            for member in range(np.uint64(starts[record]), np.uint64(starts[record + 1])):
                item = np.uint64(positions[member])  # Unsigned indexes skip a check of their sign.
                last_record[item] = record
                items[item] += 1
                for pair in range(np.uint64(partners[item]), np.uint64(partners[item + _ONE])):
                    pairs[pair] += last_record[np.uint64(commoner[pair])] == record


def _quiet_since(
    series: _Series, split: int, most_p: float, dispersion: float
) -> Iterator[QuietPair]:
    pairs, records, joint, apart = series
    before, observed = joint[split], joint[-1] - joint[split]
    apart_since = apart[:, -1] - apart[:, split]
    stream_growth = records[-1] / records[split] - 1
    growth = np.minimum((apart_since / np.maximum(apart[:, split], 1)).min(axis=0), stream_growth)
    carry_on = (growth >= MIN_ITEM_PACE * stream_growth) & (apart_since >= MIN_ITEM_RECORDS).all(0)
    silent = observed <= MAX_SHARE * before * growth
    at = np.flatnonzero((before >= MIN_BEFORE) & carry_on & silent)
    chances = np.ones(len(before))
    chances[at] = _chance(before[at] / dispersion, observed[at] / dispersion, growth[at])
    at = at[chances[at] <= most_p]
    at = at[_associated(records[split], before[at], apart[:, split, at])]
    parts = split * np.arange(STEADY_PARTS + 1) // STEADY_PARTS
    for n in at[_steady(records[parts], joint[:, at][parts])]:
        yield QuietPair(
            positions=(int(pairs[0, n]), int(pairs[1, n])),
            since=int(records[split]),
            before=int(before[n]),
            observed=int(observed[n]),
            predicted=float(before[n] * growth[n]),
            marginals=(int(apart_since[0, n] + observed[n]), int(apart_since[1, n] + observed[n])),
            p_value=float(chances[n]),
        )


def _chance(before: Floats, observed: Floats, growth: Floats) -> Floats:
    return np.asarray(betainc(before, observed + 1, 1 / (1 + growth)), np.float64)


def _associated(records: int, joint: Floats, apart: Floats) -> Flags:
    """Among millions of pairs some have a lucky run, and its end is no news."""
    independent = (apart + joint).prod(axis=0) / records
    is_beyond_chance = pdtrc(joint - 1, independent) <= ASSOCIATION_P_VALUE
    return np.asarray(is_beyond_chance & (joint >= MIN_LIFT * independent))


def _steady(records: Ints, joint: Floats) -> Flags:
    """Established pairs have no lull or surge in their past, unlike those of a passing story."""
    met, due = np.diff(joint, axis=0), joint[-1] / records[-1] * np.diff(records)[:, None]
    is_lull = (met < due / UNEVEN_FACTOR) & (pdtr(met, due) < UNEVEN_P_VALUE)
    is_surge = (met > due * UNEVEN_FACTOR) & (pdtrc(met - 1, due) < UNEVEN_P_VALUE)
    return np.asarray(~(is_lull | is_surge).any(axis=0))
