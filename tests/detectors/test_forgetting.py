"""Alerts under `--history`, and what it leaves on the disk."""

import json
import random
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest

from oddpair import Oddpair, OddpairError
from oddpair.alerting.log import AlertLog
from oddpair.state.values import Transaction
from tests.detectors.test_replay import interrupted
from tests.support.avoidance import parted
from tests.support.plain import read_records
from tests.support.stories import STORY, at, background, burst, emerging, named, records_of


def by_kind(alerts):
    return sorted(alerts, key=lambda alert: alert.kind)


def on_disk(state):
    return b"".join(path.read_bytes() for path in state.iterdir() if path.is_file()).lower()


@pytest.mark.parametrize(
    ("name", "count", "days", "kind"),
    [("reuters", 5000, 5, "under_occurring"), ("headlines", 20_000, 3, "emerging")],
)
def test_batches_and_crashes_change_no_alert(data, tmp_path, name, count, days, kind):
    records = parted(read_records(data / name / f"{name}.jsonl.gz")[:count], 2800)
    settings = {"history": f"{days}d", "alerts": f"surprising,{kind}", "threshold": "phrases=40"}
    with Oddpair(**settings) as pairs:
        alerts, top = pairs.feed(records), pairs.top(limit=300)
        assert pairs.records < 0.7 * count
    forgetting = datetime.fromisoformat(records[0]["time"]) + timedelta(days=days + 2)
    assert {alert.kind for alert in alerts if alert.time > forgetting} == {"surprising", kind}
    cuts = random.Random(1).sample(range(count), 40)
    again, same_top = interrupted(records, tmp_path / "state", cuts, **settings)
    assert (by_kind(again), same_top) == (by_kind(alerts), top)


def test_a_story_is_news_again_once_it_is_forgotten():
    daily = [burst(24 * day + 8, seed=day) for day in (0, 1, 2, 7)]
    records = records_of(background(24 * 8, 40), *daily)
    assert at(24 * 7) > emerging(records)[-1].time
    last = emerging(records, history="2d")[-1]
    assert (named([last]), last.baseline, last.time > at(24 * 7)) == ([STORY], 0, True)


def test_forgotten_words_leave_the_disk(tmp_path):
    private = burst(23.4, 5, "zebra {} volcano quokkasecret", minutes=30)
    later = burst(24.01, 8, minutes=20, author="x{}")
    copy = [(5, "other", f"{background(1, 40)[-1][2]} onlyinacopy")]
    records = records_of(background(24 * 3, 40), private[:2], later, copy)
    with Oddpair(state=tmp_path / "S", history="1d", alerts="emerging") as pairs:
        (alert,) = pairs.feed([record for record in records if record["time"] < at(48).isoformat()])
    assert "quokkasecret" in alert.examples[0].excerpt
    assert b"onlyinacopy" in on_disk(tmp_path / "S")
    with Oddpair(state=tmp_path / "S", history="1d", alerts="emerging") as pairs:
        pairs.feed([record for record in records if record["time"] >= at(48).isoformat()])
        ((_, logged),) = AlertLog(Transaction(pairs._store))
    kept = [example.id for example in alert.examples if example.time >= at(24)]
    assert kept and [example["id"] for example in json.loads(logged)["examples"]] == kept
    assert b"quokkasecret" not in on_disk(tmp_path / "S")
    assert b"onlyinacopy" not in on_disk(tmp_path / "S")
    assert b"volcano" in on_disk(tmp_path / "S")


def test_without_examples_no_excerpt_is_stored(tmp_path):
    records = records_of(background(), burst(8, text="zebra {} volcano, told as it was"))
    for examples, is_stored in (("text", True), ("none", False)):
        with Oddpair(state=tmp_path / examples, examples=examples, alerts="emerging") as pairs:
            assert pairs.feed(records)
        assert (b"told as it was" in on_disk(tmp_path / examples)) == is_stored


@pytest.mark.parametrize("is_full", [False, True])
def test_words_leave_the_disk_while_running_and_after_a_kill(tmp_path, is_full):
    """Counts that are full are flushed in the very commit that forgets, and with no purge."""
    records = records_of([(0, "a", "quokkasecret seen")], background(24 * 2, 20), burst(48.1))
    for state, is_killed in ((tmp_path / "running", False), (tmp_path / "killed", True)):
        pairs = Oddpair(state=state, history="1d")
        with patch("oddpair.counts.counts.Counts.needs_flush", lambda _: is_full):
            pairs.feed(records[:1])
            pairs.feed(records[1:-1])
        assert b"quokkasecret" in on_disk(state)
        if is_killed:
            pairs._release()
            pairs = Oddpair(state=state, history="1d")
        with pairs:
            pairs.feed(records[-1:])
            assert b"quokkasecret" not in on_disk(state)
            with pytest.raises(OddpairError, match="that --history has kept"):
                pairs.explain("quokkasecret", "seen")
            assert pairs.top(since="9d")
            assert not pairs.top(since="9d", rising=True)
