"""`serve` and `send` against the real broker."""

import json
import random
import signal
import sys
import time
from collections import Counter
from itertools import pairwise

import pytest
from kafka import KafkaProducer, TopicPartition
from scipy.sparse import triu
from sklearn.feature_extraction.text import CountVectorizer

from oddpair import Snapshot
from oddpair.items.stop_words import stop_words
from oddpair.items.words import BREAK, word_keys
from tests.support.broker import free_port
from tests.support.commands import (
    assert_valid,
    by_kind,
    oddpair,
    refusal,
    rows,
    wait_for,
    write_lines,
)
from tests.support.kafka import Service, Topic
from tests.support.plain import chatter, plain_tokens, read_records, stored_pairs
from tests.support.stories import STORY, background, burst, records_of


def test_reuters_gives_independent_counts_and_known_phrases(broker, data, tmp_path):
    path, topic = data / "reuters" / "reuters.jsonl.gz", Topic(broker, partitions=3)
    assert "Sent 21,578 records" in oddpair("send", path, *topic.flags).stderr
    with Service(topic, tmp_path / "state", "--keep-duplicates") as service:
        service.catch_up(21_578)
        service.stop()

    left_out = {BREAK, *stop_words(["en"], [])}
    texts = [plain_tokens(record["text"]) for record in read_records(path)]
    vectoriser = CountVectorizer(analyzer=lambda words: set(words) - left_out, binary=True)
    holds = vectoriser.fit_transform(texts)
    numbers = vectoriser.vocabulary_
    phrases = Counter(
        (numbers[a], numbers[b])
        for words in texts
        for a, b in set(pairwise(words))
        if a not in left_out and b not in left_out
    )
    with Snapshot(tmp_path / "state") as snapshot:
        assert snapshot.records == len(texts)
        words = stored_pairs(snapshot, "words", numbers)
        assert words.nnz > 10_000_000
        assert (words != triu(holds.T @ holds, 1)).nnz == 0
        assert dict(stored_pairs(snapshot, "phrases", numbers).todok().items()) == phrases
        for row in snapshot.top(of="words", limit=200):
            assert row.marginals == [holds[:, numbers[key]].sum() for key in word_keys(row.items)]

    alerts = topic.alerts()
    assert_valid("alert", alerts)
    named = [" ".join(a["items"]).lower() for a in alerts if a["kind"] == "surprising"]
    assert {"saudi arabia", "hong kong"} <= set(named)
    assert len(named) <= 1500


@pytest.mark.parametrize("partitions", [1, 3])
def test_kills_at_random_moments_change_nothing(broker, tmp_path, partitions):
    records, rng = chatter(60_000, phrases=250), random.Random(partitions)
    records[100:100] = [b"{broken"]
    records[40_000:40_000] = [b"{broken again"]
    topic = Topic(broker, partitions)
    topic.produce(records, lambda number: int(number**0.7) % partitions)
    calm = ["--alerts-topic", f"{topic.name}.calm", "--dead-letter-topic", f"{topic.name}.lost"]
    with Service(topic, tmp_path / "calm", *calm) as service:
        service.catch_up(60_000)
        service.stop()

    seen = []
    for progress in sorted(rng.sample(range(1, 50_000), 7)):
        with Service(topic, tmp_path / "killed") as service:
            seen.append(service.wait_for_records(progress))
            time.sleep(rng.random() * 0.1)
    with Service(topic, tmp_path / "killed") as service:
        service.catch_up(60_000)
        service.stop()

    assert seen[0] < 60_000
    assert len(topic.alerts(".calm")) >= 250
    assert topic.alerts() == topic.alerts(".calm")
    assert len(topic.committed(".dead-letters")) == len(topic.committed(".lost")) == 2
    numbers = {f"w{n}": n for n in range(3000)}
    numbers |= {
        f"{word}{n}": 3000 + 2 * n + at
        for n in range(250)
        for at, word in enumerate(["first", "second"])
    }
    with Snapshot(tmp_path / "calm") as calm, Snapshot(tmp_path / "killed") as killed:
        assert calm.records == killed.records == 60_000
        assert calm.top(limit=500) == killed.top(limit=500)
        for name in ("words", "phrases"):
            assert (
                stored_pairs(calm, name, numbers) != stored_pairs(killed, name, numbers)
            ).nnz == 0


KILLED_AFTER = """
import os, pkgutil, sys
from oddpair.cli.main import main
path, _, name = sys.argv[1].rpartition(".")
owner = pkgutil.resolve_name(path)
original = getattr(owner, name)
def call_and_die(*arguments, **options):
    original(*arguments, **options)
    os.kill(os.getpid(), 9)
setattr(owner, name, call_and_die)
main(sys.argv[2:])
"""


def killed_after(method):
    return [sys.executable, "-c", KILLED_AFTER, method]


@pytest.fixture(scope="module")
def small_stream(tmp_path_factory):
    records = chatter(1500, phrases=5)
    alerts = rows("run", write_lines(tmp_path_factory.mktemp("small") / "in.jsonl", records))
    assert len(alerts) >= 5
    return records, by_kind(alerts)


