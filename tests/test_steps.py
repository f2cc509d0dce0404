"""Records of very many pairs are counted a few at a time, with the same results."""

import random
import signal
from contextlib import closing

import pytest

from oddpair import Oddpair, Snapshot
from oddpair.encode.encoder import Encoder
from oddpair.encode.records import from_mappings
from oddpair.pipeline import Pipeline
from oddpair.sequence.steps import steps
from oddpair.settings.commands import ServeSettings
from oddpair.state.scratch import ScratchStore
from tests.cluster.test_stages import crowds
from tests.cluster.workers import digest, digest_of
from tests.support.commands import by_kind
from tests.support.faults import changed
from tests.support.kafka import Service, Topic

OPTIONS = {"basket": "tags", "alerts": "surprising,emerging"}
SMALL_STEP = 20_000


def baskets(count, size=2000):
    rng = random.Random(1)
    return [{"tags": [f"p{n}" for n in rng.sample(range(5000), size)]} for _ in range(count)]


def sizes_of_steps(rows, **options):
    settings = ServeSettings(**options)
    records = from_mappings(rows, settings.fields)
    encoded = Encoder(settings, []).encode(records)
    return [step.records.size for step in steps(records, encoded, settings)]


def outcome(records):
    with Oddpair(**OPTIONS) as fed, pytest.warns(match="cannot be read"):
        alerts = by_kind(alert.model_dump(mode="json") for alert in fed.feed(records))
        refused = [letter.position - 1 for letter in fed.dead_letters]
        return alerts, refused, digest(fed.view(ranking=True).counts)


@pytest.fixture(scope="module")
def records():
    return [{} if index % 700 == 9 else row for index, row in enumerate(crowds(2500))]


def test_steps_follow_the_pairs_and_not_the_bytes():
    assert sizes_of_steps(baskets(20), basket="tags") == [4] * 5
    assert sizes_of_steps(baskets(2000, 20), basket="tags") == [2000]
    assert sizes_of_steps([" ".join(map("w{}".format, range(10_000)))] * 20) == [10, 10]


def test_the_api_gives_the_same_in_small_steps(records, monkeypatch):
    whole, commits, commit = outcome(records), [], Pipeline.commit
    monkeypatch.setattr("oddpair.sequence.steps.STEP_COST", SMALL_STEP)
    monkeypatch.setattr(Pipeline, "commit", lambda *a, **k: commits.append(commit(*a, **k)))
    assert whole[0] and outcome(records) == whole
    assert len(commits) > 10


def test_serve_keeps_each_step_that_it_has_finished(broker, records, tmp_path):
    (alerts, refused, counts), topic, state = outcome(records), Topic(broker, 2), tmp_path / "state"
    topic.produce(records, lambda number: number // 1500)
    flags = ["--basket", "tags", "--alerts", OPTIONS["alerts"], "--board-topic", "none"]
    small = f"setattr(sys.modules['oddpair.sequence.steps'], 'STEP_COST', {SMALL_STEP})"
    hasty = "setattr(sys.modules[owner.__module__], '_TURN_SECONDS', 0)"
    loop = "oddpair.serving.loop:Loop._count"
    dying = changed(loop, f"{small} or {hasty} or then_signal({signal.SIGKILL:d})")
    with Service(topic, state, *flags, command=dying) as service:
        assert service.process.wait(120) == -signal.SIGKILL
    with Snapshot(state) as snapshot:
        assert 0 < snapshot.records < 300
    going_on = changed(loop, f"{small} or {hasty} or original")
    with Service(topic, state, *flags, command=going_on) as service:
        service.catch_up(counts["records"])
        service.stop()
    assert (topic.alerts(), digest_of(state)) == (alerts, counts)
    assert len(topic.committed(".dead-letters")) == len(refused)


def test_a_long_flush_shows_that_it_is_alive():
    beats, settings = [], ServeSettings(basket="tags", alerts="none")
    with closing(Pipeline(ScratchStore(), settings, beat=lambda: beats.append(1))) as pipeline:
        pipeline.step(from_mappings(baskets(1, 1000), settings.fields))
        pipeline.commit(flush=True)
    assert len(beats) > 50
