"""Counts, scores and alerts against the plain definitions, under batching, flushes, restarts."""

import math
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from scipy.stats import poisson

from oddpair import Oddpair, Snapshot
from oddpair.model.relations import RELATIONS
from tests.support.plain import PlainCount, tuple_of

SETTINGS = {
    "text": "text",
    "columns": "a,b,c",
    "basket": "basket",
    "relations": list(RELATIONS),
    "keep_duplicates": True,
    "alerts": "surprising",
}
words = st.sampled_from(["x", "y2", "zed", "ox", "elk", "yak", "the", "of", "."])
cells = st.lists(st.sampled_from("pqr"), max_size=2)
records = st.fixed_dictionaries(
    {
        "text": st.lists(words, max_size=8).map(" ".join),
        "basket": st.lists(st.sampled_from(["tea", "jam", "egg", "ham", "rye"]), max_size=5),
        **dict.fromkeys("abc", cells),
    }
)
interruptions = st.sampled_from(["none", "flush", "crash", "restart"])
streams = st.lists(st.tuples(st.lists(records, min_size=1, max_size=9), interruptions), max_size=7)
REPEATS = {"text": "x x x x", "basket": [], "a": [], "b": [], "c": []}
# Each example opens several states, so these take a part of the usual number.
fewer_examples = hypothesis_settings(max_examples=hypothesis_settings().max_examples // 4)


@pytest.fixture(autouse=True)
def tiny_blocks():
    with (
        patch.multiple("oddpair.counts.table", BLOCK_ENTRIES=3, BLOCKS_AT_ONCE=2),
        patch.multiple("oddpair.counts.level", BLOCK_ENTRIES=3, BLOCKS_AT_ONCE=2),
        patch("oddpair.counts.lexicon.PAGE", 4),
        patch("oddpair.counts.pairs.CHUNK", 2),
        patch("oddpair.counts.tuples._AT_ONCE", 5),
        patch("oddpair.detectors.surprising.detector.MOST_OF_A_RECORD", 1000),
        patch("oddpair.counts.journal._JOINED_ENTRIES", 3),
    ):
        yield


def fed(stream, state, **settings):
    """Return an open Oddpair that has had the stream, and its alerts."""
    pairs, alerts = Oddpair(state=state, **SETTINGS, **settings), []
    for batch, interruption in stream:
        alerts += pairs.feed(batch)
        if interruption == "flush":
            pairs.top()
        elif interruption != "none":
            pairs._release() if interruption == "crash" else pairs.close()
            pairs = Oddpair(state=state, **SETTINGS, **settings)
    return pairs, alerts


@fewer_examples
@given(streams.filter(len), st.booleans(), st.booleans())
@example([([REPEATS], "none")], False, False)
@example([([REPEATS], "none")], True, False)
def test_counts_equal_a_plain_count(stream, occurrences, traced):
    plain = PlainCount({"the", "of"}, occurrences)
    for batch, _ in stream:
        for record in batch:
            plain.add(record)
    settings = {"count": "occurrences" if occurrences else "records"}
    settings["threshold"] = {"words": 2} if traced else {}
    with tempfile.TemporaryDirectory() as folder:
        pairs, _ = fed(stream, Path(folder), **settings)
        with pairs, Snapshot(folder) as snapshot:
            for queries in (snapshot, pairs):
                assert queries.records == plain.records
                assert_equal_counts(queries, plain)


def assert_equal_counts(queries, plain):
    for least in (1, 3):
        often = {key: count for key, count in plain.joint.items() if count >= least}
        found = queries.top(min_count=least, limit=10**6)
        assert {tuple_of(row): row.observed for row in found} == often
        assert len(found) == len(often)
        assert [row.score for row in queries.top(min_count=least, limit=3)] == [
            row.score for row in found[:3]
        ]
        for item in ("x", "tea", "b=q"):
            holding = sorted(tuple_of(row) for row in queries.top(item, min_count=least, limit=999))
            assert holding == sorted(key for key in often if item in key[1])
        for row in found:
            assert sorted(row.marginals) == sorted(plain.marginals(*tuple_of(row)))
            assert row.observed <= min(row.marginals)
            assert row.expected == pytest.approx(plain.expected(*tuple_of(row)))
            assert row.score == pytest.approx((row.observed + 1) / (row.expected + 1))
            assert math.isfinite(row.score) and math.isfinite(row.lift)


@fewer_examples
@given(streams, st.booleans())
def test_alerts_equal_a_plain_replay(stream, occurrences):
    # Irrational, so that no score lands on it and rounding cannot matter.
    threshold, chance = 2**0.4, 0.4
    plain, announced, expected = PlainCount({"the", "of"}, occurrences), set(), []
    passing = {}
    for record in (record for batch, _ in stream for record in batch):
        for key in plain.add(record):
            observed, mean = plain.joint[key], plain.expected(*key)
            score = (observed + 1) / (mean + 1)
            if score >= threshold and poisson.sf(observed - 1, mean) <= chance:
                expected += [] if key in announced else [(key, observed, mean)]
                announced.add(key)
                passing[key, observed] = mean
            elif score < (threshold + 1) / 2:
                announced.discard(key)
    settings = {"count": "occurrences" if occurrences else "records"}
    settings["threshold"] = dict.fromkeys(RELATIONS, threshold)
    whole = [([record for batch, _ in stream for record in batch], "none")]
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("oddpair.detectors.surprising.crossings.CHANCE", chance),
    ):
        outcomes = [fed(stream, Path(folder), **settings), fed(whole, None, **settings)]
        for pairs, _ in outcomes:
            pairs.close()
    (_, alerts), (_, in_one_batch) = outcomes
    found = sorted((tuple_of(alert), alert.observed, alert.expected) for alert in alerts)
    # Of columns and baskets the obvious is held back, so only what does alert is compared.
    is_text = {name: name in ("words", "phrases", "trigrams") for name in RELATIONS}
    assert [each for each in found if is_text[each[0][0]]] == [
        (key, count, pytest.approx(mean))
        for key, count, mean in sorted(expected)
        if is_text[key[0]]
    ]
    assert all(mean == pytest.approx(passing[key, count]) for key, count, mean in found)
    assert alerts == in_one_batch
