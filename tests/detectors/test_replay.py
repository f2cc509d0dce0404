"""The same records give the same alerts, whatever the batches, restarts and dates."""

import random
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from oddpair import Oddpair
from tests.support.plain import read_records
from tests.support.stories import STORY, at, background, burst, emerging, named, records_of

KINDS = {"alerts": "surprising,emerging"}


def interrupted(records, state, cuts, **settings):
    rng, alerts = random.Random(0), []
    pairs = Oddpair(state=state, **settings)
    for first, end in pairwise([0, *sorted(cuts), len(records)]):
        alerts += pairs.feed(records[first:end])
        if rng.random() < 12 / len(cuts):
            pairs._release() if rng.random() < 0.7 else pairs.close()
            pairs = Oddpair(state=state, **settings)
    top = pairs.top(limit=300)
    pairs.close()
    return alerts, top


@pytest.mark.parametrize(
    ("name", "count", "settings"),
    [
        ("comments", 47_048, {"window": "2m", "alerts_per_day": 5000}),
        pytest.param("tweets", 40_000, {"alerts_per_day": 5}, marks=pytest.mark.soak),
        # More than the recent past holds, so that its edge is crossed too.
        pytest.param("headlines", 220_000, {"alerts_per_day": 10}, marks=pytest.mark.soak),
    ],
)
def test_batches_and_crashes_change_nothing_in_real_streams(data, tmp_path, name, count, settings):
    records = read_records(data / name / f"{name}.jsonl.gz")[:count]
    with Oddpair(**KINDS, **settings) as pairs:
        expected = pairs.feed(records), pairs.top(limit=300)
    assert sum(alert.kind == "emerging" for alert in expected[0]) > 20
    cuts = {*random.Random(1).sample(range(count), 120), *range(count // 2, count // 2 + 300)}
    small = {"memory": "640MiB"}
    assert interrupted(records, tmp_path / "state", cuts, **KINDS, **settings, **small) == expected


def test_a_prefix_gives_a_prefix_and_a_burst_before_silence_alerts():
    records = records_of(background(), burst(5, text="otter {} fountain"), burst(8))
    alerts = emerging(records)
    assert len(alerts) == 2
    for count, alert in enumerate(alerts, 1):
        last = alert.examples[-1].id
        assert emerging(records[: last + 1]) == alerts[:count]
        assert emerging(records[:last]) == alerts[: count - 1]


@pytest.mark.parametrize("weeks", [1, -3000])
def test_shifting_by_weeks_changes_only_the_times(weeks):
    records, shift = records_of(background(), burst(8)), timedelta(weeks=weeks)
    moved = [r | {"time": datetime.fromisoformat(r["time"]) + shift} for r in records]
    (alert,), (other,) = emerging(records), emerging(moved)
    assert other.time == alert.time + shift
    untimed = {"exclude": {"time", "window", "examples"}}
    assert other.model_dump(**untimed) == alert.model_dump(**untimed)


@pytest.mark.parametrize("index", [0, 1, 900])
@pytest.mark.parametrize("hours", [5, 24 * 365 * 30, -24 * 365 * 30])
def test_a_stray_date_is_counted_and_does_not_move_the_watermark(index, hours):
    records = records_of(background(), burst(8))
    (expected,) = emerging(records)
    records.insert(index, {"time": at(index / 200 + hours), "text": "stray date"})
    with Oddpair(alerts="emerging") as pairs:
        (alert,) = pairs.feed(records)
        assert pairs.explain("stray", "date")[0].observed == 1
    assert (alert.items, alert.time) == (expected.items, expected.time)


def test_a_gap_of_weeks_is_harmless():
    later = [(hour + 24 * 50, *rest) for hour, *rest in background(seed=3)]
    (alert,) = alerts = emerging(records_of(background(), later, burst(24 * 50 + 0.5)))
    assert named(alerts) == [STORY]
    assert at(24 * 50 + 0.5) < alert.time < at(24 * 50 + 1)


def test_records_without_times_have_no_windows():
    records = records_of(background(), burst(8))
    assert emerging(records, time="none") == []


def test_a_basket_alert_counts_copies_alike_across_a_restart(tmp_path):
    story = burst(8, 9, "{} and so on")
    copies = [(story[0][0] + 0.001, "other", story[0][2])] * 2
    records = records_of(background(), story, copies)
    for record in records:
        record["tags"] = sorted(STORY) if "so on" in record["text"] else record["text"].split()[:2]
    settings = {"text": "text", "basket": "tags", **KINDS}
    whole = interrupted(records, tmp_path / "whole", [0], **settings)
    assert [alert.copies for alert in whole[0] if alert.kind == "emerging"] == [2]
    assert interrupted(records, tmp_path / "cut", range(1600, 1612), **settings) == whole
