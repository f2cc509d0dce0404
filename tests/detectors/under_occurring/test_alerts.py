"""`under_occurring` alerts through the pipeline: what they say, and that replay repeats them."""

import json
import random
from contextlib import closing
from datetime import timedelta
from itertools import pairwise

import pytest

from oddpair import Oddpair, Snapshot
from oddpair.detectors.under_occurring.schedule import checkpoints
from oddpair.encode.records import from_mappings
from oddpair.model.errors import SettingsError
from oddpair.pipeline import Pipeline
from oddpair.settings.commands import RunSettings
from oddpair.state.rocks import RocksStore
from oddpair.state.scratch import ScratchStore
from tests.support.avoidance import GAP, PARTED, START, avoiding
from tests.support.commands import (
    assert_valid,
    rows,
    wait_for,
    write_lines,
)
from tests.support.kafka import Service, Topic

ONLY = {"alerts": "under_occurring", "keep_duplicates": True}
FLAGS = ["--alerts", "under_occurring", "--keep-duplicates"]


def alerts_of(records, **settings):
    with Oddpair(**ONLY, **settings) as pairs:
        return as_json(pairs.feed(records))


def as_json(alerts):
    return [json.loads(alert.model_dump_json()) for alert in alerts]


def named(alerts):
    return [set(alert["items"]) for alert in alerts]


@pytest.fixture(scope="module")
def small():
    records = avoiding()
    return records, alerts_of(records)


@pytest.fixture(scope="module")
def wide():
    """Its model is large enough for BLAS to use several threads."""
    records = avoiding(10_000, topics=50)
    alerts = alerts_of(records)
    assert GAP in named(alerts) and len(alerts) > 8
    return records, alerts


def test_each_planted_pair_alerts_once_with_the_counts_of_its_checkpoint(small):
    records, alerts = small
    assert_valid("alert", alerts)
    assert sorted(map(sorted, named(alerts))) == sorted(map(sorted, [GAP, *PARTED]))
    for alert in alerts:
        end = 1 + [record["time"][:19] for record in records].index(alert["time"][:19])
        assert next(checkpoints(end - 1)).records == end
        window = [set(r["text"].split(", ")) for r in records[end - alert["records"] : end]]
        assert alert["observed"] == sum(words.issuperset(alert["items"]) for words in window)
        assert alert["marginals"] == [sum(item in w for w in window) for item in alert["items"]]
        assert alert["pattern"] == ("gap" if set(alert["items"]) == GAP else "quiet")
        assert alert["examples"]
        for example in alert["examples"]:
            record = records[int(example["id"].removeprefix("record ")) - 1]
            assert example["excerpt"] == record["text"].replace(",", "")
            held = set(alert["items"]).intersection(example["excerpt"].split())
            assert len(held) == (2 if alert["pattern"] == "quiet" else 1)
    gap = alerts[named(alerts).index(GAP)]
    assert gap["links"] and all(link.startswith("t0x") for link in gap["links"])
    assert gap["window"]["start"] < (START + timedelta(minutes=5)).isoformat()


def parted_text(case, number, rng):
    """What is added to a record. "north" and "south" stop meeting at record 6,000."""
    words = [word for word in ("north", "south") if rng.random() < 0.05]
    is_joined = number < 6000 and rng.random() < 0.02
    if case == "an event":
        is_joined &= number > 1500
    elif case == "a word that went" and number >= 6000:
        words = [word for word in words if word == "north" or rng.random() < 0.3]
    return ["north", "south"] if is_joined else words, is_joined


