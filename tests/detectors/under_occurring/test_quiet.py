from itertools import islice, pairwise, takewhile

import numpy as np
import pytest

from oddpair.detectors.under_occurring import schedule
from oddpair.detectors.under_occurring.models.quiet import established, quiet_pairs
from oddpair.detectors.under_occurring.report import CHANCE

RECORDS = 8000
HALF = RECORDS // 2
PAIRS = {frozenset((a, a + 1)) for a in range(0, 100, 2)}


@pytest.fixture
def parts():
    """Each item's records on its own, and the records in which its pair is planted."""
    rng = np.random.default_rng(0)
    return rng.random((RECORDS, 150)) < 0.02, rng.random((RECORDS, 50)) < 0.015


@pytest.fixture
def replay(stream):
    """Follow the schedule, and check every count against the flags."""

    def run(alone, together):
        flags, found = alone.copy(), set()
        flags[:, :100] |= np.repeat(together, 2, axis=1)
        for due in takewhile(lambda due: due.records <= RECORDS, schedule.checkpoints()):
            prefix = stream(flags[: due.records])
            if due.refit:
                vocabulary = prefix.vocabulary()
                known = established(
                    vocabulary, prefix.triangle(vocabulary), prefix.held(vocabulary)
                )
            for pair in quiet_pairs(prefix.held(vocabulary), known, CHANCE["quiet"]):
                items = vocabulary.ids[list(pair.positions)]
                before, since = np.split(prefix.flags[:, items], [pair.since])
                assert (pair.before, pair.observed) == (before.all(1).sum(), since.all(1).sum())
                assert pair.marginals == tuple(since.sum(0))
                found.add(frozenset(items.tolist()))
        return found

    return run


def test_pairs_cut_off_halfway_alert(parts, replay):
    alone, together = parts
    together[HALF:] = False
    found = replay(alone, together)
    assert found <= PAIRS and len(found) >= 45


def test_a_steady_stream_raises_nothing(parts, replay):
    assert not replay(*parts)


@pytest.mark.parametrize("gone", [slice(0, 100, 2), slice(None)], ids=["one item", "everything"])
def test_items_that_went_away_raise_nothing(parts, replay, gone):
    alone, together = parts
    alone[HALF:, gone] = together[HALF:] = False
    assert not replay(alone, together)


def test_the_end_of_a_passing_story_raises_nothing(parts, replay):
    alone, together = parts
    together[:] = False
    together[3000:3400] = np.random.default_rng(1).random((400, 50)) < 0.15
    assert not replay(alone, together)


def test_the_schedule_grows_up_to_its_cap():
    dues = list(islice(schedule.checkpoints(), 130))
    assert dues[-1].records - dues[-2].records == schedule.MAX_STEP
    for due, following in pairwise(dues):
        assert next(schedule.checkpoints(due.records - 1)) == due
        assert next(schedule.checkpoints(due.records)) == following
