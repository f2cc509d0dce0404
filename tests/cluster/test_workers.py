"""Workers on a real broker. benchmarks/cluster.py has the long runs."""

import json
import subprocess
from contextlib import closing
from operator import itemgetter
from pathlib import Path

import pytest
from kafka import KafkaConsumer, TopicPartition

from oddpair import Snapshot
from oddpair.cluster.plan import Plan
from oddpair.settings.commands import ClusterSettings
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.web.source import FolderReader
from tests.cluster.workers import Feed, Workers, api, children, digest_of, leave_hanging
from tests.serving.test_board import board, picture
from tests.serving.test_security import token
from tests.serving.test_webhooks import hook  # noqa: F401
from tests.support.avoidance import parted
from tests.support.broker import PASSWORD, USER
from tests.support.commands import by_kind, oddpair, refusal, rows, wait_for, write_lines
from tests.support.kafka import Service, Topic
from tests.support.plain import read_records
from tests.support.stories import background, burst, records_of

STORIES = [burst(hour, text=f"otter{hour} {{}} fountain{hour}") for hour in (4, 9, 15, 22)]
RECORDS = records_of(background(hours=26, per_hour=100), *STORIES)


def alone(records, *flags):
    """Return the alerts and the counts of one process."""
    path = write_lines(Path(f"records-{len(records)}.jsonl"), records)
    return by_kind(rows("run", path, "--state", "alone", *flags)), digest_of("alone")


def logins(broker):
    """Yield three ways to log in, each as a worker's flags and its brokers."""
    words = ["openssl", "pkey", "-in", broker.folder / "client.key", "-out", "locked.key"]
    subprocess.run([*words, "-aes128", "-passout", f"pass:{PASSWORD}"], check=True)
    Path("password").write_text(PASSWORD)
    Path("token").write_text(token())
    trust, sasl = ["--tls-ca", broker.authority], broker.addresses["SASL_SSL"]
    user = ["--sasl-user", USER, "--sasl-password-file", "password"]
    yield [*trust, "--sasl", "SCRAM-SHA-512", *user], sasl
    yield [*trust, "--sasl", "OAUTHBEARER", "--sasl-password-file", "token"], sasl
    key = ["--tls-key", "locked.key", "--tls-key-password-file", "password"]
    yield [*trust, "--tls-cert", broker.folder / "client.pem", *key], broker.addresses["SSL"]


def check_the_page(worker, alerts):
    """It answers as the one process that counted into `alone` would."""
    shown = [row["alert"] for row in api(worker, "alerts?limit=1000")["rows"]]
    assert sorted(shown, key=itemgetter("id")) == sorted(alerts, key=itemgetter("id"))
    with Snapshot("alone") as snapshot:
        for query, options in (("", {}), ("since=3d", {"since": "3d"})):
            expected = [row.model_dump(mode="json") for row in snapshot.top(**options)]
            assert api(worker, f"top?{query}")["rows"] == expected != []
        found = api(worker, "records?items=crude&items=oil")["rows"]
        assert [row["id"] for row in found] == [r.id for r in snapshot.records_of("crude", "oil")]
    assert worker.get("/api/missing")[0] == 400