@pytest.mark.parametrize("case", ["real", "an event", "a word that went", "a bot", "one author"])
def test_only_a_real_silence_alerts(case):
    records, rng = avoiding(9000), random.Random(1)
    for number, record in enumerate(records):
        words, is_joined = parted_text(case, number, rng)
        text = "welcome, please vote now" if is_joined and case == "a bot" else record["text"]
        record["text"] = ", ".join([text, *words])
        record["author"] = "one" if is_joined and case == "one author" else f"u{number}"
    found = [alert for alert in alerts_of(records) if "north" in alert["items"]]
    assert len(found) == (case == "real")
    for alert in found:
        assert alert["time"] < records[8000]["time"]
        assert "as common as they were" in alert["summary"]


def test_examples_follow_the_setting(small):
    shown = [alert["examples"] for alert in alerts_of(small[0], examples="ids")]
    assert all(shown) and "excerpt" not in str(shown)
    assert not any(alert["examples"] for alert in alerts_of(small[0], examples="none"))


def test_baskets_without_times_alert_by_default(small):
    with Oddpair(basket="text", time="none") as pairs:
        alerts = [a for a in as_json(pairs.feed(small[0])) if a["kind"] == "under_occurring"]
    found = [set(alert["items"]) for alert in alerts]
    assert GAP in found and 8 <= sum(pair in PARTED for pair in found) == len(found) - 1
    assert {(alert["relation"], alert["time"]) for alert in alerts} == {("basket", None)}


def test_a_prefix_gives_a_prefix_whatever_is_written_later(small):
    records, alerts = small
    end = alerts[0]["records"]
    assert alerts_of(records[: end - 1]) == []
    shouted = [{"text": "T0X0"}, {"text": "T0X1"}] * 3000
    assert alerts_of(records[:end] + shouted)[0] == alerts[0]


@pytest.mark.parametrize("weight", [10**7, 60_000], ids=["whole", "sliding window"])
def test_batches_and_crashes_change_nothing(small, tmp_path, monkeypatch, weight):
    monkeypatch.setattr("oddpair.detectors.under_occurring.window.WEIGHT", weight)
    records, rng, alerts = small[0], random.Random(0), []
    expected = alerts_of(records)
    assert len(expected) > 5 and (expected == small[1]) == (weight > 10**6)
    cuts = {*rng.sample(range(len(records)), 30), *range(490, 510), *range(620, 630)}
    pairs = Oddpair(state=tmp_path / "state", **ONLY)
    for first, end in pairwise([0, *sorted(cuts), len(records)]):
        alerts += pairs.feed(records[first:end])
        if rng.random() < 0.4:
            pairs._release() if rng.random() < 0.7 else pairs.close()
            pairs = Oddpair(state=tmp_path / "state", **ONLY)
    pairs.close()
    assert as_json(alerts) == expected


@pytest.mark.parametrize("history", [None, "4d"])
def test_checks_in_the_background_change_nothing(small, history):
    records, rng, store, alerts = small[0], random.Random(0), ScratchStore(), []
    settings = RunSettings(**ONLY, history=history)
    pipeline, behind = Pipeline(store, settings), 0
    for first in range(0, len(records), 300):
        alerts += pipeline.step(from_mappings(records[first : first + 300], settings.fields))
        alerts += pipeline.collect(rng.choice([0, first - 1000, pipeline.finished]))
        pipeline.commit()
        behind += pipeline.pending > 0
        if rng.random() < 0.2:  # The checks that are under way are lost.
            pipeline.close()
            pipeline = Pipeline(store, settings)
    alerts += pipeline.collect()
    assert behind > 3
    assert [json.loads(alert.value) for alert in alerts] == alerts_of(records, history=history)


