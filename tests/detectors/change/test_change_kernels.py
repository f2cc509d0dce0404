"""The kernels of the test of change, against plain versions and against a fitted model."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.special import xlogy

from oddpair.detectors.change import screen
from oddpair.detectors.change.candidates import _calibrate
from oddpair.detectors.change.evidence import rate_change, strongest, tables, weigh
from oddpair.detectors.change.incidents import RECOVERY, _follow
from oddpair.runtime.bits import RowSet
from oddpair.sequence.rows import SampledMembers

SEEDS = pytest.mark.parametrize("seed", range(5))


def fitted_ratio(counts, margins):
    """The log likelihood ratio against a log-linear model, by iterative proportional fitting."""
    fitted = np.ones(counts.shape)
    for axis in margins * 300:
        fitted *= counts.sum(axis, keepdims=True) / fitted.sum(axis, keepdims=True)
    return xlogy(counts, counts / fitted).sum()


def as_table(cells):
    return np.array([cells[0, 0], cells[0].sum(), cells[:, 0].sum(), cells.sum()])


@SEEDS
def test_the_evidence_is_that_against_no_three_way_interaction(seed):
    rng = np.random.default_rng(seed)
    past = rng.poisson([[200, 800], [800, 3200]])
    now = rng.poisson([[40, 5], [30, 130]] if seed % 2 else [[1, 120], [80, 320]])
    found = weigh(as_table(now), as_table(past), False, False)
    sign = 1 if seed % 2 else -1
    both = np.stack([now, past])
    rates = [fitted_ratio(side, [0, 1]) for side in (both[:, 0], both[:, :, 0])]
    plain = min(fitted_ratio(both, [0, 1, 2]), max(rates), 5 * min(rates))
    assert sign * found == pytest.approx(plain, rel=0.01)
    one = rate_change(now[0, 0], now[0].sum(), past[0, 0], past[0].sum())
    assert sign * one == pytest.approx(rates[0])


@pytest.mark.parametrize("growth", [[[5], [1]], [5, 1], [[15, 5], [3, 1]]])
def test_no_change_of_the_margins_is_evidence(growth):
    past = np.array([[500, 500], [400, 3600]])
    assert weigh(as_table(past * growth // 10), as_table(past), True, False) == 0


@SEEDS
def test_tables(seed):
    given, value, kept = np.random.default_rng(seed).random((3, 50_000)) < [[0.3], [0.5], [0.9]]

    def plain(rows):
        return [(flags & kept)[rows].sum() for flags in (given & value, given, value, kept)]

    sets = [RowSet.of(flags, 13 * seed) for flags in (given, value, kept)]
    for start in (0, 7, 300, 49_999, 50_000):
        now, past = tables(*sets, start)
        assert (now.tolist(), past.tolist()) == (plain(slice(start, None)), plain(slice(start)))
    start, _, now, past = strongest(*sets, np.array([49_000, 300, 7]), 1, False)
    assert (now.tolist(), past.tolist()) == (plain(slice(start, None)), plain(slice(start)))


@SEEDS
def test_sets_of_rows_act_like_flags(seed):
    rng = np.random.default_rng(seed)
    for size in rng.integers(0, 300, 100):
        one, other = rng.random((2, size)) < 0.5
        skip, (first, end) = rng.integers(64), np.sort(rng.integers(0, size + 1, 2))
        rows, flags = ~(RowSet.of(one, skip) & RowSet.of(other, skip)), ~(one & other)
        assert rows.flags().tolist() == flags.tolist()
        assert rows.part(first, end).flags().tolist() == flags[first:end].tolist()
        assert rows.part(first, end).count() == flags[first:end].sum()
        assert rows.between(first, end).count() == flags[first:end].sum()
        assert rows.between(-70, size + 70).flags().tolist() == flags.tolist()


def plain_screen(records, start, end):
    now, past = (
        Counter(key for row in rows for size in (1, 2) for key in combinations(sorted(row), size))
        for rows in (records[start:end], records[:start])
    )
    common = sorted(key[0] for key in now if len(key) == 1 and now[key] >= screen.LEAST_COUNT)
    for pair in combinations(common, 2):
        moves, is_far = [], False
        for side in pair:
            usual, trials = past[pair] / past[side,], now[side,]
            moves.append(now[pair] * past[side,] - past[pair] * trials)
            variance = trials * usual * (1 - usual)
            is_far |= (now[pair] - usual * trials) ** 2 >= screen.LEAST_CHI_SQUARED * variance
        if is_far and (max(moves) < 0 or (min(moves) >= 0 and now[pair] >= screen.LEAST_COUNT)):
            yield (*pair, now[pair], past[pair])


@SEEDS
@pytest.mark.parametrize("values", [12, 400])
def test_screen(seed, values):
    """With many values, the long windows are counted apart from the short ones."""
    rng = np.random.default_rng(seed)
    records = [
        {*rng.choice(12, rng.integers(6)).tolist(), *rng.choice(values, values // 40).tolist()}
        for _ in range(1200)
    ]
    records[700:] = [
        row | {2} if 1 in row else row - {3} if 4 in row else row for row in records[700:]
    ]

    def members(first, end):
        own = records[first:end]
        items = np.int32([item for row in own for item in row])
        return SampledMembers(first, np.cumsum([0, *map(len, own)]), items, items * 0)

    windows = np.array([[560, 600], [580, 620], [700, 800], [550, 900], [850, 900], [870, 910]])
    search = screen.PairScreen(is_basket=True)
    for past in (members(300, 1200), members(0, 550)):
        search.restart(past.first)
        search.add(past)
    found = {
        (part.start + row[0], *sorted(row[1:3]), row[4], row[8])
        for part, rows in search.run(members(550, 910), windows)
        for row in rows.tolist()
    }
    plain = {(n, *row) for n, own in enumerate(windows) for row in plain_screen(records, *own)}
    assert found == plain and any(row[:3] == (2, 1, 2) for row in found)


def test_the_typical_evidence_settles_at_the_median_of_the_strongest():
    rng, ends = np.random.default_rng(0), np.arange(300, 100_000, 16)
    checks = np.column_stack([ends - 64, ends, 0 * ends, 0 * ends + 16, 0 * ends])
    which, typical = np.repeat(np.arange(len(ends)), 3), np.full((2, 2), 3.0)
    found = rng.exponential(8, len(which))
    _calibrate(checks, which, 0 * which, found, typical)
    assert typical[0] == pytest.approx([np.median(found.reshape(-1, 3).max(axis=1)), 3], rel=0.1)


@SEEDS
def test_an_incident_ends_when_the_rows_since_its_recovery_give_enough_evidence(seed):
    rng, rows = np.random.default_rng(seed), np.arange(2000)
    given, value = rng.random(2000) < 0.3, rng.random(2000) < np.where(rows < 1200, 0.8, 0.1)
    counts = np.array([20, 16, 0, 0])
    end, recovered, _ = _follow(given, value, rows[1:], counts, (-60, 0), 0.1, 1)
    during, since = value[:recovered][given[:recovered]], value[recovered:end][given[recovered:end]]
    assert counts.tolist() == [20 + len(during), 16 + during.sum(), len(since), since.sum()]
    own = 0.1 + 0.7 * (counts[1] / counts[0] - 0.1)
    ratios = np.log(np.where(since, 0.1 / own, 0.9 / (1 - own))).cumsum()
    assert ratios[-1] >= RECOVERY > ratios[:-1].max() and abs(recovered - 1200) < 40
