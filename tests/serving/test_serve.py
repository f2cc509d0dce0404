"""`serve` and `send` against the real broker."""

import json
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer
from scipy.sparse import triu
from sklearn.feature_extraction.text import CountVectorizer

from oddpair import Snapshot
from oddpair.encode.stop_words import stop_words
from oddpair.encode.words import BREAK
from tests.support.broker import free_port
from tests.support.commands import (
    assert_valid,
    oddpair,
    rows,
    wait_for,
)
from tests.support.faults import HASTY
from tests.support.kafka import Service, Topic
from tests.support.plain import ENGLISH, plain_tokens, read_records, stored_pairs
from tests.support.stories import STORY, background, burst, records_of


@pytest.mark.soak
def test_reuters_gives_independent_counts_and_known_phrases(broker, data, tmp_path):
    path, topic = data / "reuters" / "reuters.jsonl.gz", Topic(broker, partitions=3)
    assert "Sent 21,578 records" in oddpair("send", path, *topic.flags).stderr
    with Service(topic, tmp_path / "state", "--keep-duplicates", "--language=en") as service:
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
            keys = ENGLISH.typed_keys(" ".join(row.items))
            assert row.marginals == [holds[:, numbers[key]].sum() for key in keys]

    alerts = topic.alerts()
    assert_valid("alert", alerts)
    named = [" ".join(a["items"]).lower() for a in alerts if a["kind"] == "surprising"]
    assert {"saudi arabia", "hong kong"} <= set(named)
    assert len(named) <= 1500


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


def test_a_misspelt_topic_is_named(broker, tmp_path):
    topic = Topic(broker)
    topic.flags[-1] += "x"
    with Service(topic, tmp_path / "state", command=HASTY) as service:
        assert f"Did you mean {topic.name!r}?" in service.failure()


def test_an_unreachable_broker_is_named(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    nowhere = SimpleNamespace(flags=["--brokers", address, "--topic", "t"])
    with Service(nowhere, tmp_path / "state", command=HASTY) as service:
        assert f"Cannot reach a Kafka broker at {address}" in service.failure()
    assert not (tmp_path / "state").exists()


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