@pytest.mark.parametrize(
    "method",
    [
        "oddpair.engine:Engine.step",
        "oddpair.engine:Engine.commit",
        "kafka:KafkaProducer.init_transactions",
        "kafka:KafkaProducer.flush",
        "kafka:KafkaProducer.send_offsets_to_transaction",
        "kafka:KafkaProducer.commit_transaction",
        "oddpair.counts.counts:Counts.fold",
    ],
)
def test_a_kill_after_each_step_changes_nothing(broker, tmp_path, small_stream, method):
    topic = Topic(broker)
    topic.produce(small_stream[0])
    with Service(topic, tmp_path / "state", command=killed_after(method)) as service:
        assert service.process.wait(120) == -signal.SIGKILL
    with Service(topic, tmp_path / "state") as service:
        service.catch_up(1500)
        service.stop()
    assert topic.alerts() == small_stream[1]
    with Snapshot(tmp_path / "state") as snapshot:
        assert snapshot.records == 1500


def test_no_alert_is_repeated_when_the_marker_has_expired(broker, tmp_path, small_stream):
    topic, dying = Topic(broker), killed_after("kafka:KafkaProducer.commit_transaction")
    topic.produce(small_stream[0])
    with Service(topic, tmp_path / "state", "--name", topic.name, command=dying) as service:
        service.process.wait(120)
    assert wait_for(topic.alerts)
    with topic.admin() as admin:
        assert wait_for(lambda: admin.list_group_offsets(topic.name)[topic.name])
        admin.delete_groups([topic.name])
        assert not admin.list_group_offsets(topic.name)[topic.name]
    with Service(topic, tmp_path / "state", "--name", topic.name) as service:
        service.catch_up(1500)
        service.stop()
    assert topic.alerts() == small_stream[1]


def test_a_restart_of_the_broker_changes_nothing(broker, tmp_path, small_stream):
    topic = Topic(broker)
    topic.produce(small_stream[0][:700])
    with Service(topic, tmp_path / "state") as service:
        service.catch_up(700)
        broker.kill()
        try:
            wait_for(lambda: service.get("/readyz")[0] == 503)
        finally:
            broker.start()
        topic.produce(small_stream[0][700:])
        service.catch_up(1500)
        service.wait_until_ready()
        service.stop()
    assert topic.alerts() == small_stream[1]


def test_bad_records_go_whole_to_the_dead_letter_topic(broker, tmp_path):
    bad = {
        b'{"text": "cut sho': "not valid JSON",
        b'{"text": 5}': "holds a number",
        b'{"text": null}': "missing or null",
        b"[1, 2]": "a list",
        None: "null",
        b'{"text": "half \\ud83d"}': "surrogate",
        b'{"text": "caf\xe9"}': "not UTF-8",
        b'{"text": "a", "time": "noon"}': "'noon'",
        b'{"a":' + b"[" * 100_000: "nested too deeply",
    }
    topic = Topic(broker)
    topic.produce([{"text": "red fox"}, *bad, b"red fox, as plain text", b'"red fox as a string"'])
    with Service(topic, tmp_path / "state") as service:
        service.catch_up(3)
        metrics = service.metrics()
        assert rows("explain", "red", "fox", "--state", tmp_path / "state")[0]["observed"] == 3
        assert service.get("/healthz")[0] == service.get("/readyz")[0] == 200
        assert service.get("/other")[0] == 404
        service.stop()
    letters = topic.committed(".dead-letters")
    assert [(letter.key, letter.value) for letter in letters] == [(b"k", value) for value in bad]
    for offset, (letter, reason) in enumerate(zip(letters, bad.values(), strict=True), 1):
        headers = {name: value.decode() for name, value in letter.headers}
        assert reason in headers["oddpair-reason"]
        assert headers["oddpair-source"] == f"{topic.name}:0"
        assert headers["oddpair-position"] == str(offset)
    assert metrics["oddpair_records_total counted"] == 3
    assert metrics["oddpair_records_total unreadable"] == len(bad)
    assert metrics["oddpair_alerts_total surprising"] == 0
    for name in ("step_seconds_sum", "commit_seconds_sum", "state_bytes"):
        assert metrics[f"oddpair_{name}"] > 0
    assert metrics["process_resident_memory_bytes"] > 1e7


def test_every_codec_and_only_committed_input_is_read(broker, tmp_path):
    topic = Topic(broker)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        topic.produce([{"text": f"red fox {codec} " * 50}], compression_type=codec)
    with KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic.name) as producer:
        producer.init_transactions()
        for end in (producer.commit_transaction, producer.abort_transaction):
            producer.begin_transaction()
            producer.send(topic.name, b"red fox").get()
            end()
    with Service(topic, tmp_path / "state", "--keep-duplicates") as service:
        service.catch_up(5)
        service.stop()
    assert rows("explain", "red", "fox", "--state", tmp_path / "state")[0]["observed"] == 5


