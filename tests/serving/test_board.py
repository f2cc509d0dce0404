"""The board: its entries, and its topic on a real broker."""

import gc
import json
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest
from kafka.admin import ConfigResource
from prometheus_client import CollectorRegistry

from oddpair import Oddpair, Snapshot
from oddpair.counts.blocks import Blocks
from oddpair.model.errors import BrokerError, SettingsError
from oddpair.queries.board import board_of
from oddpair.queries.snapshot import read_view
from oddpair.runtime.process_memory import ProcessTree
from oddpair.settings.commands import ServeSettings
from oddpair.sinks.board import refresher
from oddpair.sinks.board.reading import Reader
from oddpair.sinks.board.refresher import Refresher
from oddpair.sinks.board.topic import BoardTopic
from oddpair.state.rocks import RocksStore
from oddpair.transport.kafka.cluster import KafkaCluster
from tests.support.avoidance import GAP, PARTED, avoiding
from tests.support.commands import assert_valid, wait_for
from tests.support.kafka import Service, Topic
from tests.support.stories import STORY, background, burst, records_of

RECORDS = records_of(background(hours=30, per_hour=100), burst(11))
WITH_STORY = 1208
"""Up to the hour after the story. By the end, it is over."""


def board(state, memory=1 << 26, **options):
    with closing(RocksStore.reader(Path(state))) as store:
        entries = board_of(read_view(store, memory), ServeSettings(**options), memory)
    return {key: json.loads(value) for key, value in entries.items()}


def section(entries, name):
    return [entry for entry in entries.values() if entry["section"] == name]


def block_caches():
    return sum(type(held) is Blocks for held in gc.get_objects())


def picture(topic):
    """What a dashboard has after reading from the start."""
    latest = {message.key.decode(): message.value for message in topic.committed(".board")}
    return {key: json.loads(value) for key, value in latest.items() if value is not None}


def test_the_board_has_what_top_has_whatever_its_memory():
    options = {"board_recent": "2h", "board_size": 5}
    with Oddpair(state="S", alerts="emerging") as writer:
        writer.feed(RECORDS[:600])
        writer.top()  # It flushes. What follows is only in the journal.
        for first in range(600, WITH_STORY, 152):
            alerts = writer.feed(RECORDS[first : first + 152])
        entries = board("S", **options)
        assert board("S", memory=1 << 15, **options) == entries
    asked = {"all_time": {}, "recent": {"since": "2h"}, "rising": {"since": "2h", "rising": True}}
    with Snapshot("S") as snapshot:
        for name, period in asked.items():
            rows = [
                r for of in ("words", "phrases") for r in snapshot.top(of=of, limit=5, **period)
            ]
            extra = {"section": name, "schema_version": 1}
            assert section(entries, name) == [row.model_dump() | extra for row in rows] != []
    assert set(section(entries, "rising")[0]["items"]) == STORY
    assert entries[f"stories/{alerts[-1].story}"]["id"] == alerts[-1].id
    assert (entries["status"]["records"], entries["status"]["recent"]["records"]) == (1208, 209)
    assert_valid("board", list(entries.values()))


def test_pairs_stay_for_as_long_as_they_under_occur():
    with Oddpair(state="S", alerts="under_occurring", relations="words") as writer:
        alerts = writer.feed(avoiding())
        writer.top()
        pairs = section(board("S"), "under_occurring")
        assert [set(pair["items"]) for pair in pairs if pair["pattern"] == "gap"] == [GAP]
        quiet = [set(pair["items"]) for pair in pairs if pair["pattern"] == "quiet"]
        assert quiet and all(pair in PARTED for pair in quiet)
        assert pairs[0]["records"] > next(a.records for a in alerts if a.pattern == "gap")
        assert_valid("board", pairs)
        # Gaps are looked for again once the stream has doubled.
        meetings = [{"text": f"t0x0 t0x1 t0x{2 + n % 18} n{n}"} for n in range(writer.records)]
        writer.feed(meetings)
    assert GAP not in [set(pair["items"]) for pair in section(board("S"), "under_occurring")]


def test_keys_keep_tuples_apart_and_a_state_needs_no_times():
    with Oddpair(state="S", basket="tags", alerts="none") as writer:
        writer.feed([{"tags": ["a|b", "c"]}, {"tags": ["a", "b|c"]}] * 3)
    entries = board("S")
    assert entries.pop("status")["recent"] is None
    assert list(entries) == ['all_time/basket/["a|b","c"]', 'all_time/basket/["a","b|c"]']


