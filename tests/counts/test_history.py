"""With a history, the state is that of the kept days alone, under any flushes and restarts."""

import random
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddpair import Oddpair, Snapshot
from oddpair.model.errors import SettingsError
from tests.counts.test_exactness import (
    assert_equal_counts,
    fed,
    fewer_examples,
    streams,
    tiny_blocks,  # noqa: F401
)
from tests.support.plain import PlainCount
from tests.support.stories import START

LOW = {"threshold": {"phrases": 1.2, "trigrams": 1.2, "basket": 1.2}, "window": "9d"}


@pytest.fixture(autouse=True)
def many_alerts(monkeypatch):
    monkeypatch.setattr("oddpair.detectors.surprising.crossings.CHANCE", 0.5)


def dated(stream, seed):
    rng, hours = random.Random(seed), 0
    for index, record in enumerate(record for batch, _ in stream for record in batch):
        hours += rng.choice([0, 0, 1, 5, 11, 24, 60]) if index > 2 else 0
        record["time"] = START + timedelta(hours=hours)
    return stream


def plain_count(stream, days):
    records = [record for batch, _ in stream for record in batch]
    plain = PlainCount({"the", "of"})
    for record in records:
        if (records[-1]["time"].date() - record["time"].date()).days <= days:
            plain.add(record)
    return plain


def assert_nothing_else_is_kept(counts, plain):
    text = counts.vocabularies["text"]
    for lexicon in (text.keys, text.spellings):
        assert sorted(filter(None, lexicon.names(np.arange(len(lexicon))))) == sorted(plain.uses)
    stems = {items[:2] for relation, items in plain.joint if relation == "trigrams"}
    assert sum(run.size for run in counts.table("trigrams", "stem-numbers").scan()) == len(stems)
    for name, joint in counts.joints.items():
        for run in counts.table("notes", f"{name}/surprising").scan():
            assert joint.get(run.keys).all()


@fewer_examples
@given(streams.filter(len), st.integers(0, 99), st.sampled_from([1, 3]))
def test_what_remains_equals_a_plain_count_of_the_kept_days(stream, seed, days):
    stream, options = dated(stream, seed), {"history": f"{days}d", **LOW}
    plain = plain_count(stream, days)
    with tempfile.TemporaryDirectory() as folder:
        pairs, alerts = fed(stream, Path(folder), **options)
        with pairs, Snapshot(folder) as snapshot:
            for queries in (snapshot, pairs):
                assert queries.records == plain.records
                assert_equal_counts(queries, plain)
            assert_nothing_else_is_kept(pairs.view(ranking=True).counts, plain)
    whole = [([record for batch, _ in stream for record in batch], "none")]
    pairs, in_one_batch = fed(whole, None, **options)
    pairs.close()
    assert alerts == in_one_batch


@fewer_examples
@given(streams.filter(lambda stream: len(stream) > 1), st.integers(0, 99))
def test_a_history_can_be_set_on_an_existing_state(stream, seed):
    stream = dated(stream, seed)
    with tempfile.TemporaryDirectory() as folder:
        fed(stream[:-1], Path(folder), **LOW)[0]._release()
        with fed([], Path(folder), history="2d", **LOW)[0] as pairs:
            assert_equal_counts(pairs, plain_count(stream[:-1], 2))
        fed(stream[-1:], Path(folder), history="2d", **LOW)[0]._release()
        with Snapshot(folder) as snapshot:
            assert_equal_counts(snapshot, plain_count(stream, 2))


def test_part_of_a_day_is_refused():
    with pytest.raises(SettingsError, match="whole days"):
        Oddpair(history="36h")


@fewer_examples
@given(streams.filter(len), st.integers(0, 99))
def test_wrong_dates_give_one_result_for_any_batches_and_restarts(stream, seed):
    rng, offset = random.Random(seed), 0
    records = [record for batch, _ in dated(stream, seed) for record in batch]
    for record in records:
        offset = rng.choice([0, 0, 4, 150, -150]) if rng.random() < 0.2 else offset
        record["time"] += timedelta(days=offset)
    results, options = [], LOW | {"history": "3d", "window": "1d"}
    for batches in (stream, [(records, "none")]):
        with tempfile.TemporaryDirectory() as folder:
            pairs, alerts = fed(batches, Path(folder), **options)
            with pairs:
                journal = pairs.view(ranking=True).journal
                times = [int(time) for batch in journal.read(journal.start) for time in batch.times]
                results.append((alerts, times, pairs.top(min_count=1, limit=10**6)))
            assert times == sorted(times)
    assert results[0] == results[1]
