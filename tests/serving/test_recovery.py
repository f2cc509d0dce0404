"""`backup`, `restore` and `rebuild`."""

import json
import shutil
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
from kafka import TopicPartition

from oddpair import Oddpair, Snapshot
from oddpair.alerting.log import AlertLog
from oddpair.encode.times import milliseconds
from tests.detectors.test_wrong_dates import shifted
from tests.support.commands import json_lines, oddpair, refusal, wait_for
from tests.support.faults import changed, counts_of
from tests.support.kafka import Service, Topic
from tests.support.stories import background, burst, records_of

STATE = Path("state")


def serve_until(topic, records, known, **options):
    with Service(topic, STATE.absolute(), *known.flags, **options) as service:
        service.catch_up(records)
        service.stop()


def rebuild(topic, known, **options):
    words = [*topic.flags, "--state", STATE, "--listen", ":0", *known.flags]
    return json_lines(oddpair("rebuild", *words, **options).stderr)


def damage(state):
    for table in state.glob("*.sst"):
        data = bytearray(table.read_bytes())
        data[: len(data) // 2 : 500] = bytes(len(data[: len(data) // 2 : 500]))
        table.write_bytes(data)


def test_the_stream_has_alerts_on_both_sides_of_each_cut(known):
    times = [known.records[cut]["time"][:16] for cut in (0, 2000, 6000, -1)]
    for start, end in pairwise(times):
        kinds = {alert["kind"] for alert in known.alerts if start < alert["time"] < end}
        assert {"surprising", "under_occurring"} <= kinds


def test_a_restored_state_repeats_nothing_and_loses_nothing(broker, known):
    topic = Topic(broker)
    topic.produce([*known.records[:2000], b"{1"])
    with Service(topic, STATE.absolute(), *known.flags) as service:
        service.catch_up(2000)
        oddpair("backup", "backup", "--state", STATE)
        assert "is locked" in refusal("restore", "backup", "--state", STATE)
        topic.produce([*known.records[2000:6000], b"{2"])
        service.catch_up(6000)
    topic.produce([*known.records[6000:], b"{3"])

    assert "is now in state/replaced-" in oddpair("restore", "backup", "--state", STATE).stderr
    with Snapshot(STATE) as restored, Snapshot(*STATE.glob("replaced-*")) as replaced:
        assert (restored.records, replaced.records) == (2000, 6000)
    serve_until(topic, 8000, known)
    known.check(topic, STATE)
    letters = topic.committed(".dead-letters")
    assert [letter.value for letter in letters] == [b"{1", b"{2", b"{3"]
    stamps = [dict(alert.headers)["oddpair-letter"] for alert in topic.committed(".alerts")]
    assert [int(stamp[33:]) for stamp in stamps] == list(range(1, len(known.alerts) + 1))


@pytest.mark.soak
def test_a_check_that_outlasts_the_replay_is_not_repeated_when_a_day_is_forgotten(broker, known):
    topic, flags = Topic(broker), [*known.flags, "--history=2d", "--alerts=under_occurring"]
    topic.produce(known.records[:100])
    with Service(topic, STATE.absolute(), *flags) as service:
        service.catch_up(100)
        oddpair("backup", "backup", "--state", STATE)
        topic.produce(known.records[100:4000])
        service.catch_up(4000)
        service.stop()
    assert topic.alerts()
    oddpair("restore", "backup", "--state", STATE)
    topic.produce(known.records[4000:4500])
    slow = changed("oddpair.pipeline:Pipeline.finished", 0)
    with Service(topic, STATE.absolute(), *flags, command=slow) as service:
        wait_for(lambda: service.metrics().get("oddpair_limited_total forgotten"))
        service.stop()
    ids = [alert["id"] for alert in topic.alerts()]
    assert len(ids) == len(set(ids))


def test_a_damaged_state_is_rebuilt_with_the_alerts_that_it_still_owed(broker, known):
    topic = Topic(broker)
    topic.produce(known.records[:2000])
    serve_until(topic, 2000, known)
    topic.produce(known.records[2000:6000])
    # As if the checks for under-occurring pairs were still running when the disk failed.
    slow = changed("oddpair.pipeline:Pipeline.collect", "lambda *_, **__: []")
    with Service(topic, STATE.absolute(), *known.flags, command=slow) as service:
        service.wait_for_records(6000)
        service.stop()
    damage(STATE)
    topic.produce(known.records[6000:])
    with Service(topic, STATE.absolute(), *known.flags) as service:
        assert "is damaged" in service.failure() and "`oddpair rebuild`" in service.failure()

    (refused := STATE / "webhook-1-unsent.jsonl").write_text("{}\n")
    events = [entry["event"] for entry in rebuild(topic, known)]
    assert refused.read_text() == "{}\n"
    assert events[0] == "set_aside" and events[-1] == "rebuilt"
    serve_until(topic, 8000, known)
    known.check(topic, STATE)


@pytest.mark.soak
def test_a_lost_state_is_rebuilt_in_another_order_after_the_group_has_expired(broker, known):
    topic = Topic(broker, partitions=2)
    topic.produce(known.records[1:6000:2], lambda _: 1)
    with Service(topic, STATE.absolute(), *known.flags) as service:
        service.catch_up(3000)
        topic.produce(known.records[0:6000:2])
        service.catch_up(6000)
        # Once the group has expired, only the last message tells which checks have been done.
        topic.produce([b"{"])
        wait_for(lambda: topic.committed(".dead-letters"))
        service.stop()
    sent = topic.alerts()
    shutil.rmtree(STATE)
    topic.delete_group()
    with Service(topic, STATE.absolute(), *known.flags) as service:
        assert "belongs to another state folder" in service.failure()
    assert not STATE.exists()

    topic.produce(known.records[6000:], lambda number: number % 2)
    rebuild(topic, known)
    assert topic.alerts() == sent
    serve_until(topic, 8000, known)
    cut = known.records[5999]["time"].replace("+00:00", "Z")
    new = [alert for alert in topic.alerts() if alert not in sent]
    assert new == [alert for alert in known.alerts if alert["time"] > cut]
    assert len(topic.committed(".dead-letters")) == 1
    with Snapshot(STATE) as snapshot:
        assert counts_of(snapshot) == known.counts


@pytest.mark.soak
def test_marks_and_lists_come_back_where_they_were_made(broker, known):
    topic, state = Topic(broker), ["--state", STATE]

    def remembered():
        with Snapshot(STATE) as snapshot:
            log = AlertLog(snapshot.view(ranking=False).stream.transaction)
            alerts = sorted(json.loads(alert)["id"] for _, alert in log)
        return alerts, oddpair("mark", "--list", *state).stdout, oddpair("mute", *state).stdout

    # One item alerts before it is muted, and would again afterwards.
    cut = known.records[2999]["time"][:16]
    early = [alert for alert in known.alerts if alert["time"] < cut]
    late = [alert for alert in known.alerts if cut < alert["time"] < known.records[5999]["time"]]
    muted = [early[0]["items"][0], late[-1]["items"][0]]
    topic.produce(known.records[:3000])
    with Service(topic, STATE.absolute(), *known.flags) as service:
        service.catch_up(3000)
        oddpair("backup", "backup", *state)
        oddpair("mute", *muted, *state)
        oddpair("mark", early[0]["id"], "noise", *state)
        topic.produce(known.records[3000:6000])
        service.catch_up(6000)
        service.stop()
    lost = remembered()
    assert early[0]["id"] in lost[0] and late[-1]["id"] not in lost[0] and all(lost)

    shutil.rmtree(STATE)
    rebuild(topic, known)
    assert remembered() == lost
    shutil.rmtree(STATE)
    oddpair("restore", "backup", *state)
    serve_until(topic, 6000, known)
    assert remembered() == lost

    # Kafka lacks this edit. Under other settings, the marked alert is never raised.
    oddpair("mute", "--remove", muted[0], *state)
    rebuild(topic, SimpleNamespace(flags=[*known.flags, "--alerts=none"]))
    assert remembered() == ([], lost[1], f"{muted[1]}\n")


@pytest.mark.soak
def test_wrong_dates_leave_neither_serve_nor_rebuild_at_their_time(broker):
    records = shifted(records_of(background(), burst(8)), 27_000, range(500, 510))
    topic, known = Topic(broker), SimpleNamespace(flags=["--history=5d", "--alerts=emerging"])
    topic.produce(shifted(records, 150, range(900, 950)))
    with Service(topic, STATE.absolute(), *known.flags) as service:
        service.catch_up(len(records))
        metrics = service.metrics()
        service.stop()
    # The broker's timestamps rule out the far dates, but not those that are in the past by now.
    assert metrics["oddpair_limited_total early"] == 10
    assert metrics["oddpair_time_jumps_total back"] == 1
    assert [alert["time"][:13] for alert in topic.alerts()] == ["2024-01-01T08"]
    for entries in (service.entries(), rebuild(topic, known)):
        events = [entry["event"] for entry in entries if entry["event"].startswith("time_")]
        assert events == ["time_jumped", "time_went_back"]
    with Snapshot(STATE) as snapshot:
        assert snapshot.records == len(records)
        assert snapshot.view(ranking=False).stream.watermark.now == milliseconds(
            records[-1]["time"]
        )


@pytest.mark.soak
def test_a_rebuild_counts_what_retention_has_left(broker, known):
    topic = Topic(broker)
    topic.produce(known.records[:6000])
    serve_until(topic, 6000, known)
    sent = topic.alerts()
    shutil.rmtree(STATE)
    with topic.admin() as admin:
        admin.delete_records({TopicPartition(topic.name, 0): 2000})
    name = ["--name", f"oddpair.{topic.name}.{topic.name}.alerts"]
    (other := Topic(broker)).flags.extend(name)
    assert "has never read" in rebuild(other, known, status=1)[-1]["message"]
    assert not STATE.exists()
    assert "partial" in [entry["event"] for entry in rebuild(topic, known)]
    topic.produce(known.records[6000:])
    serve_until(topic, 6000, known)
    with Oddpair(keep_duplicates=True) as pairs:
        pairs.feed(known.records[2000:6000])
        expected = {alert.id for alert in pairs.feed(known.records[6000:])}
    assert {alert["id"] for alert in topic.alerts() if alert not in sent} == expected != set()


@pytest.mark.soak
def test_a_rebuild_that_counts_more_records_does_not_alert_on_the_past(broker, known):
    topic = Topic(broker)
    topic.produce([record | {"part": record["id"] % 4} for record in known.records])
    with Service(topic, STATE.absolute(), *known.flags, "--where", "part=0") as service:
        service.catch_up(2000)
        service.stop()
    sent = topic.alerts()
    rebuild(topic, known)
    serve_until(topic, 8000, known)
    assert topic.alerts() == sent


@pytest.fixture
def small_state():
    with Oddpair(state=STATE) as pairs:
        pairs.feed([f"red fox {number}x" for number in range(500)])
    return STATE


def test_a_rebuild_under_an_unknown_name_leaves_the_state_alone(broker, known, small_state):
    before = sorted(STATE.iterdir())
    assert "has no trace of" in rebuild(Topic(broker), known, status=1)[-1]["message"]
    assert sorted(STATE.iterdir()) == before


def test_a_damaged_state_makes_no_backup_and_replaces_no_state(small_state):
    oddpair("backup", "backup", "--state", STATE)
    assert "exists already" in refusal("backup", "backup", "--state", STATE)
    damage(Path("backup"))
    assert "is damaged" in refusal("backup", "second", "--state", "backup")
    assert "no whole backup" in refusal("restore", "second", "--state", STATE)
    assert "is damaged" in refusal("restore", "backup", "--state", STATE)
    with Snapshot(STATE) as snapshot:
        assert snapshot.explain("red", "fox")[0].observed == snapshot.records > 0


def test_a_read_only_backup_makes_a_state_that_is_writable_and_private(small_state):
    small_state.chmod(0o550)
    oddpair("restore", small_state, "--state", "restored")
    assert Path("restored").stat().st_mode & 0o777 == 0o700


def test_a_restore_keeps_out_of_other_files(small_state):
    Path("home").mkdir()
    Path("home/1.log").write_text("mine")
    assert "holds other files" in refusal("restore", STATE, "--state", "home")
    assert list(Path("home").iterdir()) == [Path("home/1.log")]


def test_a_reader_writes_nothing_in_the_folder(small_state):
    def files():
        return {path: path.stat().st_mtime_ns for path in (STATE, *STATE.iterdir())}

    before = files()
    with Snapshot(STATE) as snapshot:
        assert snapshot.top()
    assert files() == before