@pytest.mark.soak
def test_a_kill_a_join_and_a_freeze_change_nothing(broker, data, tmp_path, hook):  # noqa: F811
    records = parted(read_records(data / "reuters" / "reuters.jsonl.gz")[:4000], 2800)
    alerts, counts = alone(records)
    assert {alert["kind"] for alert in alerts} >= {"surprising", "under_occurring"}
    topic, huge = Topic(broker), b"{" + b"x" * 950_000
    with Workers(topic, tmp_path, 4, "--board-every", "1s", "--webhook", hook.url) as workers:
        for flags, brokers in logins(broker):
            workers.start(*flags, brokers=brokers)
        feed = Feed(topic, [*records[:500], huge, *records[500:]], per_second=1000)
        feed.allow(0.01)
        workers.settle()
        feed.allow(0.5)
        workers.wait_for_records(800)
        workers.kill_and_wipe(workers.owner("announcer"))
        workers.start()
        workers.settle()
        feed.allow(1)
        workers.wait_for_records(2200)
        workers.freeze(sleeper := workers.owner("intake"))
        workers.settle()
        workers.wake(sleeper)
        workers.settle()
        workers.catch_up(counts["records"])
        assert '"rejoining"' in sleeper.log.read_text()

        assert topic.alerts() == alerts
        assert digest_of(workers.gather()) == counts
        asked = ["--limit", 300, "--since", "20h"]
        assert rows("top", "--cluster", *topic.flags, *asked) == rows(
            "top", "--state", "alone", *asked
        )
        too_old = refusal("top", "--cluster", *topic.flags, "--since", "3d", status=2)
        assert "oddpair gather" in too_old
        check_the_page(workers.running[0], alerts)
        expected = board("alone")
        wait_for(lambda: picture(topic) == expected)
        wait_for(lambda: {alert["id"] for alert in hook.taken} == {a["id"] for a in alerts})
        workers.stop()
    assert [letter.value for letter in topic.committed(".dead-letters")] == [huge]
    assert not any(PASSWORD in log.read_text() for log in tmp_path.glob("*.log"))
    pair = alerts[0]["items"]
    assert rows("explain", *pair, "--state", "gathered") == rows(
        "explain", *pair, "--state", "alone"
    )


@pytest.mark.soak
def test_from_one_process_to_two_shards_to_three_and_back(broker, tmp_path):
    topic, counted = Topic(broker), ["--relations", "words,phrases,trigrams"]
    alerts, counts = alone(RECORDS, *counted)
    assert sum(alert["kind"] == "emerging" for alert in alerts) == len(STORIES)
    topic.produce(RECORDS[:600])
    with Service(topic, tmp_path / "gathered", *counted) as service:
        service.catch_up(600)
        service.stop()
    with Workers(topic, tmp_path, 2, *counted) as workers:
        assert "oddpair scatter" in workers.start().failure()

    for shards, name, records in (
        (2, [], RECORDS[600:1200]),
        (3, ["--name", topic.name], RECORDS[1200:1800]),
    ):
        oddpair("scatter", *topic.flags, *name, "--shards", shards, "--state", "gathered")
        topic.produce(records)
        with Workers(topic, tmp_path, shards, *counted, *name) as workers:
            workers.start()
            workers.catch_up(records[-1]["id"] + 1)
            Path("gathered").rename(f"before-{shards}")
            workers.gather("--retire", *name)
            if shards == 3:  # A retired cluster leaves these alone.
                topic.produce(RECORDS[1800:])
            workers.stop()

    with Service(topic, tmp_path / "gathered", *counted, "--name", f"{topic.name}-1") as service:
        service.catch_up(len(RECORDS))
        service.stop()
    assert topic.alerts() == alerts
    assert digest_of("gathered") == counts


def test_marks_lists_and_erasures_do_what_they_do_in_one_process(broker, tmp_path):
    """The command line goes through a worker's folder, and the page through any worker."""
    records = [record | {"author": f"a{record['id'] % 23}"} for record in RECORDS]
    topic, flags = Topic(broker), ["--author", "author"]
    before, _ = alone(records[:1200], *flags)
    noise = next(alert["id"] for alert in before if alert["kind"] == "emerging")
    commands = ["mark", noise, "noise"], ["mute", "otter15"], ["erase", "--author", "a3", "--json"]
    said = [oddpair(*words, "--state", "alone").stdout for words in commands]
    again = next(record for record in records if record["author"] == "a3") | {"id": "again"}
    after, counts = alone([again, *records[1200:]], *flags)
    assert json.loads(said[-1])["records"] > 40 and after and "otter15" not in str(after)

    topic.produce(records[:1200])
    with Workers(topic, tmp_path, 2, *flags) as workers:
        worker = workers.start()
        workers.catch_up(1200)
        assert api(worker, "records?where=author=a3")["rows"]
        assert "No alert has" in refusal(
            "mark", "abcdefg", "noise", "--state", worker.state, status=2
        )
        assert [oddpair(*words, "--state", worker.state).stdout for words in commands] == said
        topic.produce([again, *records[1200:]])
        workers.catch_up(counts["records"])
        wait_for(lambda: api(worker, "state")["read"] == len(records) + 1)
        assert not api(worker, "records?where=author=a3&until=" + records[1199]["time"][:19])[
            "rows"
        ]
        assert [row["entry"] for row in api(worker, "lists")["rows"]] == ["otter15"]
        assert digest_of(workers.gather()) == counts
        assert topic.alerts() == by_kind(before + after)
        assert rows("mark", "--list", "--state", "gathered") == rows(
            "mark", "--list", "--state", "alone"
        )
        # A worker that is killed outright leaves no intake behind.
        orphans = [Path(f"/proc/{pid}/cmdline") for pid in children(worker)]
        worker.process.kill()
        wait_for(lambda: not any(path.exists() and path.read_bytes() for path in orphans))