def test_a_table_is_sent_as_json_and_new_partitions_are_found(broker, tmp_path):
    (tmp_path / "dogs.csv").write_text("name;breed\nSnoopy;Beagle\nMax;Pug\n")
    topic = Topic(broker)
    oddpair("send", "dogs.csv", *topic.flags)
    assert json.loads(topic.committed("")[0].value) == {"name": "Snoopy", "breed": "Beagle"}
    with Service(topic, tmp_path / "state", "--columns", "name,breed") as service:
        service.catch_up(2)
        with topic.admin() as admin:
            admin.create_partitions({topic.name: 2})
        wait_for(lambda: "oddpair_consumer_lag 1" in service.metrics())
        topic.produce([{"name": "Snoopy", "breed": "Beagle"}], lambda _: 1)
        service.catch_up(3)
        service.stop()
    assert rows("top", "--state", tmp_path / "state", "--min-count", 2)[0]["observed"] == 2


def test_a_misspelt_field_changes_nothing(broker, tmp_path):
    topic = Topic(broker)
    topic.produce([{"title": "red fox"}] * 3)
    with Service(topic, tmp_path / "state", "--text", "titel") as service:
        assert "no field 'titel'" in service.failure()
        assert "Did you mean 'title'?" in service.failure()
    assert not (tmp_path / "state").exists()
    with topic.admin() as admin:
        assert [name for name in admin.list_topics() if name.startswith(topic.name)] == [topic.name]


def test_a_second_service_is_refused_and_the_first_goes_on(broker, tmp_path, small_stream):
    topic = Topic(broker)
    topic.produce(small_stream[0][:700])
    with Service(topic, tmp_path / "state") as first:
        first.catch_up(700)
        with Service(topic, tmp_path / "state") as second:
            assert "is locked" in second.failure()
        with Service(topic, tmp_path / "other") as second:
            assert "belongs to another state folder" in second.failure()
        topic.produce(small_stream[0][700:])
        first.catch_up(1500)
        first.stop()
    assert topic.alerts() == small_stream[1]


def test_lost_input_is_never_skipped_in_silence(broker, tmp_path):
    topic = Topic(broker)
    topic.produce([b"red fox"])
    with Service(topic, tmp_path / "state") as service:
        service.catch_up(1)
        service.stop()
    topic.produce([b"grey owl"] * 5)
    with topic.admin() as admin:
        admin.delete_records({TopicPartition(topic.name, 0): 4})
        with Service(topic, tmp_path / "state") as service:
            assert "deleted before they were counted" in service.failure()
        admin.delete_topics([topic.name])
        wait_for(lambda: topic.name not in admin.list_topics())
    with Service(Topic(broker, name=topic.name), tmp_path / "state") as service:
        assert "was recreated" in service.failure()


def test_refused_alerts_wait_in_the_state(broker, tmp_path, small_stream):
    topic = Topic(broker)
    topic.produce(small_stream[0])
    Topic(broker, name=f"{topic.name}.tiny", configs={"max.message.bytes": "100"})
    with Service(topic, tmp_path / "state", "--alerts-topic", f"{topic.name}.tiny") as service:
        assert "Nothing is lost" in service.failure()
    with Service(topic, tmp_path / "state") as service:
        service.catch_up(1500)
        service.stop()
    assert topic.alerts() == small_stream[1]


def test_a_misspelt_topic_is_named(broker):
    topic = Topic(broker)
    flags = ["--brokers", broker.address, "--topic", f"{topic.name}x", "--listen", ":0"]
    assert f"Did you mean {topic.name!r}?" in refusal("serve", *flags)


def test_an_unreachable_broker_is_named(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    message = refusal("serve", "--brokers", address, "--topic", "t", "--listen", ":0")
    assert f"Cannot reach a Kafka broker at {address}" in message
    assert not list(tmp_path.iterdir())


def test_a_backlog_on_uneven_partitions_still_gives_its_stories(broker, tmp_path):
    stories = [burst(hour, text=f"s{hour}a {{}} s{hour}b") for hour in range(10, 200, 20)]
    records = records_of(background(200), *stories)
    records[5000] |= {"time": "2099-01-01T00:00:00Z"}
    topic = Topic(broker, partitions=3)
    # One partition has nearly all, and the others run days ahead of it in a single fetch.
    topic.produce(records, lambda number: max(0, number % 12 - 9))
    mute = tmp_path / "mute"
    mute.write_text("")
    with Service(topic, tmp_path / "state", "--alerts", "emerging", "--mute", mute) as service:
        service.catch_up(len(records) - 50)
        mute.write_text("otter\n")
        later = records_of(
            background(202)[len(background(200)) :],
            burst(200.2, text="otter {} fountain"),
            burst(201),
        )
        topic.produce(later)
        service.catch_up(len(records) + len(later) - 50)
        service.stop()
    expected = [{f"s{hour}a", f"s{hour}b"} for hour in range(10, 200, 20)]
    assert [set(alert["items"][:2]) for alert in topic.alerts()] == [*expected, STORY]
    assert [m.key.decode() for m in topic.committed(".alerts")] == [
        a["story"] for a in topic.alerts()
    ]