def test_an_erasure_leaves_the_checks_that_a_kill_cut_short_to_alert(small, tmp_path):
    records = [record | {"id": number} for number, record in enumerate(small[0])]
    settings = RunSettings(**ONLY)
    with closing(RocksStore.writer(tmp_path / "state")) as store:
        pipeline = Pipeline(store, settings)
        pipeline.step(from_mappings(records, settings.fields))
        told = [json.loads(alert.value) for alert in pipeline.collect(len(records) // 2)]
        pipeline.commit()
        pipeline.close()
    with Oddpair(state=tmp_path / "state", **ONLY) as pairs:
        assert pairs.erase(id=len(records) - 1).records == 1
        owed = as_json(pairs.feed([]))
    assert told and owed and told + owed == alerts_of(records[:-1])


def test_turning_the_kind_on_later_raises_nothing_about_past_checkpoints(small, tmp_path):
    with Oddpair(state=tmp_path / "state", **ONLY | {"alerts": "none"}) as pairs:
        pairs.feed(small[0][:7000])
    alerts = alerts_of(small[0][7000:], state=tmp_path / "state")
    assert GAP in named(alerts)
    assert min(alert["time"] for alert in alerts) > small[0][7000]["time"]


def test_lists_and_the_budget_apply(small, tmp_path):
    records, alerts = small
    (tmp_path / "mute").write_text("t0x1\nleft3\n")
    heard = [pair for pair in named(alerts) if pair not in (GAP, PARTED[3])]
    assert named(alerts_of(records, mute=tmp_path / "mute")) == heard
    few = named(alerts_of(records, alerts_per_day=1, state=tmp_path / "state"))
    assert 0 < len(few) < len(alerts) - 3
    with Snapshot(tmp_path / "state") as snapshot:
        for pair in PARTED:
            outcome = "raised an alert" if pair in few else "the budget held it back"
            assert f"gone quiet, and {outcome}" in " ".join(snapshot.explain(*pair)[0].reasons)
    (tmp_path / "watch").write_text("".join(f"left{n}\n" for n in range(10)))
    watched = alerts_of(records, alerts_per_day=1, watch=tmp_path / "watch")
    assert all(pair in named(watched) for pair in PARTED)
    assert max(alert["p_value"] for alert in watched) > max(alert["p_value"] for alert in alerts)


def test_a_budget_is_spent_alike_however_late_the_checks_are_collected(small):
    """Baskets have falls too, which are of the same kind and are raised at once."""
    records = [record | {"tags": record["text"].split(", ")} for record in small[0]]
    options = {"basket": "tags", "alerts_per_day": 1}
    with Oddpair(**ONLY, **options) as pairs:
        steps = [records[first : first + 500] for first in range(0, len(records), 500)]
        prompt = as_json(alert for step in steps for alert in pairs.feed(step))
    assert {bool(alert.get("story")) for alert in prompt} == {True, False}
    late = alerts_of(records, **options)
    assert {alert["id"] for alert in late} == {alert["id"] for alert in prompt}


def test_the_number_of_threads_changes_no_figure(wide, tmp_path):
    records, expected = wide
    path = write_lines(tmp_path / "in.jsonl", records)
    assert rows("run", path, *FLAGS, env={"OPENBLAS_NUM_THREADS": "2"}) == expected


def test_restarts_change_nothing_while_days_are_forgotten(small, tmp_path):
    records, alerts = small[0], []
    expected = alerts_of(records, history="4d")
    assert any(alert["pattern"] == "quiet" for alert in expected)
    for first in range(0, len(records), 900):
        alerts += alerts_of(records[first : first + 900], history="4d", state=tmp_path / "state")
    assert alerts == expected


def test_too_little_memory_for_the_checks_is_refused():
    with pytest.raises(SettingsError, match="need --memory"):
        Oddpair(memory="512MiB")
    Oddpair(memory="640MiB", alerts="emerging").close()


@pytest.mark.soak
def test_serve_publishes_each_alert_once_across_a_kill(wide, broker, tmp_path):
    records, expected = wide
    topic = Topic(broker)
    topic.produce(records)
    with Service(topic, tmp_path / "state", *FLAGS) as service:
        wait_for(lambda: service.metrics().get("oddpair_state_records", 0) > 6000)
    with Service(topic, tmp_path / "state", *FLAGS) as service:
        service.catch_up(len(records))
        assert topic.alerts() == expected