def test_a_refresh_gives_way_and_frees_its_memory_at_once(monkeypatch):
    with Oddpair(state="S", alerts="none") as writer:
        writer.feed(RECORDS[:300])
    reader, stop = Reader(Path("S"), ServeSettings()), Event()
    monkeypatch.setattr(ProcessTree, "sizes", lambda _: {1: 700 << 20, 2: 300 << 20})
    with pytest.raises(InterruptedError, match="no room"):
        reader.entries(stop)
    monkeypatch.setattr(ProcessTree, "sizes", lambda _: {1: 700 << 20})
    gc.collect()
    gc.disable()
    before = block_caches()
    try:
        assert "status" in reader.entries(stop)
        assert block_caches() == before
    finally:
        gc.enable()
    stop.set()
    with pytest.raises(InterruptedError):
        reader.entries(stop)


def test_only_the_difference_is_written_and_nothing_of_others_is_touched(broker, caplog):
    topic = Topic(broker)

    def published(entries, **settings):
        settings = ServeSettings(brokers=broker.address, topic=topic.name, **settings)
        with (
            closing(KafkaCluster(settings)) as cluster,
            closing(BoardTopic(cluster, settings)) as own,
        ):
            own.open(Event())
            return [own.publish(each) for each in entries]

    first, second = {"a": b"1", "b": b"2", "c": b"3"}, {"a": b"1", "b": b"4"}
    assert published([first, first, second]) == [3, 0, 2]
    assert published([second, {"b": b"4"}]) == [0, 1]
    with pytest.raises(BrokerError, match="board of a service with other topics"):
        published([{}], alerts_topic="other")
    assert picture(topic) == {"b": 4}
    assert published([{"c": b"5"}], alerts_topic="other", board_topic=f"{topic.name}.board") == [2]
    assert picture(topic) == {"c": 5}
    with pytest.raises(SettingsError, match="another use"):
        published([{}], board_topic=topic.name)
    (theirs := Topic(broker)).produce([b"precious"])
    with pytest.raises(BrokerError, match="not a board's"):
        published([{}], board_topic=theirs.name)
    with topic.admin() as admin:
        found = admin.describe_configs([ConfigResource("TOPIC", f"{topic.name}.board")])
    assert found["topic"][f"{topic.name}.board"]["cleanup.policy"]["value"] == "compact"
    assert "cleanup.policy" not in caplog.text


def test_a_board_that_cannot_be_had_costs_nothing_and_is_tried_again(broker, caplog, monkeypatch):
    monkeypatch.setattr(refresher, "LONGEST_WAIT", 0.05)
    topic, registry, computed = Topic(broker), CollectorRegistry(), []
    settings = ServeSettings(brokers=broker.address, topic=topic.name)
    Topic(broker, name=f"{topic.name}.board")  # It is not compacted.

    def refreshes(outcome):
        return registry.get_sample_value("oddpair_board_refreshes_total", {"outcome": outcome})

    def compute(stop):
        computed.append(1)
        return {"a": b"1"}

    with (
        closing(KafkaCluster(settings)) as cluster,
        closing(BoardTopic(cluster, settings.model_copy(update={"alerts_topic": "x"}))) as other,
        closing(Refresher(BoardTopic(cluster, settings), compute, 0, registry)) as running,
    ):
        other.open(Event())
        other.publish({"b": b"2"})
        running.note(1)
        wait_for(lambda: refreshes("failed") and "--board-topic" in caplog.text)
        assert not computed
        assert registry.get_sample_value("oddpair_board_age_seconds") > 0
        other.publish({})
        wait_for(lambda: refreshes("published"))
        assert registry.get_sample_value("oddpair_board_age_seconds") == 0
    assert picture(topic) == {"a": 1}
    assert "Set cleanup.policy=compact" in caplog.text


def test_serve_keeps_the_board_current_across_a_crash(broker, tmp_path):
    topic, state = Topic(broker), tmp_path / "S"
    flags = "--alerts", "emerging", "--board-recent", "2h", "--board-every", "0.1s"

    def served(records):
        with Service(topic, state, *flags) as service:
            service.catch_up(records)
            wait_for(lambda: service.metrics()["oddpair_board_refreshes_total published"])
            wait_for(lambda: picture(topic)["status"]["records"] == records)
            wait_for(lambda: not service.metrics()["oddpair_board_age_seconds"])
        assert picture(topic) == board(state, board_recent="2h")
        return picture(topic)

    topic.produce(RECORDS[:WITH_STORY])
    (story,) = section(served(WITH_STORY), "stories")
    assert story["id"] == topic.alerts()[0]["id"]
    topic.produce(RECORDS[WITH_STORY:])
    assert not section(served(len(RECORDS)), "stories")
