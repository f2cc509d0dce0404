"""A restart under a stricter --examples leaves nothing of what it no longer allows."""

import json
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from oddpair import Oddpair
from oddpair.alerting.log import AlertLog
from oddpair.encode.records import from_mappings
from oddpair.pipeline import Pipeline
from oddpair.queries.board import stories
from oddpair.settings.commands import RunSettings
from oddpair.sinks.outbox import OutboundMessage, Outboxes
from oddpair.sinks.redaction import redact_file
from oddpair.sinks.webhooks.backlog import backlogs
from oddpair.sinks.webhooks.notifier import Notifier
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction
from tests.support.commands import oddpair
from tests.support.stories import background, burst, records_of, wave

STATE, HOOK = Path("state"), "http://127.0.0.1:1/never-called"
SET_ASIDE = STATE / "webhook-1-unsent.jsonl"
SECRET, ID = "555-0100", "ticket#"
RECORDS = [
    record | {"id": f"{ID}{record['id']}"}
    for record in records_of(background(), burst(8, text=f"zebra {{}} volcano, call {SECRET}"))
]


@contextmanager
def pipeline_with(**settings):
    settings = RunSettings(state=STATE, alerts="emerging", **settings)
    with closing(RocksStore.writer(STATE)) as store, closing(Pipeline(store, settings)) as pipeline:
        yield pipeline


def counted(pipeline, records):
    return pipeline.step(from_mappings(records, pipeline.settings.fields))


def on_disk():
    return b"".join(path.read_bytes() for path in STATE.iterdir())


@pytest.fixture
def alert():
    """It is in the log, the outbox, a webhook's backlog and its file, once sent and once not."""
    with pipeline_with(webhook=HOOK) as pipeline:
        (raised,), outboxes = counted(pipeline, RECORDS), Outboxes(pipeline.transaction)
        (backlog,), _ = backlogs(pipeline.transaction, [HOOK], pipeline.identity.id)
        outboxes.followers.append(backlog.add)
        outboxes.add([raised, raised], [OutboundMessage(b"unreadable")])
        pipeline.commit()
        outboxes.alerts.acknowledge(1)
        backlog.sent = 1
        backlog.save()
        pipeline.commit()
    SET_ASIDE.write_bytes(raised.value + b"\n")
    assert SECRET.encode() in raised.value
    return json.loads(raised.value)


@pytest.mark.parametrize("steps", [["text"], ["ids"], ["none"], ["ids", "none"]])
def test_a_restart_keeps_only_what_examples_allows(alert, steps):
    for examples in steps:
        with pipeline_with(examples=examples) as pipeline:  # Without the webhook, too.
            Notifier(
                pipeline.settings, pipeline.stream, Outboxes(pipeline.transaction), STATE, print
            ).close()
            pipeline.commit()
            assert (SECRET.encode() in on_disk()) == (examples == "text")
            assert (ID.encode() in on_disk()) == (examples != "none")
    if examples != "text":
        shown = alert["examples"] if examples == "ids" else []
        alert["examples"] = [{"id": each["id"], "time": each["time"]} for each in shown]
    with pipeline_with(webhook=HOOK) as pipeline:
        outboxes, ((backlog,), _) = (
            Outboxes(pipeline.transaction),
            backlogs(pipeline.transaction, [HOOK], pipeline.identity.id),
        )
        ((_, logged),) = AlertLog(Transaction(pipeline.transaction.store))
        (unsent,), (story,) = outboxes.alerts.unsent, stories(pipeline.transaction)
        for stored in (logged, unsent.value, backlog.read(2), SET_ASIDE.read_bytes()):
            assert json.loads(stored) == alert
        assert story.model_dump(mode="json")["examples"] == alert["examples"]
        assert unsent.key.decode() == alert["story"]
        assert outboxes.dead_letters.unsent == [OutboundMessage(b"unreadable")]


@pytest.mark.parametrize("examples", ["ids", "none"])
def test_a_story_that_spans_the_restart_alerts_as_if_it_had_always_been_so(examples):
    split = [n for n, record in enumerate(RECORDS) if SECRET in record["text"]][2]
    with pipeline_with() as pipeline:
        assert not counted(pipeline, RECORDS[:split])
        pipeline.commit()
    with pipeline_with(examples=examples) as pipeline:
        (restarted,) = counted(pipeline, RECORDS[split:])
    STATE.rename("restarted")
    with pipeline_with(examples=examples) as pipeline:
        assert counted(pipeline, RECORDS) == [restarted]


def test_a_crash_before_the_disk_is_cleared_is_made_good(alert, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RocksStore, "erase", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError), pipeline_with(examples="none"):
            pass
    SET_ASIDE.unlink()
    assert SECRET.encode() in on_disk()
    with pipeline_with(examples="none"):
        assert SECRET.encode() not in on_disk()


@pytest.mark.parametrize("examples", ["ids", "none"])
def test_a_campaign_no_longer_quotes_its_text(examples):
    records = records_of(background(), wave(8, 30, f"zorblat bank app login broken: {SECRET}"))
    with Oddpair(state=STATE, alerts="campaign") as pairs:
        (raised,) = pairs.feed(records)
        digest = Path("digest.jsonl")
        digest.write_text(pairs.digest("30d").model_dump_json() + "\n")
    assert SECRET in raised.text
    assert SECRET in raised.summary
    assert SECRET in digest.read_text()
    oddpair("report", "--no-examples", "--state", STATE)
    assert SECRET not in Path("report.html").read_text()
    redact_file(digest, examples)
    assert SECRET not in digest.read_text()
    with Oddpair(state=STATE, alerts="campaign", examples=examples) as pairs:
        (stored,) = pairs.alerts()
    assert SECRET.encode() not in on_disk()
    with Oddpair(alerts="campaign", examples=examples) as pairs:
        assert pairs.feed(records) == [stored]
