"""The kernels of the test of change, against plain versions and against a fitted model."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.special import xlogy

from oddpair.detectors.change import screen
from oddpair.detectors.change.candidates import _calibrate
from oddpair.detectors.change.evidence import rate_change, tables, weigh
from oddpair.detectors.change.incidents import RECOVERY, _follow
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

    now, past = tables(given, value, kept, np.array([499, 300, 7]))
    assert now.tolist() == [plain(slice(start, None)) for start in (499, 300, 7)]
    assert past.tolist() == [plain(slice(start)) for start in (499, 300, 7)]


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
def test_screen(seed):
    rng = np.random.default_rng(seed)
    records = [{*rng.choice(12, rng.integers(6)).tolist()} for _ in range(900)]
    records[700:] = [
        row | {2} if 1 in row else row - {3} if 4 in row else row for row in records[700:]
    ]
    starts, items = np.cumsum([0, *map(len, records)]), np.int32([i for r in records for i in r])
    checks = np.array([[500, 600], [700, 800], [650, 900]])
    members, scratch = SampledMembers(0, starts, items, items * 0), screen.WindowCounts.empty()
    done, size = screen.screen(members, checks, 0, 0, screen.Sketch.empty(), scratch, True)
    found = {(r[0], *sorted(r[1:3]), r[4], r[8]) for r in scratch.found[:size].tolist()}
    plain = {(n, *row) for n, check in enumerate(checks) for row in plain_screen(records, *check)}
    assert done == 3 and found == plain and any(row[:3] == (2, 1, 2) for row in found)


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