@pytest.mark.soak
def test_a_running_worker_ends_a_commit_that_hides_its_alerts(broker, tmp_path):
    """Its producer is gone, so nothing else would ever end it."""
    alerts, _ = alone(RECORDS)
    topic = Topic(broker)
    plan, settings = Plan(topic.name, 1), ClusterSettings(brokers=topic.brokers, topic=topic.name)
    topic.produce(RECORDS[:100])
    with Workers(topic, tmp_path, 1, "--name", plan.name) as workers:
        worker, cluster = workers.start(), workers.enter_context(closing(KafkaCluster(settings)))
        workers.catch_up(100)
        hidden, left = TopicPartition(f"{topic.name}.alerts", 0), b'{"id": "left"}'
        leave_hanging(cluster, f"{plan.name}.gone", plan.control, hidden, left)
        topic.produce(RECORDS[100:])
        workers.catch_up(len(RECORDS))
        first, *rest = wait_for(lambda: (all := topic.committed(".alerts"))[len(alerts) :] and all)
        assert first.value == left
        assert by_kind(json.loads(message.value) for message in rest) == alerts
        assert '"hanging"' in worker.log.read_text()
        assert '"rejoining"' not in worker.log.read_text()
        workers.stop()


@pytest.mark.soak
def test_mistakes_are_refused_and_expired_offsets_are_restored(broker, tmp_path):
    alerts, counts = alone(RECORDS)
    topic = Topic(broker)
    topic.produce(RECORDS[:1000])
    with Workers(topic, tmp_path, 2, "--name", topic.name) as workers:
        # It leaves no trace, so the right flags then work under the same name.
        assert "Did you mean 'text'?" in workers.start("--text", "txet").failure()
        workers.running.clear()
        first = workers.start()
        workers.catch_up(1000)
        mistaken = {
            "has --shards 2, not 3": workers.start("--shards", 3),
            "but now there is --keep-duplicates": workers.start("--keep-duplicates"),
            "began without --history": workers.start("--history", "9d"),
            "Another worker uses": workers.start(state=first.state),
        }
        for expected, worker in mistaken.items():
            assert expected in worker.failure()
        assert first.log.read_text().count('"assigned"') == 1
        workers.running = [first]
        workers.stop()
        assert "has no worker" in refusal("top", "--cluster", *topic.flags, "--name", topic.name)
        page = workers.enter_context(FolderReader(workers.gather("--name", topic.name)))
        assert page.status().read == 1000
        Path("gathered/notes.txt").write_text("mine")

        with topic.admin() as admin:
            admin.delete_groups([topic.name])
            assert not admin.list_group_offsets(topic.name)[topic.name]
        topic.produce(RECORDS[1000:])
        workers.start()
        workers.catch_up(len(RECORDS))
        assert digest_of(workers.gather("--name", topic.name)) == counts
        assert Path("gathered/notes.txt").read_text() == "mine"
        wait_for(lambda: page.status().read == len(RECORDS))
        stages = TopicPartition(f"{topic.name}.batches", 1)
        with closing(KafkaConsumer(bootstrap_servers=topic.brokers)) as consumer:
            wait_for(lambda: consumer.beginning_offsets([stages])[stages] > 0)
        workers.stop()
    assert topic.alerts() == alerts
    taken = refusal("gather", *topic.flags, "--name", topic.name, "--state", "alone")
    assert "something other than an earlier copy" in taken
    assert digest_of("alone") == counts
